package instancetype

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/reason"
)

// query is what [Catalog.Filter] was asked.
type query struct {
	selector constraint.Conjunction
	requests corev1.ResourceList
}

// Explain says why [Catalog.Filter] found no type: which requirement or request removed the last,
// or that those left are sold out. For any other Candidates it returns nothing.
func (c Candidates) Explain() []reason.Reason {
	q, index := c.unmet, c.selection().Index()
	switch {
	case q == nil:
		return nil
	case q.selector.IsZero():
		return []reason.Reason{{Code: reason.MatchesNothing}}
	case index.Len() == 0:
		return []reason.Reason{{Code: reason.EmptyCatalog}}
	}
	if contradictions := q.selector.Contradictions(); len(contradictions) > 0 {
		return contradictions
	}
	left := index.All()
	for _, clause := range q.selector.Clauses() {
		if whyNone := left.Narrow(clause); whyNone != nil {
			return []reason.Reason{*whyNone}
		}
	}
	left.KeepListed()
	if left.Empty() {
		return []reason.Reason{{Code: reason.NotOffered}}
	}
	for _, name := range slices.Sorted(maps.Keys(q.requests)) {
		column, want := index.Column(name), amount.Of(name, q.requests[name])
		largest := -1
		for t := range left.Types().All() {
			if largest < 0 || column.AllocatableOf(t) > column.AllocatableOf(largest) {
				largest = t
			}
		}
		if has := column.AllocatableOf(largest); has < want {
			found := index.Machine(largest).Name + ", with " + amount.Quantity(name, has).String() + " allocatable"
			return []reason.Reason{{Code: reason.NoTypeLargeEnough, Subject: string(name), Want: amount.Quantity(name, want).String(), Found: found}}
		}
		column.KeepAtLeast(left.Types(), want)
	}
	return []reason.Reason{left.SoldOut()}
}
