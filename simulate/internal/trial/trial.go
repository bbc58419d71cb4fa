// Package trial finds what would get a stalled workload to its end. Each candidate is applied to a
// fork of the store, and the controllers are run on it, so what is offered is known to work.
package trial

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubematch/kubematch/internal/api/kinds"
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
	Places   int
	Of       int
	Live     bool
	Delete   []string
	Recreate bool
	Note     string
}

// Stall is a workload that is stuck, or another object that the server refuses. The stores are not changed.
type Stall struct {
	ID workload.ID
	// Start is the store before the controllers ran, and End after.
	Start, End *store.Store
	// Rejection is that of an object that is no workload.
	Rejection *store.Rejection
	// Blocked holds the workload's pods that a drain cannot evict, or that do not go. If there are any, the
	// end to get to is that they go.
	Blocked []*store.Pod
	// Gone holds nodes that were drained or lost, for more like them.
	Gone []string
}

// adviser tries fixes for one stall.
type adviser struct {
	Stall
	ctx context.Context
	// workload is as it ended, and stuck is its pod that waits for a node. Either may be nil.
	workload *store.Workload
	stuck    *store.Pod
	// base is the store on which fixes are tried.
	base  *store.Store
	found []candidate
	// tried holds the edits of the fixes for one pod that have been tried.
	tried [][]reason.Edit
}

// candidate is a fix that works, with its place among the others.
type candidate struct {
	Fix
	risk advice.Risk
}

func (f Fix) isWhole() bool { return f.Places >= f.Of }

// Fixes returns up to three, the likeliest first. It returns none once the context is done.
func Fixes(ctx context.Context, stall Stall) (fixes []Fix) {
	a := &adviser{Stall: stall, ctx: ctx, workload: stall.End.Workloads.Get(stall.ID), base: stall.End}
	if a.workload != nil {
		a.stuck, a.Rejection = a.workload.Stuck(), a.workload.Rejected
	}
	switch {
	case len(a.Blocked) > 0:
		a.takeOutOfService()
		a.narrowBudget()
		a.addNodes()
		a.addReplica()
		a.loosenBudget()
	case a.Rejection != nil:
		a.correctManifest()
		a.raiseQuota()
		a.recreate()
	case !a.deleteStalePods():
		a.takeOutOfService()
		a.rewind()
		a.rollBack()
		a.freeVolume()
		a.raiseQuota()
		a.addNodes()
		a.editPod()
		a.prune()
		a.loosenStrategy()
	}
	slices.SortStableFunc(a.found, func(x, y candidate) int { return cmp.Compare(x.Of-x.Places, y.Of-y.Places) })
	for _, c := range advice.Choose(a.found, func(c candidate) advice.Risk { return c.risk }) {
		fixes = append(fixes, c.Fix)
	}
	return fixes
}

// prune drops the fixes that nobody would choose over another that was found.
func (a *adviser) prune() {
	dropIf := func(better, worse func(candidate) bool) {
		if slices.ContainsFunc(a.found, better) {
			a.found = slices.DeleteFunc(a.found, worse)
		}
	}
	// If fixing a typo is enough, no rule needs to give way.
	dropIf(func(c candidate) bool { return c.isWhole() && c.Kind == reason.Correction }, func(c candidate) bool { return c.Kind > reason.MoreCapacity })
	dropIf(func(c candidate) bool { return c.isWhole() && !c.LastResort }, func(c candidate) bool { return !c.isWhole() && c.Kind != reason.Correction })
}

// rewind gives the workload back the pods that it had at the start, while all others stay as they
// ended. A fix is thus tried as if it had been part of the change, in the room that the others leave.
func (a *adviser) rewind() {
	if a.workload.IsImplied() {
		return
	}
	s, before := a.End.Fork(), a.Start.Workloads.Get(a.ID)
	for _, p := range a.workload.Pods() {
		s.Delete(p)
	}
	for _, p := range before.Pods() {
		if p.Node == "" || s.Nodes.Get(p.Node) != nil && !slices.Contains(a.Gone, p.Node) {
			s.Restore(p)
		}
	}
	w := s.Workloads.Edit(a.ID)
	w.ScaledFor, w.Started = before.ScaledFor, before.Started
	s.Changes = a.Start.Fork().Changes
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

// score counts only the pods that end up ready, and are not likely to fail.
func (a *adviser) score(s *store.Store) (x score) {
	for _, p := range a.Blocked {
		if s.Pods.Now(p) != nil {
			x.blocked++
		}
	}
	x.done = true
	if w := s.Workloads.Get(a.ID); w != nil {
		x.places, x.of = w.Available, w.Desired
		if w.Strategy.Type == workload.OnDelete && a.workload.Unplaced() > 0 {
			x.places = w.Ready // No fix can replace the pods that run.
		}
		if len(w.MayFail(w.Current)) > 0 {
			x.places = min(x.places, a.workload.Available)
		}
		x.done = x.places >= x.of && w.Unplaced() == 0 && w.Refused() == nil && (x.of > 0 || w.Daemon == nil)
	}
	if len(a.Blocked) > 0 {
		x.done = x.blocked == 0
	}
	return x
}

// attempt is how a run with a fix has ended. Its manager is nil if the run failed.
type attempt struct {
	score
	manager *controller.Manager
}

// run lets the controllers act on the workload, in a store that has a fix. If chance has a say, the worst
// ending counts.
func (a *adviser) run(s *store.Store) (worst attempt) {
	if a.workload != nil {
		s.Work.Workloads = append(s.Work.Workloads, a.ID)
	}
	s.Work.Pending = true
	change := func(m *controller.Manager) error { return cmp.Or(m.Run(), m.Evict(a.Blocked)) }
	for m, err := range controller.Explore(a.ctx, s, controller.Options{Focused: true}, change) {
		if err != nil {
			return attempt{}
		}
		if x := a.score(m.Store); worst.manager == nil || !x.done {
			worst = attempt{x, m}
		}
		if !worst.done {
			break
		}
	}
	return worst
}

// offer keeps a fix that got further than none. A drain must get to its end.
func (a *adviser) offer(f Fix, t attempt) {
	if t.manager != nil && (t.done || len(a.Blocked) == 0 && a.getsFurther(t)) && !a.putsDataOnSpot(f, t.manager) {
		a.keep(f, t.score)
	}
}

// getsFurther compares an attempt with no fix. Where no node was given, to be admitted is as far as a pod can get.
func (a *adviser) getsFurther(t attempt) bool {
	if a.End.Nodes.Len()+a.End.Pools.Len() == 0 && a.workload != nil && a.workload.Refused() != nil {
		return t.manager.Workloads.Get(a.ID).Refused() == nil
	}
	return t.beats(a.score(a.End))
}

func (a *adviser) keep(f Fix, x score) {
	f.Summary, f.Places, f.Of = cmp.Or(f.Summary, f.String()), x.places, x.of
	if !x.done && a.End.Nodes.Len()+a.End.Pools.Len() > 0 {
		f.Summary += fmt.Sprintf(", which places %d of the %d replicas", x.places, x.of)
	}
	a.address(&f)
	a.found = append(a.found, candidate{f, advice.Risk{Kind: f.Kind, LastResort: f.LastResort}})
}

// putsDataOnSpot reports whether a fix gives up the rule that keeps a workload with data off spot nodes.
func (a *adviser) putsDataOnSpot(f Fix, m *controller.Manager) bool {
	if f.Assumes == "" || a.stuck == nil || a.ID.GroupKind != kinds.StatefulSet && !store.NamesClaim(a.stuck) {
		return false
	}
	return slices.ContainsFunc(m.Workloads.Get(a.ID).Pods(), func(p *store.Pod) bool {
		node := m.Nodes.Get(p.Node)
		return node != nil && m.Placed[p.NamespacedName] != nil && advice.IsSpot(node.Labels)
	})
}
