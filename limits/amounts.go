package limits

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/amount"
)

// rounded returns q as the server keeps it: rounded up to a thousandth.
func rounded(q resource.Quantity) resource.Quantity {
	q = amount.Tame(q)
	q.RoundUp(resource.Milli)
	return q
}

func roundAll(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, q := range list {
			list[name] = rounded(q)
		}
	}
}

// text prints q without caching the text in the caller's value.
func text(q resource.Quantity) string {
	return q.String()
}

// namesIn returns the sorted names that appear in any of the lists.
func namesIn(lists ...corev1.ResourceList) []corev1.ResourceName {
	var names []corev1.ResourceName
	for _, list := range lists {
		names = slices.AppendSeq(names, maps.Keys(list))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func has(list corev1.ResourceList, name corev1.ResourceName) bool {
	_, ok := list[name]
	return ok
}

// put sets a copy of q in a list that may be nil.
func put(list *corev1.ResourceList, name corev1.ResourceName, q resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = amount.Tame(q)
}

func addTo(sum, list corev1.ResourceList) {
	for name, q := range list {
		q = amount.Tame(q)
		if total, ok := sum[name]; ok {
			total.Add(q)
			q = total
		}
		sum[name] = q
	}
}

func raiseTo(peak, list corev1.ResourceList) {
	for name, q := range list {
		q = amount.Tame(q)
		if highest, ok := peak[name]; !ok || compare(q, highest) > 0 {
			peak[name] = q
		}
	}
}

// compare takes its quantities by value, because Cmp may change the form of its receiver.
func compare(a, b resource.Quantity) int {
	return a.Cmp(b)
}
