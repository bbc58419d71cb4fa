package resources

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// Plus returns the sum of the lists. Like the other results here, it is never nil and owns its amounts.
func Plus(lists ...corev1.ResourceList) corev1.ResourceList {
	return combine(lists, func(a, b resource.Quantity) resource.Quantity {
		a.Add(b)
		return a
	})
}

// Minus returns a less b, which may be below 0.
func Minus(a, b corev1.ResourceList) corev1.ResourceList {
	rest := Plus(a)
	for name, q := range b {
		q = amount.Tame(q)
		if q.Sign() < 0 {
			q.ToDec() // The least int64 has no negation in an int64.
		}
		q.Neg()
		Add(rest, name, q)
	}
	return rest
}

// Max returns the largest amount of each resource that any list names.
func Max(lists ...corev1.ResourceList) corev1.ResourceList { return combine(lists, larger) }

// Min returns the smallest amount of each resource that any list names.
func Min(lists ...corev1.ResourceList) corev1.ResourceList { return combine(lists, smaller) }

func combine(lists []corev1.ResourceList, with func(a, b resource.Quantity) resource.Quantity) corev1.ResourceList {
	result := corev1.ResourceList{}
	for _, list := range lists {
		for name, q := range list {
			q = amount.Tame(q)
			if earlier, ok := result[name]; ok {
				q = with(earlier, q)
			}
			result[name] = q
		}
	}
	return result
}

// larger takes tamed quantities, and returns the first if they are equal. So does smaller.
func larger(a, b resource.Quantity) resource.Quantity {
	if amount.Compare(b, a) > 0 {
		return b
	}
	return a
}

func smaller(a, b resource.Quantity) resource.Quantity {
	if amount.Compare(b, a) < 0 {
		return b
	}
	return a
}

// Exceeds returns the sorted names in need whose amount is above that in room, where an absent one is 0.
func Exceeds(need, room corev1.ResourceList) []corev1.ResourceName {
	var names []corev1.ResourceName
	for name, q := range need {
		if amount.Compare(amount.Tame(q), amount.Tame(room[name])) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Copies returns how many times need goes into room in the scheduler's units, and the first resource
// by name that allows no more. If need has no positive amount, that is math.MaxInt64 and "".
func Copies(need, room corev1.ResourceList) (n int64, limiting corev1.ResourceName) {
	n, bounded := math.MaxInt64, false
	for name, q := range need {
		each := amount.Of(name, q)
		if each == 0 {
			continue
		}
		fit := amount.Of(name, room[name]) / each
		if !bounded || fit < n || fit == n && name < limiting {
			n, limiting, bounded = fit, name, true
		}
	}
	return n, limiting
}
