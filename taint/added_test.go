package taint_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/taint"
)

const (
	notReady    = "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute"
	unreachable = "{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute"
	fiveMinutes = ", tolerationSeconds: 300},"
)

func TestWithDefaults(t *testing.T) {
	for own, added := range map[string]string{
		"": notReady + fiveMinutes + unreachable + fiveMinutes,
		"{operator: Exists, effect: NoSchedule},":            notReady + fiveMinutes + unreachable + fiveMinutes,
		"{key: node.kubernetes.io/not-ready, value: other},": unreachable + fiveMinutes,
		"{operator: Exists},":                                "",
	} {
		assert.Equal(t, tolerationsOf(t, own+added), taint.WithDefaults(tolerationsOf(t, own)), own)
	}
}

func TestForDaemon(t *testing.T) {
	noSchedule := func(names ...string) (items string) {
		for _, name := range names {
			items += "{key: node.kubernetes.io/" + name + ", operator: Exists, effect: NoSchedule},"
		}
		return items
	}
	pressures := noSchedule("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
	assert.Equal(t, tolerationsOf(t, notReady+"},"+unreachable+"},"+pressures), taint.ForDaemon(nil))

	spec := &corev1.PodSpec{HostNetwork: true, Tolerations: tolerationsOf(t, unreachable+fiveMinutes+"{key: own}")}
	spec.Tolerations = taint.ForDaemon(spec)
	assert.Equal(t, tolerationsOf(t, unreachable+"}, {key: own},"+notReady+"},"+pressures+noSchedule("network-unavailable")), spec.Tolerations)
	assert.Equal(t, spec.Tolerations, taint.ForDaemon(spec))

	// The controller replaces a timed toleration even beside its own.
	twins := unreachable + fiveMinutes + unreachable + "},"
	assert.Equal(t, tolerationsOf(t, unreachable+"},"+unreachable+"},"+notReady+"},"+pressures), taint.ForDaemon(&corev1.PodSpec{Tolerations: tolerationsOf(t, twins)}))
}

func TestMergeComparesTheValuesOfEqual(t *testing.T) {
	const anyEffect = "{key: a, operator: Equal, value: db},"
	for name, c := range map[string]struct{ added, want string }{
		"the same value is covered": {"{key: a, operator: Equal, value: db, effect: NoSchedule}", anyEffect},
		"another value is kept":     {"{key: a, operator: Equal, value: web}", anyEffect + "{key: a, operator: Equal, value: web}"},
	} {
		assert.Equal(t, tolerationsOf(t, c.want), taint.Merge(tolerationsOf(t, anyEffect), tolerationsOf(t, c.added)), name)
	}
}

func TestMergeDropsWhatIsRedundant(t *testing.T) {
	for lists, want := range map[[2]string]string{
		{"{key: a}", "{key: a}, {key: b}"}:                                       "{key: a}, {key: b}",
		{"{key: a, value: x}, {key: b}", "{key: a, operator: Exists}"}:           "{key: b}, {key: a, operator: Exists}",
		{notReady + fiveMinutes, "{operator: Exists}"}:                           "{operator: Exists}",
		{notReady + fiveMinutes, notReady + ", tolerationSeconds: 5}"}:           notReady + fiveMinutes,
		{"{key: a, effect: NoSchedule}", "{key: a}"}:                             "{key: a, effect: NoSchedule}, {key: a}",
		{"{key: a, operator: Equal, effect: NoSchedule}", "{key: a, value: ''}"}: "{key: a}",
	} {
		assert.Equal(t, tolerationsOf(t, want), taint.Merge(tolerationsOf(t, lists[0]), tolerationsOf(t, lists[1])), lists)
	}
}
