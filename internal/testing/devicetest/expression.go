package devicetest

import (
	"fmt"
	"math/rand"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

var (
	versions   = strings.Fields("1.0.0 1.0.0-2 1.0.0-10 1.0.0-1a 1.0.0-a.b 1.0.0-a 1.0.0+build 1.2.3 570.86.15")
	quantities = strings.Fields("0 1 1000m 1500m 1.5Gi 40Gi 40G 1e3 -2 9223372036854775807")
)

// grammar has the forms of each type of expression. <type> stands for another expression. The first
// form of each type has none.
var grammar = map[string][]string{
	"bool": {
		"device.allowMultipleAllocations", "true", "<any>", "<bool> && <bool>", "<bool> || <bool>", "!(<bool>)",
		"<int> < <int>", "<int> == <int>", "<int> >= 1.5", "<text> == <text>", "<text>.startsWith(<text>)", "<text>.matches('^[ah]1')",
		"<text> in <texts>", "<text> in <map>", "has(<map>.ecc)", "<map>.?ecc.orValue(false)", "<map> == <map>", "<any> == <any>", "<any> != <any>",
		"<quantity>.isGreaterThan(<quantity>)", "<quantity>.isLessThan(<quantity>)", "<quantity> == <quantity>", "<quantity> != <quantity>",
		"<quantity>.isInteger()", "<quantity>.asApproximateFloat() > 1.2", "isQuantity(<text>)",
		"<semver>.isGreaterThan(<semver>)", "<semver>.isLessThan(<semver>)", "<semver> == <semver>", "isSemver(<version>)", "isSemver(<version>, true)",
		"<map>.exists(k, k == <text>)", "<map>.all(k, v, v != 1)", "cel.bind(m, <map>, m.model == <text>)", "sets.contains(<texts>, <texts>)",
		"<text> in device.attributes", "device.capacity.exists(d, d == <text>)", "has(" + Capacity + ".cores)", "type(<any>) == string",
		"type(<any>) == type(<semver>)", "optional.ofNonZeroValue(<map>).hasValue()", "device.vendor == 'x'", "<int>",
	},
	"int": {
		"1", "0", "<any>", "<text>.size()", "<map>.size()", "device.attributes.size()", "<int> + <int>", "<quantity>.compareTo(<quantity>)", "<quantity>.asInteger()",
		"sign(<quantity>)", "<semver>.compareTo(<semver>)", "<semver>.major()", "<semver>.minor()", "<semver>.patch()",
		"<text>.indexOf('1')", "<texts>.indexOf(<text>)", "<texts>.lastIndexOf(<text>)", "lists.range(<int> % 5).size()",
	},
	"text": {
		"'h100'", "'model'", "'" + GPU + "'", "'40Gi'", "device.driver", Attributes + ".model", "<any>", "<text>.upperAscii()",
		"<text>.find('[0-9]+')", "<texts>.join('-')", "<text>.replace('1', '2')", "string(<any>)",
	},
	"texts":    {"['l4', 'h100', 'l4']", "<text>.split('1')", "<text>.findAll('[0-9]')", "<text>.findAll('.', 2)", "<map>.map(k, k).sort()"},
	"map":      {Attributes, Attributes, "device.attributes['resource.kubernetes.io']", "device.attributes['other.example.com']", "device.attributes[<text>]"},
	"any":      {Attributes + ".index", Attributes + ".model", Attributes + ".ecc", Attributes + ".driverVersion", "<map>.pcieRoot", "<map>[<text>]"},
	"quantity": {Capacity + ".memory", "quantity(<amount>)", "quantity(<amount>)", Capacity + ".cores", "<quantity>.add(<quantity>)", "<quantity>.sub(<int>)"},
	"semver":   {Attributes + ".driverVersion", "semver(<version>)", "semver(<version>, true)"},
	"amount":   quoted(append([]string{"1x"}, quantities...)),
	"version":  quoted(append([]string{"v1.2.3", "1", "01.02", "1.0.0-01", "1.2-a", " 1.2.3", "1.2.3.4", ""}, versions...)),
}

func quoted(texts []string) []string {
	for i, text := range texts {
		texts[i] = "'" + text + "'"
	}
	return texts
}

// DrawExpression draws the expression of a selector. Some do not compile, and some fail on a device.
func DrawExpression(r *rand.Rand) string { return expand(r, "<bool>", 4) }

func expand(r *rand.Rand, form string, depth int) string {
	for {
		start := -1
		var name string
		for candidate := range grammar {
			if i := strings.Index(form, "<"+candidate+">"); i >= 0 && (start < 0 || i < start) {
				start, name = i, candidate
			}
		}
		if start < 0 {
			return form
		}
		chosen := grammar[name][0]
		if depth > 0 {
			chosen = proptest.Pick(r, grammar[name]...)
		}
		form = fmt.Sprintf("%s(%s)%s", form[:start], expand(r, chosen, depth-1), form[start+len(name)+2:])
	}
}

// DrawDevice draws a device of the driver [GPU] that has most of what drawn expressions read.
func DrawDevice(r *rand.Rand) resourcev1.Device {
	d := Card("n", r.Intn(3), proptest.Pick(r, "l4", "h100"), proptest.Pick(r, quantities...))
	d.Attributes["driverVersion"] = resourcev1.DeviceAttribute{VersionValue: Ptr(proptest.Pick(r, versions...))}
	d.AllowMultipleAllocations = proptest.Pick(r, nil, Ptr(true))
	if proptest.Chance(r, 0.7) {
		d.Attributes[proptest.Pick[resourcev1.QualifiedName](r, "ecc", GPU+"/ecc")] = resourcev1.DeviceAttribute{BoolValue: Ptr(proptest.Chance(r, 0.5))}
		d.Capacity[GPU+"/cores"] = resourcev1.DeviceCapacity{Value: resource.MustParse(proptest.Pick(r, quantities...))}
	}
	return d
}
