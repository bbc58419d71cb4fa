package simulate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/trial"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// change is something that is done to a cluster.
type change struct {
	// before is the cluster at rest without the change. start is the one on which do is called.
	before, start *store.Store
	do            func(*controller.Manager) error
	server        *dryrun.Server
	// workloads are those that it is about. done tells whether one has got to its end, and is nil if they
	// have none to get to.
	workloads []workload.ID
	done      func(*store.Workload) bool
	// gone holds the nodes that are drained or lost.
	gone []string
}

// run is how a change has ended in one order. It is read for the answers.
type run struct {
	change
	record controller.Record
	end    *store.Store
	when   string
	// stalled holds the workloads that did not get to their end, and worse the others that have lost by the change.
	stalled, worse []workload.ID
	// lost holds the pods that were there before, and that nothing makes again.
	lost []*store.Pod
	// others holds the runs in other orders.
	others []*run

	causes  map[workload.ID]cause
	advised int
}

// explore returns the worst of the change's endings.
func (c change) explore(ctx context.Context) (*run, error) {
	c.workloads = workload.Sorted(c.workloads)
	var runs []*run
	for m, err := range controller.Explore(ctx, c.start, controller.Options{Server: c.server}, c.do) {
		if err != nil {
			return nil, err
		}
		runs = append(runs, c.read(m))
	}
	worst := slices.MaxFunc(runs, func(a, b *run) int { return cmp.Compare(a.severity(), b.severity()) })
	worst.others = slices.DeleteFunc(runs, func(r *run) bool { return r == worst })
	return worst, nil
}

func (c change) read(m *controller.Manager) *run {
	r := &run{change: c, record: m.Record, end: m.Store, when: m.Order.When, causes: map[workload.ID]cause{}}
	if c.done != nil {
		r.stalled = slices.DeleteFunc(slices.Clone(c.workloads), func(id workload.ID) bool { return c.done(r.end.Workloads.Get(id)) })
	}
	for _, id := range workload.Sorted(slices.Collect(maps.Keys(m.Touched))) {
		if w := r.end.Workloads.Get(id); w != nil && w.IsWorseThan(c.before.Workloads.Get(id)) && !r.stalls(id) {
			r.worse = append(r.worse, id)
		}
	}
	r.lost = slices.DeleteFunc(slices.Clone(m.Lost), func(p *store.Pod) bool { return !c.before.Pods.Holds(p) })
	return r
}

func has(sorted []workload.ID, id workload.ID) bool {
	_, found := slices.BinarySearchFunc(sorted, id, workload.ID.Compare)
	return found
}

func (r *run) stalls(id workload.ID) bool { return has(r.stalled, id) }

// severity is how badly a change ends.
type severity int

const (
	harmless severity = iota
	harmsOthers
	stalls
)

func (r *run) severity() severity {
	switch {
	case len(r.stalled) > 0 || r.record.Drained.Stalls():
		return stalls
	case len(r.worse)+len(r.lost) > 0:
		return harmsOthers
	}
	return harmless
}

// chance says that the ending is left to chance, if a test fails in some orders and not in all.
func (r *run) chance(fails func(*run) bool) []reason.Reason {
	for _, other := range r.others {
		failing, passing := r, other
		if fails(r) == fails(other) {
			continue
		}
		if fails(other) {
			failing, passing = other, r
		}
		subject := "which way chance goes: it may stall, if " + failing.when
		if failing.when == "" {
			subject = "which way chance goes: it may stall, unless " + passing.when
		}
		return []reason.Reason{{Code: reason.NotChecked, Subject: subject}}
	}
	return nil
}

// refOf names a workload. One that is known only by its pods goes by the name that they give it.
func refOf(w *store.Workload) Ref {
	if w.IsImplied() {
		return Ref{w.Controller.Kind, w.Namespace, w.Controller.Name}
	}
	return Ref{w.Kind, w.Namespace, w.Name}
}

// fixes returns those for a stall, of which it knows the stores.
func (r *run) fixes(ctx context.Context, stall trial.Stall) (fixes []Fix) {
	r.advised++
	if r.advised > MaxAdvised {
		return nil
	}
	stall.Start, stall.End, stall.Gone = r.start, r.end, r.gone
	for _, f := range trial.Fixes(ctx, stall) {
		fixes = append(fixes, Fix(f))
	}
	return fixes
}
