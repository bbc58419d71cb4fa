package affinity_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubematch/kubematch/affinity"
)

func TestLint(t *testing.T) {
	const db = "labelSelector: {matchLabels: {app: db}}"
	const never = "labelSelector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: DoesNotExist}]}"
	app := func(operator, values string) string {
		return "labelSelector: {matchExpressions: [{key: app, operator: " + operator + ", values: [" + values + "]}]}"
	}
	nearAndFar := func(near, far string) string {
		return "affinity: {podAffinity: {" + required + ": [{topologyKey: zone, " + near + "}]}, podAntiAffinity: {" + required + ": [{" + far + "}]}}"
	}
	const (
		podTerms  = "spec.affinity.podAffinity." + required
		forbidden = "spec.affinity.podAntiAffinity." + required + "[0]: nothing can satisfy affinity to app=web together with anti-affinity to "
	)
	for _, c := range []struct{ spec, want string }{
		{"nodeSelector: {kubernetes.io/arch: arm64, disk: ssd}, " + anyOf(term("disk Exists", "metadata.name NotIn a")), ""},
		{"nodeSelector: {karpenter.sh/capacity-type: on_demand}", "spec.nodeSelector[karpenter.sh/capacity-type]: on_demand is not well known; did you mean on-demand?"},
		{"nodeSelector: {disk: 'a b'}, " + anyOf(term("zone Exists")), `spec.nodeSelector[disk]: nothing can satisfy disk="a b"`},
		{anyOf(term("a Exists", "kubernetes.io/zone Exists")), terms + "[0].matchExpressions[1]: kubernetes.io/zone is not well known; did you mean topology.kubernetes.io/zone?"},
		{anyOf(term("a Exists"), term("cores Gt 8", "cores Lt 4")), terms + "[1]: nothing can satisfy cores<4 together with cores>8"},
		{"nodeSelector: {zone: a}, " + anyOf(term("zone In b")), terms + "[0]: nothing can satisfy zone in (b) together with zone=a"},
		{anyOf(term("metadata.name In a", "metadata.name In b")), terms + "[0]: nothing can satisfy metadata.name=a together with metadata.name=b"},
		{anyOf("{}"), terms + "[0]: a nil selector or an empty term matches nothing"},
		{preferring(weighted("1", term("a In"))), "spec.affinity.nodeAffinity." + preferred +
			"[0].preference.matchExpressions[0].values: the term is invalid and matches nothing: Required value: In needs at least one value"},

		{near(web + ", topologyKey: kubernetes.io/hostnmae"), podTerms + "[0].topologyKey: kubernetes.io/hostnmae is not well known; did you mean kubernetes.io/hostname?"},
		{near("topologyKey: zone"), podTerms + "[0].labelSelector: a nil selector or an empty term matches nothing"},
		{near(web + "}, {" + db), podTerms + "[1]: nothing can satisfy app=db together with app=web"},
		{near(web + "}, {" + web + "}, {" + db + "}, {" + db), podTerms + "[2]: nothing can satisfy app=db together with app=web"},
		{near(app("In", "a, b") + "}, {" + app("NotIn", "a") + "}, {" + app("NotIn", "b")), podTerms + "[2]: nothing can satisfy app notin (b) together with app in (a,b),app notin (a)"},
		{near(web + "}, {" + never), podTerms + "[1].labelSelector: nothing can satisfy !a together with a=b"},
		{near("labelSelector: {matchExpressions: [{key: a, operator: In}]}"), podTerms +
			"[0].labelSelector.matchExpressions[0].values: the term is invalid and matches nothing: Required value: In needs at least one value"},
		{spreading(never), "spec.topologySpreadConstraints[0].labelSelector: nothing can satisfy !a together with a=b"},
		{strings.Replace(spreading(web), "zone", "topology.kubernetes.io/Zone", 1),
			"spec.topologySpreadConstraints[0].topologyKey: topology.kubernetes.io/Zone is not well known; did you mean topology.kubernetes.io/zone?"},

		{nearAndFar(web, "topologyKey: zone, "+web), forbidden + "app=web"},
		{nearAndFar(web, "topologyKey: zone, labelSelector: {}"), forbidden + "every pod"},
		{nearAndFar(web, "topologyKey: zone, namespaceSelector: {}, "+web), forbidden + "app=web"},
		{nearAndFar(web, "topologyKey: zone, namespaces: [other], "+web+"}, {topologyKey: zone, "+web), strings.Replace(forbidden, "[0]", "[1]", 1) + "app=web"},
		{nearAndFar(web, "topologyKey: host, "+web), ""},
		{nearAndFar(web, "topologyKey: zone, "+db), ""},
		{nearAndFar("labelSelector: {}", "topologyKey: zone, "+web), ""},
		{nearAndFar(web, "topologyKey: zone, namespaces: [other], "+web), ""},
		{nearAndFar(web+", namespaceSelector: {}", "topologyKey: zone, "+web), ""},
		// Anti-affinity to some of the wanted pods leaves the others.
		{nearAndFar(app("In", "db, web"), "topologyKey: zone, "+db), ""},
		{nearAndFar(app("In", "db, web"), "topologyKey: zone, "+web), ""},
	} {
		var got []string
		for _, warning := range affinity.Lint(podOf(t, c.spec)) {
			got = append(got, warning.Field+": "+warning.String())
		}
		assert.Equal(t, c.want, strings.Join(got, "\n"), c.spec)
	}
}
