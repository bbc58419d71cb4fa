package device

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/kubematch/kubematch/device/internal/expr"
	"github.com/kubematch/kubematch/reason"
)

// Reasons says why the verdict is not Yes.
//
// For a refusal, it has a reason for each alternative of each request that the node could not meet
// even alone, with the funnel as Found. If there is no such request, it names the first that cannot
// be met beside those before it. Misspelt names and unusable pools follow.
func (r Result) Reasons() []reason.Reason {
	if r.outcome == nil {
		return nil
	}
	var reasons []reason.Reason
	switch {
	case r.outcome.cause.Code != "":
		reasons = append([]reason.Reason{r.outcome.cause}, r.misspellingsBehind(r.outcome.err)...)
	case r.outcome.verdict == reason.No:
		reasons = append(r.shortfalls(), r.unusablePools()...)
	}
	return append(reasons, r.allocator.notChecked...)
}

func (r Result) newSearch() *search {
	r.allocator.mutex.Lock()
	defer r.allocator.mutex.Unlock()
	return new(search).reset(r.allocator, r.views)
}

func (r Result) shortfalls() (reasons []reason.Reason) {
	funnels, demands := r.Funnels(), r.allocator.demands
	var failing []*option
	for _, d := range demands {
		if !slices.ContainsFunc(d.options, func(o *option) bool { return funnels[o.index].shortfall() == nil }) {
			failing = append(failing, d.options...)
		}
	}
	if failing == nil {
		failing = demands[r.outcome.deepest].options
	}
	for _, o := range failing {
		funnel := funnels[o.index]
		why := reason.Reason{Object: o.claim.object(), Subject: o.name, Want: countDevices(o), Found: funnel.String()}
		if step := funnel.shortfall(); step != nil {
			why.Code, why.Field = step.Code, cmp.Or(step.Field, o.field)
		} else {
			why.Code, why.Field = r.conflict(o)
		}
		reasons = append(reasons, why)
	}
	for _, o := range failing {
		reasons = append(reasons, r.misspellingsIn(o)...)
	}
	return reasons
}

func countDevices(o *option) string {
	switch {
	case o.wantsAll():
		return "all matching devices"
	case o.count == 1:
		return "1 device"
	default:
		return strconv.FormatInt(o.count, 10) + " devices"
	}
}

// conflict explains an option that has enough devices, each taken alone. It blames a constraint
// without which the search would get further.
func (r Result) conflict(o *option) (reason.Code, string) {
	for _, c := range o.constraints {
		s := r.newSearch()
		s.members[c].groups = nil
		if s.meet(0) == solved || s.deepest > o.demand {
			return reason.DeviceConstraint, s.constraints[c].field
		}
	}
	return reason.DevicesConflict, o.field
}

func (r Result) unusablePools() (reasons []reason.Reason) {
	for _, v := range r.views {
		if problem := cmp.Or(v.invalid, v.incomplete); problem != "" {
			reasons = append(reasons, reason.Reason{Code: reason.DevicePoolUnusable, Found: v.pool.String() + ": " + problem})
		}
	}
	return reasons
}

func (r Result) misspellingsBehind(err error) []reason.Reason {
	var failed *selectorError
	if !errors.As(err, &failed) {
		return nil
	}
	return r.misspellingsIn(failed.option)
}

// misspellingsIn finds the names that an option reads and no device of the node has, but nearly.
func (r Result) misspellingsIn(o *option) (reasons []reason.Reason) {
	var known, read []expr.Name
	r.allocator.mutex.Lock()
	defer r.allocator.mutex.Unlock()
	for _, v := range r.views {
		for _, s := range v.slices {
			for _, column := range s.columns {
				known = append(known, column.name)
			}
			read = append(read, o.selections.of(s).read...)
		}
	}
	add := func(field string, read ...expr.Name) {
		for _, found := range misspellings(read, known) {
			found.Object, found.Field = o.claim.object(), field
			reasons = append(reasons, found)
		}
	}
	add(o.field+".selectors", read...)
	for _, c := range o.constraints {
		add(r.allocator.constraints[c].field, r.allocator.constraints[c].attribute)
	}
	return reasons
}
