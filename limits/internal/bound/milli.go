package bound

import (
	"cmp"
	"math"
	"math/big"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// MilliPerWhole is the number of thousandths in a unit.
const MilliPerWhole = 1000

// mostMilli is the largest amount that the server compares in thousandths.
const mostMilli = math.MaxInt64 / MilliPerWhole * MilliPerWhole

// Milli is an exact amount in thousandths. The zero value is an absent amount, which counts as 0.
type Milli struct {
	small int64
	// huge is set instead for an amount beyond mostMilli, and is never changed.
	huge    *big.Int
	present bool
}

// Small returns an amount that [amount.Milli] gave.
func Small(n int64) Milli {
	return Milli{small: n, present: true}
}

// MilliOf returns q rounded up to thousandths. It cannot overflow.
func MilliOf(q resource.Quantity) Milli {
	if n, ok := amount.Milli(q); ok || q.IsZero() {
		return Small(n)
	}
	q = amount.Rounded(q)
	decimal := q.AsDec()
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(3-decimal.Scale())), nil)
	return FromBig(n.Mul(n, decimal.UnscaledBig()))
}

// FromBig is the inverse of [Milli.Big].
func FromBig(n *big.Int) Milli {
	switch {
	case n == nil:
		return Milli{}
	case n.IsInt64() && n.Int64() <= mostMilli:
		return Small(n.Int64())
	}
	return Milli{huge: n, present: true}
}

// Big returns the amount, which must not be changed, or nil if it is absent.
func (m Milli) Big() *big.Int {
	if !m.present {
		return nil
	}
	return m.orZero()
}

func (m Milli) orZero() *big.Int {
	if m.huge != nil {
		return m.huge
	}
	return big.NewInt(m.small)
}

// Present reports whether there is an amount.
func (m Milli) Present() bool { return m.present }

// Cmp compares two amounts, as [cmp.Compare] does.
func (m Milli) Cmp(other Milli) int {
	if m.huge == nil && other.huge == nil {
		return cmp.Compare(m.small, other.small)
	}
	return m.orZero().Cmp(other.orZero())
}

// Sign compares the amount with 0.
func (m Milli) Sign() int { return m.Cmp(Milli{}) }

// IsMultipleOf reports whether the amount is a whole number of units.
func (m Milli) IsMultipleOf(unit Milli) bool {
	if m.huge == nil && unit.huge == nil {
		return m.small%unit.small == 0
	}
	return new(big.Int).Rem(m.orZero(), unit.orZero()).Sign() == 0
}

// IsWhole reports whether the amount has no fraction.
func (m Milli) IsWhole() bool { return m.IsMultipleOf(Small(MilliPerWhole)) }

// Float returns the nearest float64.
func (m Milli) Float() float64 {
	if m.huge == nil {
		return float64(m.small)
	}
	f, _ := m.huge.Float64()
	return f
}

// Quantity is the inverse of [MilliOf]. It picks the format that prints shortest and reads back
// unchanged, which no suffix does for the largest amounts.
func (m Milli) Quantity(name corev1.ResourceName) resource.Quantity {
	exact, _ := resource.ParseQuantity(m.orZero().String() + "e-3") // An integer with an exponent always parses.
	formats := []resource.Format{resource.DecimalSI}
	if amount.InBytes(name) {
		formats = append(formats, resource.BinarySI)
	}
	best, length := exact, 0
	for _, format := range formats {
		q := resource.Quantity{}
		q.Add(exact)
		q.Format = format
		spelt := amount.Text(q)
		back, err := resource.ParseQuantity(spelt)
		if err == nil && amount.Compare(back, exact) == 0 && (length == 0 || len(spelt) <= length) {
			best, length = back, len(spelt)
		}
	}
	return best
}

// InOneUnit takes amounts to the unit in which the server compares them: they stay as they are,
// unless one would overflow an int64, and then all are rounded up to whole units.
func InOneUnit(a, b, c Milli) (x, y, z Milli) {
	if a.fits() && b.fits() && c.fits() {
		return a, b, c
	}
	return a.wholeUnits(), b.wholeUnits(), c.wholeUnits()
}

func (m Milli) fits() bool { return m.huge == nil || m.huge.Sign() < 0 }

func (m Milli) wholeUnits() Milli {
	if !m.present {
		return m
	}
	n := new(big.Int).Add(m.orZero(), big.NewInt(MilliPerWhole-1))
	return FromBig(n.Div(n, big.NewInt(MilliPerWhole)))
}

// PageSize returns the size that the name of huge pages states.
func PageSize(name corev1.ResourceName) (size Milli, ok bool) {
	text, ok := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
	if !ok {
		return Milli{}, false
	}
	q, err := amount.Parse(text)
	size = MilliOf(q)
	return size, err == nil && size.Sign() > 0 && size.IsWhole()
}
