package taint_test

import (
	"math"
	"math/rand"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

func tolerationsOf(t *testing.T, items string) []corev1.Toleration {
	t.Helper()
	var tolerations []corev1.Toleration
	require.NoError(t, yaml.UnmarshalStrict([]byte("["+items+"]"), &tolerations))
	return tolerations
}

func taintsOf(t *testing.T, texts ...string) []corev1.Taint {
	t.Helper()
	var taints []corev1.Taint
	for _, text := range texts {
		parsed, err := taint.Parse(text)
		require.NoError(t, err)
		taints = append(taints, parsed)
	}
	return taints
}

func TestTolerates(t *testing.T) {
	db := taintsOf(t, "team=db:NoSchedule")[0]
	for toleration, want := range map[string]bool{
		"{key: team, value: db}": true,
		"{key: team, operator: Equal, value: db, effect: NoSchedule}": true,
		"{key: team, operator: Exists, value: web}":                   true,
		"{value: db}":                           true,
		"{key: team}":                           false,
		"{key: team, value: DB}":                false,
		"{key: other, operator: Exists}":        false,
		"{operator: Exists, effect: NoExecute}": false,
		"{key: team, operator: exists}":         false,
	} {
		assert.Equal(t, want, taint.Tolerates(tolerationsOf(t, toleration), db), toleration)
	}
}

func TestNumericOperators(t *testing.T) {
	const most, least = "9223372036854775807", "-9223372036854775808"
	for pair, ordered := range map[[2]string]bool{
		{"9", "10"}: true, {"-5", "0"}: true, {least, most}: true,
		{"10", "9"}: false, {"7", "7"}: false, {"007", "8"}: false, {"+1", "2"}: false, {"-0", "1"}: false, {"", "1"}: false,
		{"-", "1"}: false, {"1.5", "2"}: false, {"1", "2x3"}: false, {"1", "9223372036854775808"}: false,
	} {
		low, high := pair[0], pair[1]
		above := []corev1.Toleration{{Key: "sla", Operator: "Gt", Value: low}}
		below := []corev1.Toleration{{Key: "sla", Operator: "Lt", Value: high}}
		assert.Equal(t, ordered, taint.Tolerates(above, corev1.Taint{Key: "sla", Value: high}, taint.Numeric), pair)
		assert.Equal(t, ordered, taint.Tolerates(below, corev1.Taint{Key: "sla", Value: low}, taint.Numeric), pair)
		assert.False(t, taint.Tolerates(above, corev1.Taint{Key: "sla", Value: high}), "off by default")
		assert.False(t, taint.Tolerates(below, corev1.Taint{Key: "sla", Value: low}), "off by default")
	}
}

func TestPitfallShortcutByCounting(t *testing.T) {
	_, found := taint.Untolerated(tolerationsOf(t, "{operator: Exists}"), taintsOf(t, "a:NoSchedule", "b:NoSchedule"))
	assert.False(t, found)
}

func TestEvictAfter(t *testing.T) {
	taints := taintsOf(t, "a:NoExecute", "b:NoExecute", "c:NoSchedule")
	const never = -1
	for tolerations, want := range map[string]time.Duration{
		"{key: a}":           0,
		"{key: a}, {key: b}": never,
		"{key: a}, {key: b, tolerationSeconds: 60}":                       time.Minute,
		"{key: a, tolerationSeconds: 5}, {key: b, tolerationSeconds: 60}": 5 * time.Second,
		"{key: a, tolerationSeconds: 5}, {operator: Exists}":              5 * time.Second,
		"{operator: Exists}, {key: a, tolerationSeconds: 5}":              never,
		"{operator: Exists, tolerationSeconds: -5}":                       0,
		"{operator: Exists, tolerationSeconds: 9223372036854775807}":      never,
		"{operator: Exists, tolerationSeconds: 9223372037}":               math.MaxInt64,
	} {
		wait, evicted := taint.EvictAfter(tolerationsOf(t, tolerations), taints)
		assert.Equal(t, want != never, evicted, tolerations)
		assert.Equal(t, max(want, 0), wait, tolerations)
	}
}

type meeting struct {
	tolerations []corev1.Toleration
	taints      []corev1.Taint
}

func drawMeeting(r *rand.Rand) meeting {
	return meeting{proptest.List(r, 0, 5, sample.DoubtfulToleration), sample.Taints(r, 4)}
}

// The comparison with upstream's own matching is in the conformance module.
func TestEveryQuestionFollowsFromTolerates(t *testing.T) {
	proptest.ForAll(t, 1000, drawMeeting, func(t require.TestingT, m meeting) {
		var hard, all []corev1.Taint
		var reasons []reason.Reason
		soft := 0
		for _, one := range m.taints {
			switch {
			case taint.Tolerates(m.tolerations, one):
			case one.Effect == corev1.TaintEffectPreferNoSchedule:
				soft, all = soft+1, append(all, one)
			default:
				hard, all = append(hard, one), append(all, one)
				reasons = append(reasons, reason.Reason{Code: reason.TaintNotTolerated, Field: "spec.tolerations", Found: one.ToString()})
			}
		}
		first, found := taint.Untolerated(m.tolerations, m.taints)
		require.Equal(t, len(hard) > 0, found)
		require.Equal(t, append(hard, corev1.Taint{})[0], first)
		require.Equal(t, reasons, taint.Explain(m.tolerations, m.taints))
		require.Equal(t, all, slices.Collect(taint.AllUntolerated(m.tolerations, m.taints)))
		require.Equal(t, soft, taint.Penalty(m.tolerations, m.taints))
		if slices.ContainsFunc(hard, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute }) {
			wait, evicted := taint.EvictAfter(m.tolerations, m.taints)
			require.True(t, evicted && wait == 0)
		}
	})
}

func TestArgumentsAreNeitherChangedNorShared(t *testing.T) {
	proptest.ForAll(t, 300, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		m, twin := drawMeeting(rand.New(rand.NewSource(seed))), drawMeeting(rand.New(rand.NewSource(seed)))
		taint.Explain(m.tolerations, m.taints)
		taint.EvictAfter(m.tolerations, m.taints)
		taint.Validate(m.taints, nil)
		taint.ValidateTolerationsUpdate(m.tolerations, m.tolerations, nil)
		edited, _ := taint.Edit{Remove: m.taints[:len(m.taints)/2]}.Apply(m.taints)
		clear(edited)
		for _, result := range [][]corev1.Toleration{taint.Merge(m.tolerations, nil), taint.WithDefaults(m.tolerations), taint.ForDaemon(&corev1.PodSpec{Tolerations: m.tolerations})} {
			for _, toleration := range result {
				if toleration.TolerationSeconds != nil {
					*toleration.TolerationSeconds++
				}
			}
			clear(result)
		}
		require.Equal(t, twin, m)
	})
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	tolerations := tolerationsOf(t, `{key: a, operator: Gt, value: "1"}, {key: b, operator: Exists, tolerationSeconds: 5}`)
	taints := taintsOf(t, "a=2:NoExecute", "b:NoExecute", "a=99999999999999999999:NoSchedule", "a=x:PreferNoSchedule")
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		taint.Untolerated(tolerations, taints)
		taint.Untolerated(tolerations, taints, taint.Numeric)
		taint.Penalty(tolerations, taints, taint.Numeric)
		taint.EvictAfter(tolerations, taints, taint.Numeric)
	}))
}
