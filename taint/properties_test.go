package taint_test

import (
	"cmp"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/taint"
)

func genToleration() gopter.Gen {
	return gen.Struct(reflect.TypeFor[corev1.Toleration](), map[string]gopter.Gen{
		"Key":               gen.OneConstOf("", "a", "b"),
		"Operator":          gen.OneConstOf(corev1.TolerationOperator(""), corev1.TolerationOpEqual, corev1.TolerationOpExists),
		"Value":             gen.OneConstOf("", "x"),
		"Effect":            gen.OneConstOf(corev1.TaintEffect(""), corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute),
		"TolerationSeconds": gen.PtrOf(gen.Int64Range(-1, 9)),
	})
}

func genTaint() gopter.Gen {
	return gen.Struct(reflect.TypeFor[corev1.Taint](), map[string]gopter.Gen{
		"Key":       gen.OneConstOf("a", "b"),
		"Value":     gen.OneConstOf("", "x"),
		"Effect":    gen.OneConstOf(corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute),
		"TimeAdded": gen.PtrOf(gen.Int64Range(0, 9).Map(func(seconds int64) metav1.Time { return metav1.Unix(seconds, 0) })),
	})
}

// firstTolerating is the plain model. It needs no numeric operator, and so none of upstream's changing signatures.
func firstTolerating(tolerations []corev1.Toleration, t corev1.Taint) int {
	return slices.IndexFunc(tolerations, func(o corev1.Toleration) bool {
		return (o.Key == "" || o.Key == t.Key) && (o.Effect == "" || o.Effect == t.Effect) && (o.Operator == corev1.TolerationOpExists || o.Value == t.Value)
	})
}

func TestMatchingFindsTheFirst(t *testing.T) {
	proptest.Check(t, 500, prop.ForAll(func(tolerations []corev1.Toleration, one corev1.Taint) bool {
		index, ok := taint.Matching(tolerations, one)
		return index == firstTolerating(tolerations, one) && ok == (index >= 0) && ok == taint.Tolerates(tolerations, one)
	}, gen.SliceOf(genToleration()), genTaint()))
}

func TestEvictionComesAtTheEarliestDeadline(t *testing.T) {
	proptest.Check(t, 500, prop.ForAll(func(tolerations []corev1.Toleration, taints []corev1.Taint) bool {
		var waits []time.Duration
		var deadlines []time.Time
		for _, one := range taints {
			var wait time.Duration
			i := firstTolerating(tolerations, one)
			if one.Effect != corev1.TaintEffectNoExecute || i >= 0 && tolerations[i].TolerationSeconds == nil {
				continue
			}
			if i >= 0 {
				wait = time.Duration(max(*tolerations[i].TolerationSeconds, 0)) * time.Second
			}
			waits, deadlines = append(waits, wait), append(deadlines, cmp.Or(one.TimeAdded, new(metav1.Time)).Add(wait))
		}
		wait, evictedAfter := taint.EvictAfter(tolerations, taints)
		at, evictedAt := taint.EvictAt(tolerations, taints)
		if waits == nil {
			return !evictedAfter && !evictedAt && wait == 0 && at.IsZero()
		}
		return evictedAfter && evictedAt && wait == slices.Min(waits) && at.Equal(slices.MinFunc(deadlines, time.Time.Compare))
	}, gen.SliceOf(genToleration()), gen.SliceOf(genTaint())))
}

func TestSameTolerationsAreThoseThatPrintAlike(t *testing.T) {
	printed := func(tolerations []corev1.Toleration) (texts []string) {
		for _, one := range tolerations {
			one.Operator = cmp.Or(one.Operator, corev1.TolerationOpEqual)
			texts = append(texts, one.String())
		}
		return slices.Compact(slices.Sorted(slices.Values(texts)))
	}
	proptest.Check(t, 300, prop.ForAll(func(list []corev1.Toleration, one corev1.Toleration) bool {
		longer := append(slices.Clone(list), *one.DeepCopy())
		slices.Reverse(longer)
		holds := slices.Equal(printed(list), printed(longer))
		return taint.SameTolerations(list, longer) == holds &&
			slices.ContainsFunc(list, func(other corev1.Toleration) bool { return taint.SameToleration(one, other) }) == holds &&
			taint.SameTolerations(longer, slices.Concat([]corev1.Toleration{one}, list, list))
	}, gen.SliceOf(genToleration()), genToleration()))
}

func TestSameToleration(t *testing.T) {
	for pair, want := range map[string]bool{
		"{key: a, tolerationSeconds: 5}, {key: a, operator: Equal, tolerationSeconds: 5}": true,
		"{key: a, tolerationSeconds: 5}, {key: a, tolerationSeconds: 6}":                  false,
		"{key: a, tolerationSeconds: 0}, {key: a}":                                        false,
		"{key: a, operator: Exists}, {key: a}":                                            false,
		"{key: a, effect: NoExecute}, {key: a}":                                           false,
	} {
		both := tolerationsOf(t, pair)
		assert.Equal(t, want, taint.SameToleration(both[0], both[1]), pair)
	}
}
