package limits_test

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
)

// millis is the plain model of a ResourceList: each amount in thousandths.
type millis = map[corev1.ResourceName]int64

func genMillis() gopter.Gen {
	names := gen.OneConstOf(corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceName("a.io/gpu"))
	return gen.MapOf(names, gen.OneGenOf(gen.Int64Range(-2, 3), gen.Int64Range(-1000, 9000)))
}

func listOf(amounts millis) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, n := range amounts {
		list[name] = *resource.NewMilliQuantity(n, resource.DecimalSI)
	}
	return list
}

func amountsOf(text string) corev1.ResourceList {
	return podOf(text).Spec.Containers[0].Resources.Requests
}

func TestArithmeticAgreesWithIntegers(t *testing.T) {
	check := func(name string, property gopter.Prop) {
		t.Run(name, func(t *testing.T) { proptest.Check(t, 300, property) })
	}
	agrees := func(ours func(a, b corev1.ResourceList) corev1.ResourceList, model func(a, b int64) int64, absent int64) gopter.Prop {
		return prop.ForAll(func(a, b millis) bool {
			want := millis{}
			for name, n := range a {
				want[name] = model(n, absent)
			}
			for name, n := range b {
				want[name] = model(absent, n)
				if first, both := a[name]; both {
					want[name] = model(first, n)
				}
			}
			return show(ours(listOf(a), listOf(b))) == show(listOf(want))
		}, genMillis(), genMillis())
	}
	check("Add", agrees(limits.Add, func(a, b int64) int64 { return a + b }, 0))
	check("Sub", agrees(limits.Sub, func(a, b int64) int64 { return a - b }, 0))
	check("Max", agrees(limits.Max, func(a, b int64) int64 { return max(a, b) }, math.MinInt64))
	check("Min", agrees(limits.Min, func(a, b int64) int64 { return min(a, b) }, math.MaxInt64))
	check("Exceeds", prop.ForAll(func(need, room millis) bool {
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(need)), func(name corev1.ResourceName) bool { return need[name] <= room[name] })
		return slices.Equal(want, limits.Exceeds(listOf(need), listOf(room)))
	}, genMillis(), genMillis()))
	check("Copies", prop.ForAll(func(need, room millis) bool {
		want, wantName := addCopiesUntilFull(need, room)
		got, name := limits.Copies(listOf(need), listOf(room))
		return got == want && name == wantName
	}, genMillis(), genMillis()))
}

func addCopiesUntilFull(need, room millis) (int64, corev1.ResourceName) {
	units := func(name corev1.ResourceName, milli int64) int64 {
		if name == corev1.ResourceCPU {
			return milli
		}
		return int64(math.Ceil(float64(milli) / 1000))
	}
	asked := slices.DeleteFunc(slices.Sorted(maps.Keys(need)), func(name corev1.ResourceName) bool { return need[name] <= 0 })
	for n := int64(0); len(asked) > 0; n++ {
		for _, name := range asked {
			if (n+1)*units(name, need[name]) > units(name, room[name]) {
				return n, name
			}
		}
	}
	return math.MaxInt64, ""
}

func TestArithmeticOnExtremeAmounts(t *testing.T) {
	huge := corev1.ResourceList{"cpu": *resource.NewScaledQuantity(1, 999999999)}
	assert.Equal(t, "memory=14Ei", show(limits.Add(amountsOf("memory=7Ei"), amountsOf("memory=7Ei"))))
	assert.Equal(t, "cpu=9223372036854775808", show(limits.Sub(nil, corev1.ResourceList{"cpu": *resource.NewQuantity(math.MinInt64, resource.DecimalSI)})))
	assert.Equal(t, "cpu=1", show(limits.Min(huge, amountsOf("cpu=1"))))
	assert.Equal(t, []corev1.ResourceName{"cpu"}, limits.Exceeds(huge, amountsOf("cpu=1")))
	n, limiting := limits.Copies(amountsOf("cpu=1n"), huge)
	assert.Equal(t, int64(math.MaxInt64), n)
	assert.Equal(t, corev1.ResourceCPU, limiting)
}

func TestArithmeticSharesNothingWithItsArguments(t *testing.T) {
	for _, operation := range []func(a, b corev1.ResourceList) corev1.ResourceList{limits.Add, limits.Sub, limits.Max, limits.Min} {
		assert.NotNil(t, operation(nil, nil))
		// An amount like these is held behind a pointer.
		a, b := amountsOf("memory=1.5Gi cpu=1.5Ki"), amountsOf("memory=2.5Gi storage=0.5Gi")
		for _, q := range operation(a, b) {
			q.Add(resource.MustParse("1"))
		}
		assert.Equal(t, amountsOf("memory=1.5Gi cpu=1.5Ki"), a)
		assert.Equal(t, amountsOf("memory=2.5Gi storage=0.5Gi"), b)
	}
}
