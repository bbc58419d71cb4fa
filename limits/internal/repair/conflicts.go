package repair

import (
	"fmt"
	"math/big"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
	"github.com/kubematch/kubematch/reason"
)

// Conflicts names the rules that no pod can meet.
func (r Rules) Conflicts() []reason.Reason {
	one, most := big.NewInt(1), r.perContainer.ceiling(finestUnit(r.name))
	switch {
	case resources.IsCompute(r.name) && r.perPod.conflicts(one) == nil:
		// Pod-level resources can meet a Pod minimum that the containers cannot.
		r.perPod.Min, r.perPod.Ratio = nil, nil
	case most != nil && most.Sign() > 0:
		// The fewest containers that can reach the Pod minimum have the best chance under its maximum.
		return r.conflicts(larger(one, divideUp(r.perPod.least(), most)))
	}
	return r.conflicts(one)
}

// ClaimConflicts names the bounds that no claim can meet.
func ClaimConflicts(perClaim bound.Span) []reason.Reason {
	perClaim.Ratio = nil // The server does not apply it to claims.
	return span{perClaim}.conflicts(big.NewInt(1))
}

// conflicts names the rules that no pod can meet if it runs that many containers at once.
func (r Rules) conflicts(containers *big.Int) []reason.Reason {
	unit := finestUnit(r.name)
	if found := append(r.perContainer.conflicts(unit), r.perPod.conflicts(unit)...); len(found) > 0 {
		return found
	}
	var found reason.Reason
	switch most := r.perContainer.ceiling(unit); {
	case exceeds(times(containers, r.perContainer.floor(unit)), r.perPod.most()):
		found = clash(r.perContainer.floorBound(), r.perPod.Max)
	case most != nil && exceeds(r.perPod.least(), times(containers, most)):
		found = clash(r.perContainer.Max, r.perPod.floorBound())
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
	case s.Ratio != nil && !s.ratioAllows(unit, unit):
		return []reason.Reason{clash(s.Ratio, nil)}
	case s.Max != nil && s.Max.Milli.Big().Sign() < 0:
		return []reason.Reason{clash(s.Max, nil)}
	case exceeds(s.floor(unit), s.most()):
		return []reason.Reason{clash(s.floorBound(), s.Max)}
	}
	return nil
}

func clash(b, other *bound.Bound) reason.Reason {
	cite := func(b *bound.Bound) string { return "the " + b.String() + " in " + b.Object }
	found := reason.Reason{Code: reason.RangesConflict, Field: b.Column.Path(b.Item, b.Name).String(), Object: b.Object, Subject: string(b.Name), Want: cite(b)}
	if other != nil {
		found.Found = cite(other)
	}
	return found
}
