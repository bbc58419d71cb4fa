package simulate

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/trial"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Apply takes the objects as kubectl apply does, and runs each rollout to its end. An object that belongs to
// a Helm release is taken as helm upgrade does.
//
// A manifest is merged into the object of its name: what it does not set stays, unless an earlier
// apply set it. One that the API server refuses stalls with that refusal. The errors are those of [New], of
// the limits, and of the context.
func (w *World) Apply(ctx context.Context, objects ...runtime.Object) (Outcome, error) {
	w = w.orEmpty()
	manifests, err := copyAll(objects)
	if err != nil {
		return Outcome{}, err
	}
	c := change{do: (*controller.Manager).Run, done: (*store.Workload).IsRolledOut, server: dryrun.New(w.dryRun)}
	c.before, err = w.settle(ctx, c.server)
	if err != nil {
		return Outcome{}, err
	}
	c.start = c.before.Fork()
	applied, err := c.start.Apply(ctx, c.server, manifests...)
	if err != nil {
		return Outcome{}, err
	}
	c.workloads = applied.Workloads
	r, err := c.explore(ctx)
	if err != nil {
		return Outcome{}, err
	}
	o := w.outcome(ctx, r, judgeObjects(applied))
	o.Stalls, o.Warnings = append(o.Stalls, r.refused(ctx, applied)...), c.start.Warnings
	return o, ctx.Err()
}

func copyAll(objects []runtime.Object) ([]object.Object, error) {
	items, err := manifest.Read(objects)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(items, func(a, b manifest.Item) int { return manifest.CompareKeys(a.Key, b.Key) })
	own := make([]object.Object, len(items))
	for i, it := range items {
		if own[i], err = it.Copy(); err != nil {
			return nil, err
		}
	}
	return own, nil
}

// refused returns a stall for each manifest that is no workload, and that the server does not take.
func (r *run) refused(ctx context.Context, applied store.Applied) (stalls []Stall) {
	for i, rejection := range applied.Rejected {
		key := manifest.KeyOf(rejection.Manifest)
		stalls = append(stalls, Stall{
			Ref: Ref{key.Kind, key.Namespace, key.Name}, Message: rejection.Err.Error(), Reasons: reason.Of(rejection.Err),
			Fixes: r.fixes(ctx, trial.Stall{ID: workload.ID{Key: key}, Rejection: &applied.Rejected[i]}),
		})
	}
	return stalls
}

// outcome reads a run. own is what else is known of whether the change gets to its end.
func (w *World) outcome(ctx context.Context, r *run, own judgement) Outcome {
	o := Outcome{Workloads: r.statuses(), Bill: r.bill(r.unplacedBefore), Losses: r.preemptions(), After: w.after(r.end)}
	for _, id := range r.stalled {
		o.Stalls = append(o.Stalls, r.stall(ctx, id))
	}
	for _, pods := range r.blocked() {
		stall, _ := r.blockage(pods[0])
		stall.Fixes = r.fixes(ctx, trial.Stall{ID: pods[0].Owner, Blocked: pods})
		o.Stalls = append(o.Stalls, stall)
	}
	for _, id := range r.worse {
		if ref := refOf(r.end.Workloads.Get(id)); !slices.ContainsFunc(o.Stalls, func(s Stall) bool { return s.Ref == ref }) {
			o.Displaced = append(o.Displaced, r.stall(ctx, id))
		}
	}
	own.include(r.judgeOwn())
	o.Completes, o.NotChecked = own.close(r.end.Release)
	others := r.judgeOthers()
	o.Bill.NotChecked = distinct.Append(o.Bill.NotChecked, others.notChecked...)
	own.include(others)
	o.Result, _ = own.close(r.end.Release)
	return o
}

// unplacedBefore returns how many of a workload's replicas had no place without the change, unless it was applied.
func (r *run) unplacedBefore(id workload.ID) int {
	if w := r.before.Workloads.Get(id); w != nil && (r.gone != nil || !has(r.workloads, id)) {
		return w.Unplaced()
	}
	return 0
}

func (r *run) statuses() []Status {
	statuses := []Status{}
	var last workload.ID
	for _, id := range r.workloads {
		w := r.end.Workloads.Get(id)
		// The parts of one object add up.
		if ref := refOf(w); id.Key != last.Key {
			statuses = append(statuses, Status{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name})
		}
		s := &statuses[len(statuses)-1]
		s.Desired += w.Desired
		s.Running += w.Running + w.Attaching
		s.Updated += w.Updated
		last = id
	}
	return statuses
}
