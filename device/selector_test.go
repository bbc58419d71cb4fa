package device_test

import (
	"errors"
	"math/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/testing/devicetest"
	"github.com/kubematch/kubematch/reason"
)

// matches tests an H100. In the expression, $a and $c are its attributes and capacities.
func matches(expression string) (bool, error) {
	selector, err := device.Compile(strings.NewReplacer("$a", devicetest.Attributes, "$c", devicetest.Capacity).Replace(expression))
	if err != nil {
		return false, err
	}
	return selector.Matches(devicetest.GPU, devicetest.Ptr(devicetest.Card("n", 1, "h100", "80Gi")))
}

func TestTheseAreTrueOfAnH100(t *testing.T) {
	for _, expression := range []string{
		"device.driver == 'gpu.example.com' && !device.allowMultipleAllocations",
		"$a.model == 'h100' && $a['index'] == 1 && $a.index < 1.5",
		"device.attributes['resource.kubernetes.io'].pcieRoot == 'pci0' && !has($a.pcieRoot)",
		"device.attributes['other.example.com'].size() == 0 && !('other.example.com' in device.attributes)",
		"!('ecc' in $a) && $a.?ecc.orValue(true)",
		"cel.bind(gpu, $a, gpu.model.upperAscii() == 'H100')",
		"$a.map(name, name) == ['driverVersion', 'index', 'model', 'type', 'uuid']",
		"$a.exists(name, value, value == 'h100') && sets.contains(['l4', 'h100'], [string($a.model)])",
		"$a.model.find('[0-9]+') == '100' && $a.model.findAll('0').size() == 2 && $a.model.findAll('0', 1) == ['0']",
		"[1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && [1].indexOf(3) == -1 && lists.range(3) == [0, 1, 2]",
		"$c.memory.isGreaterThan(quantity('80G')) && $c.memory.compareTo(quantity('81920Mi')) == 0 && !$c.memory.isLessThan($c.memory)",
		"$c.memory.sub(quantity('79Gi')).add(1).asInteger() == 1073741825 && sign($c.memory) == 1",
		"isQuantity('1e3') && !isQuantity('1x') && !quantity('1500m').isInteger() && quantity('1500m').asApproximateFloat() == 1.5",
		"quantity('1e299').isGreaterThan($c.memory)",
		"$a.driverVersion.isGreaterThan(semver('570.9.0')) && $a.driverVersion == semver('570.86.15+build')",
		"$a.driverVersion.major() == 570 && $a.driverVersion.minor() == 86 && $a.driverVersion.patch() == 15",
		"semver('1.0.0-2').isLessThan(semver('1.0.0-10')) && semver('1.0.0-2').isLessThan(semver('1.0.0-1a')) && semver('1.0.0-a').isLessThan(semver('1.0.0'))",
		"!isSemver('v1.2.3') && !isSemver('1.2') && semver('v01.2', true) == semver('1.2.0') && !isSemver('1.2-a', true)",
	} {
		got, err := matches(expression)
		require.NoError(t, err, expression)
		assert.True(t, got, expression)
		got, err = matches("!(" + expression + ")")
		require.NoError(t, err, expression)
		assert.False(t, got, expression)
	}
}

func TestAnErrorIsNoMismatch(t *testing.T) {
	for expression, want := range map[string]string{
		"":                           "Syntax error",
		"1 + 1":                      "must evaluate to bool",
		"device.vendor == 'x'":       "undefined field 'vendor'",
		"$c.memory > 1":              "no matching overload",
		"$a.ecc":                     "no such key: ecc",
		"$a.model":                   "of type string, not bool",
		"$a.model.major() == 1":      "no such overload",
		"semver('1.2').major() == 1": "not a semantic version",
		"lists.range(1 * 1000 * 1000 * 1000 * 1000).size() > 0": "cost limit exceeded",
		strings.Repeat("true && ", 1300) + "true":               "longer than 10240 bytes",
	} {
		got, err := matches(expression)
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, errors.ErrUnsupported)
		assert.False(t, got)
	}
}

func TestWhatWeLackIsUnsupported(t *testing.T) {
	for expression, want := range map[string]string{
		"isURL($a.model)":   "isURL",
		"[1, 2].sum() == 3": "sum",
		"format.dns1123Label().validate('a').hasValue()":    "dns1123Label",
		"$a.all(name, cidr('10.0.0.0/8').containsIP(name))": "cidr",
	} {
		_, err := matches(expression)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, want)
	}

	selector, err := device.Compile("true")
	require.NoError(t, err)
	_, err = selector.Matches(devicetest.GPU, &resourcev1.Device{Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"list": {}}})
	require.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestAMisspeltNameGetsTheNearest(t *testing.T) {
	for expression, want := range map[string]string{
		"$a.modle == 'h100'":    "model",
		"$c.memroy.isInteger()": "memory",
		"device.attributes['gpu.exmaple.com'].model == 'h100'": "gpu.example.com",
		"$a.memory == 1": `device.capacity["gpu.example.com"].memory`,
	} {
		_, err := matches(expression)
		require.ErrorContains(t, err, "did you mean "+want+"?")
		require.Len(t, reason.Of(err), 1)
		assert.Equal(t, want, reason.Of(err)[0].Want)
	}
}

func FuzzSelector(f *testing.F) {
	r := rand.New(rand.NewSource(1))
	for i := range int64(30) {
		f.Add(devicetest.DrawExpression(r), i)
	}
	f.Fuzz(func(t *testing.T, expression string, seed int64) {
		selector, err := device.Compile(expression)
		if err != nil {
			return
		}
		// An allocator reuses one node's result for another only where the selector cannot tell them apart.
		r := rand.New(rand.NewSource(seed))
		claim := device.CompileClaim(devicetest.Claim("c", devicetest.Request("r", "gpu", 1, expression)))
		allocator := device.NewAllocator(v137, []device.Class{device.CompileClass(devicetest.Class("gpu", devicetest.GPU))}, claim)
		for range 20 {
			d := devicetest.DrawDevice(r)
			matches, err := selector.Matches(devicetest.GPU, &d)
			funnel := allocator.Allocate(devicetest.Node("n"), device.CompilePools(v137, devicetest.Slice(devicetest.GPU, "n", d))...).Funnels()[0]
			require.Equal(t, matches, funnel.Steps[2].Left == 1, err)
		}
	})
}
