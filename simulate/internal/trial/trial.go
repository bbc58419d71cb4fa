// Package trial finds what would get a stalled workload to its end. Each candidate is applied to a
// fork of the store, and the controllers are run on it, so what is offered is known to work.
package trial

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Fix is simulate.Fix, which documents it.
type Fix struct {
	Summary string
	reason.Fix
	Places int
	Of     int
	Live   bool
	Delete []string
	Note   string
}

// Stall is a workload that is stuck. The stores are not changed.
type Stall struct {
	ID workload.ID
	// Start is the store before the controllers ran, and End after.
	Start, End *store.Store
	// Blocked holds the workload's pods that a drain cannot evict. If there are any, the end to get
	// to is that they go.
	Blocked []*store.Pod
	// Gone holds nodes that were drained or lost, for more like them.
	Gone []string
}

// adviser tries fixes for one stall.
type adviser struct {
	Stall
	ctx context.Context
	// set is the workload at the end, and stuck its pod that waits for a node, if any.
	set   *store.Set
	stuck *store.Pod
	// base is the store on which fixes are tried.
	base  *store.Store
	fixes []Fix
}

// Fixes returns up to three, the likeliest first. It returns none once the context is done.
func Fixes(ctx context.Context, stall Stall) []Fix {
	a := &adviser{Stall: stall, ctx: ctx, set: stall.End.Set(stall.ID), base: stall.End}
	if a.set != nil {
		a.stuck = a.set.Stuck()
	}
	if len(a.Blocked) > 0 {
		a.addNodes()
		a.addReplica()
		a.loosenBudget()
	} else {
		a.rewind()
		a.raiseQuota()
		a.addNodes()
		a.editPod()
		a.prune()
	}
	slices.SortStableFunc(a.fixes, func(x, y Fix) int {
		return cmp.Or(cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Of-x.Places, y.Of-y.Places))
	})
	// If the strategy alone is in the way, nothing is smaller than to change it, but to correct a slip.
	if others := a.fixes; len(a.Blocked) == 0 {
		a.fixes = nil
		a.loosenStrategy()
		slips := len(slices.DeleteFunc(slices.Clone(others), func(f Fix) bool { return f.Kind != reason.Correction }))
		a.fixes = slices.Insert(others, slips, a.fixes...)
	}
	return a.fixes[:min(len(a.fixes), advice.MostFixes)]
}

// prune drops the fixes that nobody would choose over another that was found.
func (a *adviser) prune() {
	dropIf := func(better, worse func(Fix) bool) {
		if slices.ContainsFunc(a.fixes, better) {
			a.fixes = slices.DeleteFunc(a.fixes, worse)
		}
	}
	isLastResort := func(f Fix) bool { return f.LastResort }
	dropIf(func(f Fix) bool { return !isLastResort(f) }, isLastResort)
	// Once a slip is corrected, no rule needs to give way.
	dropIf(func(f Fix) bool { return f.isWhole() && f.Kind == reason.Correction }, func(f Fix) bool { return f.Kind > reason.MoreCapacity })
	dropIf(Fix.isWhole, func(f Fix) bool { return !f.isWhole() && f.Kind != reason.Correction })
}

func (f Fix) isWhole() bool { return f.Places >= f.Of }

// rewind gives the workload back the pods that it had at the start, while all others stay as they
// ended. A fix is thus tried as if it had been part of the change, in the room that the others leave.
func (a *adviser) rewind() {
	before := a.Start.Set(a.ID)
	if before == nil || a.set.IsImplied() {
		return
	}
	s := a.End.Fork()
	for _, p := range a.set.Pods() {
		s.Delete(p)
	}
	for _, p := range before.Pods() {
		if p.Node == "" || s.Node(p.Node) != nil {
			s.Restore(p)
		}
	}
	set := s.EditSet(a.ID)
	set.ScaledFor, set.Started = before.ScaledFor, before.Started
	a.base = s
}

// score is how far a workload has come.
type score struct {
	places, of int
	// blocked counts the pods that are still to be evicted.
	blocked int
	done    bool
}

func (x score) beats(y score) bool { return x.done || x.places > y.places || x.blocked < y.blocked }

func (a *adviser) score(s *store.Store) (x score) {
	for _, p := range a.Blocked {
		if s.Holds(p) {
			x.blocked++
		}
	}
	if set := s.Set(a.ID); set != nil {
		x.places, x.of = set.Placed, set.Desired
		if set.Strategy.Type == workload.OnDelete && a.set.Unplaced() > 0 {
			x.places = set.Bound // No fix can replace the pods that run.
		}
		x.done = x.places >= x.of && set.Unplaced() == 0 && set.Rejected == nil && (x.of > 0 || set.Daemon == nil)
	}
	if len(a.Blocked) > 0 {
		x.done = x.blocked == 0
	}
	return x
}

// run lets the controllers act on the workload, in a store that has a fix.
func (a *adviser) run(s *store.Store) (x score, ok bool) {
	if a.set != nil {
		s.Work.Sets = append(s.Work.Sets, a.ID)
	}
	s.Work.Pending = true
	m := controller.NewFocused(s)
	err := m.Run(a.ctx)
	if err == nil {
		_, err = m.Evict(a.ctx, a.Blocked)
	}
	return a.score(s), err == nil
}

// offer keeps a fix that got further than none. A drain must get to its end.
func (a *adviser) offer(f Fix, x score) {
	if !x.done && (len(a.Blocked) > 0 || !x.beats(a.score(a.End))) {
		return
	}
	f.Summary, f.Places, f.Of = cmp.Or(f.Summary, f.String()), x.places, x.of
	if f.Edits == nil {
		f.Edits = []reason.Edit{}
	}
	if !x.done {
		f.Summary += fmt.Sprintf(", which places %d of the %d replicas", x.places, x.of)
	}
	a.fixes = append(a.fixes, f)
}
