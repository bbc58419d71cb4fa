package simulate

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/internal/pod/unchecked"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/trial"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// run is the controllers at work on one change. Once they are done, it is read for the answers.
type run struct {
	*controller.Manager
	// start is the store before they ran.
	start *store.Store
	// gone holds the nodes that are drained or lost.
	gone    []string
	causes  map[workload.ID]cause
	advised int
}

func newRun(start *store.Store) *run {
	return &run{Manager: controller.New(start.Fork()), start: start, causes: map[workload.ID]cause{}}
}

func sorted(ids []workload.ID) []workload.ID {
	return slices.Compact(slices.SortedFunc(slices.Values(ids), workload.ID.Compare))
}

// refOf names a workload. One that is known only by its pods goes by the name that they give it.
func refOf(set *store.Set) Ref {
	if set.IsImplied() {
		return Ref{set.Controller.Kind, set.Namespace, set.Controller.Name}
	}
	return Ref{set.Kind, set.Namespace, set.Name}
}

// outcome returns all that does not depend on the kind of change, for the workloads that it concerns.
// Its bill leaves out the replicas that had no place in the store before, unless they were applied.
func (r *run) outcome(ids []workload.ID, before *store.Store, applied []workload.ID) Outcome {
	isApplied := sets.New(applied...)
	owed := func(id workload.ID) int {
		if set := before.Set(id); set != nil && !isApplied.Has(id) {
			return set.Unplaced()
		}
		return 0
	}
	o := Outcome{Workloads: []Status{}, Bill: r.bill(owed), NotChecked: unchecked.Release(r.Release, release.Workloads), After: &World{given: r.Store}}
	var last workload.ID
	for _, id := range sorted(ids) {
		set := r.Set(id)
		// The parts of one object add up.
		if ref := refOf(set); id.Key != last.Key {
			o.Workloads = append(o.Workloads, Status{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name})
		}
		status := &o.Workloads[len(o.Workloads)-1]
		status.Desired, status.Running, status.Updated, last = status.Desired+set.Desired, status.Running+set.Running, status.Updated+set.Updated, id
	}
	return o
}

// judge decides whether the workloads all got to their end, and notes a stall for each that did not.
func (r *run) judge(ctx context.Context, o *Outcome, ids []workload.ID, done func(*store.Set) bool) {
	stalled := false
	for _, id := range sorted(ids) {
		set := r.Set(id)
		if done(set) {
			o.NotChecked = append(o.NotChecked, set.NotChecked...)
			continue
		}
		c := r.cause(id)
		o.Stalls = append(o.Stalls, Stall{Ref: refOf(set), Pod: c.pod, Message: c.message, Reasons: c.reasons, Holds: holds(r.Store, set), Fixes: r.fixes(ctx, id, nil)})
		o.NotChecked, stalled = append(o.NotChecked, c.doubts...), stalled || len(c.doubts) == 0
	}
	o.decide(stalled)
}

func (o *Outcome) decide(stalled bool) {
	o.NotChecked = store.AppendNew(nil, o.NotChecked...)
	o.Completes = verdict(stalled, o.NotChecked)
}

// verdict takes whether something is sure to stall.
func verdict(stalled bool, notChecked []reason.Reason) reason.Verdict {
	switch {
	case stalled:
		return reason.No
	case len(notChecked) > 0:
		return reason.Unknown
	}
	return reason.Yes
}

// fixes returns those for a workload that stalled, or whose pods a drain cannot evict.
func (r *run) fixes(ctx context.Context, id workload.ID, blocked []*store.Pod) (fixes []Fix) {
	if r.advised++; r.advised > MaxAdvised {
		return nil
	}
	for _, f := range trial.Fixes(ctx, trial.Stall{ID: id, Start: r.start, End: r.Store, Blocked: blocked, Gone: r.gone}) {
		fixes = append(fixes, Fix(f))
	}
	return fixes
}
