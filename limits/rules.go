package limits

import (
	"fmt"
	"math/big"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/reason"
)

// rules is what all ranges together demand of one resource.
type rules struct {
	name                 corev1.ResourceName
	perContainer, perPod span
}

// span holds the tightest bounds on containers, or on pods. Each may be nil.
type span struct {
	min, max, ratio *bound
}

func rulesOf(name corev1.ResourceName, ranges []preparedRange) rules {
	return rules{name, spanOf(name, corev1.LimitTypeContainer, ranges), spanOf(name, corev1.LimitTypePod, ranges)}
}

func spanOf(name corev1.ResourceName, of corev1.LimitType, ranges []preparedRange) span {
	var s span
	for _, r := range ranges {
		for i := range r.bounds {
			switch b := &r.bounds[i]; {
			case b.name != name || b.of != of:
			case b.column == minColumn && (s.min == nil || exceeds(b.milli, s.min.milli)):
				s.min = b
			case b.column == maxColumn && (s.max == nil || exceeds(s.max.milli, b.milli)):
				s.max = b
			case b.column == ratioColumn && (s.ratio == nil || exceeds(s.ratio.milli, b.milli)):
				s.ratio = b
			}
		}
	}
	return s
}

func (s span) admits(request, limit *big.Int) bool {
	return s.min.allows(request, limit) && s.max.allows(request, limit) && s.ratio.allows(request, limit)
}

// allows is true of a nil bound.
func (b *bound) allows(request, limit *big.Int) bool {
	if b == nil {
		return true
	}
	code, _ := b.brokenBy(request, limit)
	return code == ""
}

// least returns the smallest amount allowed, which is never negative.
func (s span) least() *big.Int {
	least := new(big.Int)
	if s.ratio != nil {
		least = big.NewInt(1)
	}
	if s.min != nil {
		least = larger(least, s.min.milli)
	}
	return least
}

// most returns the largest amount allowed, or nil if there is none.
func (s span) most() *big.Int {
	if s.max == nil {
		return nil
	}
	return s.max.milli
}

// floor and ceiling are least and most among the multiples of a unit.
func (s span) floor(unit *big.Int) *big.Int {
	return times(divideUp(s.least(), unit), unit)
}

func (s span) ceiling(unit *big.Int) *big.Int {
	if s.max == nil {
		return nil
	}
	return times(divideDown(s.max.milli, unit), unit)
}

// floorBound returns the bound behind least. A ratio is one, since it forbids zero.
func (s span) floorBound() *bound {
	if s.min != nil && s.min.milli.Sign() > 0 {
		return s.min
	}
	return s.ratio
}

// finestUnit is the step between the valid amounts of a resource.
func finestUnit(name corev1.ResourceName) *big.Int {
	if page, ok := pageSize(name); ok {
		return page
	}
	if isExtended(name) {
		return big.NewInt(milliPerWhole)
	}
	return big.NewInt(1)
}

// naturalUnit is finestUnit, but for fractions of a byte, which are valid and useless.
func naturalUnit(name corev1.ResourceName) *big.Int {
	if amount.InBytes(name) {
		return larger(finestUnit(name), big.NewInt(milliPerWhole))
	}
	return finestUnit(name)
}

// conflicts names the rules that no pod can meet if it runs that many containers at once.
func (r rules) conflicts(containers *big.Int) []reason.Reason {
	unit := finestUnit(r.name)
	if found := append(r.perContainer.conflicts(unit), r.perPod.conflicts(unit)...); len(found) > 0 {
		return found
	}
	var found reason.Reason
	switch most := r.perContainer.ceiling(unit); {
	case exceeds(times(containers, r.perContainer.floor(unit)), r.perPod.most()):
		found = clash(r.perContainer.floorBound(), r.perPod.max)
	case most != nil && exceeds(r.perPod.least(), times(containers, most)):
		found = clash(r.perContainer.max, r.perPod.floorBound())
	default:
		return nil
	}
	if exceeds(containers, big.NewInt(1)) {
		found.Want += fmt.Sprintf(" for each of %d containers", containers)
	}
	return []reason.Reason{found}
}

func (s span) conflicts(unit *big.Int) []reason.Reason {
	switch {
	case s.ratio != nil && !s.ratio.allows(unit, unit):
		return []reason.Reason{clash(s.ratio, nil)}
	case s.max != nil && s.max.milli.Sign() < 0:
		return []reason.Reason{clash(s.max, nil)}
	case exceeds(s.floor(unit), s.most()):
		return []reason.Reason{clash(s.floorBound(), s.max)}
	}
	return nil
}

func clash(b, other *bound) reason.Reason {
	cite := func(b *bound) string { return "the " + b.rule() + " in " + b.object }
	found := reason.Reason{Code: reason.RangesConflict, Field: b.column.path(b.item, b.name).String(), Object: b.object, Subject: string(b.name), Want: cite(b)}
	if other != nil {
		found.Found = cite(other)
	}
	return found
}
