package limits

import (
	"maps"
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/amount"
)

const milliPerWhole = 1000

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

// milli returns q in thousandths, rounded up. It cannot overflow.
func milli(q resource.Quantity) *big.Int {
	q = rounded(q)
	decimal := q.AsDec()
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(3-decimal.Scale())), nil)
	return n.Mul(n, decimal.UnscaledBig())
}

func isMultiple(n, unit *big.Int) bool {
	return new(big.Int).Rem(n, unit).Sign() == 0
}

func isWhole(q resource.Quantity) bool {
	return isMultiple(milli(q), big.NewInt(milliPerWhole))
}

func divideUp(n, unit *big.Int) *big.Int {
	quotient, remainder := new(big.Int).DivMod(n, unit, new(big.Int))
	return quotient.Add(quotient, big.NewInt(int64(remainder.Sign())))
}

// inOneUnit takes amounts in thousandths to the unit in which the server compares them: they stay
// as they are, unless one would overflow an int64, and then all are rounded up to whole units.
func inOneUnit(a, b, c *big.Int) (x, y, z *big.Int) {
	if fitsMilli(a) && fitsMilli(b) && fitsMilli(c) {
		return a, b, c
	}
	whole := big.NewInt(milliPerWhole)
	return divideUp(a, whole), divideUp(b, whole), divideUp(c, whole)
}

func fitsMilli(n *big.Int) bool {
	return n.Cmp(big.NewInt(resource.MaxMilliValue*milliPerWhole)) <= 0
}

func float(n *big.Int) float64 {
	f, _ := n.Float64()
	return f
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
