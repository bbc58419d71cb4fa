package repair

import (
	"math/big"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
)

// Rules is what all ranges together demand of one resource.
type Rules struct {
	name                 corev1.ResourceName
	perContainer, perPod span
}

// NewRules returns the rules for a resource.
func NewRules(name corev1.ResourceName, perContainer, perPod bound.Span) Rules {
	return Rules{name, span{perContainer}, span{perPod}}
}

type span struct{ bound.Span }

func (s span) admits(request, limit *big.Int) bool {
	return s.Allows(bound.FromBig(request), bound.FromBig(limit))
}

func (s span) ratioAllows(request, limit *big.Int) bool {
	return s.Ratio.Allows(bound.FromBig(request), bound.FromBig(limit))
}

// least returns the smallest amount allowed, which is never negative.
func (s span) least() *big.Int {
	least := new(big.Int)
	if s.Ratio != nil {
		least = big.NewInt(1)
	}
	if s.Min != nil {
		least = larger(least, s.Min.Milli.Big())
	}
	return least
}

// most returns the largest amount allowed, or nil if there is none.
func (s span) most() *big.Int {
	if s.Max == nil {
		return nil
	}
	return s.Max.Milli.Big()
}

// floor and ceiling are least and most among the multiples of a unit.
func (s span) floor(unit *big.Int) *big.Int {
	return times(divideUp(s.least(), unit), unit)
}

func (s span) ceiling(unit *big.Int) *big.Int {
	if s.Max == nil {
		return nil
	}
	return times(divideDown(s.Max.Milli.Big(), unit), unit)
}

// floorBound returns the bound behind least. A ratio is one, since it forbids zero.
func (s span) floorBound() *bound.Bound {
	if s.Min != nil && s.Min.Milli.Big().Sign() > 0 {
		return s.Min
	}
	return s.Ratio
}

// finestUnit is the step between the valid amounts of a resource.
func finestUnit(name corev1.ResourceName) *big.Int {
	if page, ok := bound.PageSize(name); ok {
		return page.Big()
	}
	if resources.IsExtended(name) {
		return big.NewInt(bound.MilliPerWhole)
	}
	return big.NewInt(1)
}

// naturalUnit is finestUnit, but for fractions of a byte, which are valid and useless.
func naturalUnit(name corev1.ResourceName) *big.Int {
	if amount.InBytes(name) {
		return larger(finestUnit(name), big.NewInt(bound.MilliPerWhole))
	}
	return finestUnit(name)
}
