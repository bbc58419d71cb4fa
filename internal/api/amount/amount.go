// Package amount makes resource quantities safe to compute with.
//
// A Quantity may hold any exponent, and comparing 1e999999999 with 1 builds a number of a billion
// digits. Every quantity from a caller goes through this package before any arithmetic.
package amount

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// maxExponent bounds the amounts that stay exact: 1e-300 to 1e300.
	maxExponent = 300
	maxExact    = 1e300
	// maxTextLength is far above the 30 or so characters of the most precise quantity.
	maxTextLength = 128
)

// Parse reads a quantity, and refuses one on which apimachinery would spend minutes.
func Parse(text string) (resource.Quantity, error) {
	if len(text) > maxTextLength {
		return resource.Quantity{}, fmt.Errorf("a quantity may have at most %d characters, and this has %d", maxTextLength, len(text))
	}
	if i := strings.LastIndexAny(text, "eE"); i >= 0 {
		// Atoi saturates on overflow, and gives 0 for the suffixes E and Ei.
		if exponent, _ := strconv.Atoi(text[i+1:]); exponent > maxExponent || exponent < -maxExponent {
			return resource.Quantity{}, fmt.Errorf("the exponent of quantity %q must be between -%d and %d", text, maxExponent, maxExponent)
		}
	}
	q, err := resource.ParseQuantity(text)
	if err != nil {
		return resource.Quantity{}, fmt.Errorf("%q is not a quantity such as 500m or 2Gi: %w", text, err)
	}
	return q, nil
}

// Tame returns a copy of q that shares no memory with it and is cheap to add, compare and print.
// Amounts beyond 1e300 saturate there, and those nearer to zero than 1e-300 become 1n.
func Tame(q resource.Quantity) resource.Quantity {
	size := math.Abs(q.AsApproximateFloat64())
	switch {
	case q.IsZero():
		return resource.Quantity{Format: q.Format}
	case size >= 1/maxExact && size <= maxExact:
		return q.DeepCopy()
	case size < 1:
		return *resource.NewScaledQuantity(int64(q.Sign()), resource.Nano)
	}
	largest := resource.NewScaledQuantity(int64(q.Sign()), maxExponent)
	largest.Format = resource.DecimalExponent
	return *largest
}

// Rounded returns a tamed copy of q as the API server keeps it: rounded up to a thousandth.
func Rounded(q resource.Quantity) resource.Quantity {
	q = Tame(q)
	q.RoundUp(resource.Milli)
	return q
}

// Milli returns q in thousandths, if it is a whole number of them, not zero, and far from overflow.
// Such a quantity needs neither taming nor rounding.
func Milli(q resource.Quantity) (n int64, ok bool) {
	// The size comes first: the exact conversions can take minutes on an extreme exponent.
	size := math.Abs(q.AsApproximateFloat64())
	if !(size > 0.0005 && size < 1<<52) {
		return 0, false
	}
	exact := q.RoundUp(resource.Milli)
	return q.MilliValue(), exact
}

// Compare takes tamed quantities by value, because Cmp may change the form of its receiver.
func Compare(a, b resource.Quantity) int {
	return a.Cmp(b)
}

// Text prints q without caching the text in the caller's value.
func Text(q resource.Quantity) string {
	return q.String()
}

// Of returns q in the scheduler's unit for the resource, rounded up: millicores for cpu, whole
// units otherwise. Negative amounts count as 0, and those too large for an int64 saturate.
func Of(name corev1.ResourceName, q resource.Quantity) int64 {
	scale, unitsPerWhole := resource.Scale(0), 1.0
	if name == corev1.ResourceCPU {
		scale, unitsPerWhole = resource.Milli, 1000
	}
	if q.Sign() <= 0 {
		return 0
	}
	switch size := q.AsApproximateFloat64() * unitsPerWhole; {
	case size < 0.5:
		return 1
	case size < 1<<62:
		return q.ScaledValue(scale)
	}
	if q = Tame(q); q.Cmp(*resource.NewScaledQuantity(math.MaxInt64, scale)) >= 0 {
		return math.MaxInt64
	}
	return q.ScaledValue(scale)
}

// Quantity is the inverse of [Of]. It uses binary suffixes for resources that are measured in bytes.
func Quantity(name corev1.ResourceName, units int64) *resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(units, resource.DecimalSI)
	case InBytes(name):
		return resource.NewQuantity(units, resource.BinarySI)
	}
	return resource.NewQuantity(units, resource.DecimalSI)
}

// InBytes reports whether the resource is measured in bytes.
func InBytes(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		name == corev1.ResourceStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// Add returns the sum of two amounts that are not negative, saturating at the largest int64.
func Add(a, b int64) int64 {
	if sum := a + b; sum >= 0 {
		return sum
	}
	return math.MaxInt64
}
