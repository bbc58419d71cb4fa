package limits

import (
	"math/big"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/amount"
)

// Bounds are checked on thousandths, held as big integers that are never changed once made.

const milliPerWhole = 1000

// milli returns q in thousandths, rounded up. It cannot overflow.
func milli(q resource.Quantity) *big.Int {
	q = rounded(q)
	decimal := q.AsDec()
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(3-decimal.Scale())), nil)
	return n.Mul(n, decimal.UnscaledBig())
}

// milliIn returns nil for a resource that the list lacks.
func milliIn(list corev1.ResourceList, name corev1.ResourceName) *big.Int {
	if q, ok := list[name]; ok {
		return milli(q)
	}
	return nil
}

// quantityOf is the inverse of milli. It picks the format that prints shortest and reads back
// unchanged, which no suffix does for the largest amounts.
func quantityOf(name corev1.ResourceName, n *big.Int) resource.Quantity {
	exact, _ := resource.ParseQuantity(n.String() + "e-3") // An integer with an exponent always parses.
	formats := []resource.Format{resource.DecimalSI}
	if amount.InBytes(name) {
		formats = append(formats, resource.BinarySI)
	}
	best, length := exact, 0
	for _, format := range formats {
		q := resource.Quantity{}
		q.Add(exact)
		q.Format = format
		spelt := text(q)
		if back, err := resource.ParseQuantity(spelt); err == nil && compare(back, exact) == 0 && (length == 0 || len(spelt) <= length) {
			best, length = back, len(spelt)
		}
	}
	return best
}

func orZero(n *big.Int) *big.Int {
	if n == nil {
		return new(big.Int)
	}
	return n
}

// larger, smaller and plus pass over an argument that is nil.
func larger(a, b *big.Int) *big.Int {
	if a == nil || b != nil && b.Cmp(a) > 0 {
		return b
	}
	return a
}

func smaller(a, b *big.Int) *big.Int {
	if a == nil || b != nil && b.Cmp(a) < 0 {
		return b
	}
	return a
}

func plus(a, b *big.Int) *big.Int {
	if a == nil || b == nil {
		return larger(a, b)
	}
	return new(big.Int).Add(a, b)
}

func times(a, b *big.Int) *big.Int {
	return new(big.Int).Mul(a, b)
}

// exceeds is false if either argument is nil.
func exceeds(a, b *big.Int) bool {
	return a != nil && b != nil && a.Cmp(b) > 0
}

func isMultiple(n, unit *big.Int) bool {
	return new(big.Int).Rem(n, unit).Sign() == 0
}

func isWhole(q resource.Quantity) bool {
	return isMultiple(milli(q), big.NewInt(milliPerWhole))
}

func divideDown(n, unit *big.Int) *big.Int {
	return new(big.Int).Div(n, unit)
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
	return n.Sign() < 0 || n.IsInt64() && n.Int64() <= resource.MaxMilliValue*milliPerWhole
}

func float(n *big.Int) float64 {
	f, _ := n.Float64()
	return f
}
