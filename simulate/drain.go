package simulate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Drain cordons the nodes and evicts their pods, as an upgrade does: all but those of DaemonSets and
// mirror pods, each as soon as its disruption budget allows. That includes the pods for which kubectl
// drain wants --force or --delete-emptydir-data, and [Outcome.Losses] names those.
//
// The drain completes even if an evicted pod finds no other place: see [Bill.Unplaced] for that. A
// node that does not exist is an error.
func (w *World) Drain(ctx context.Context, nodes ...string) (Outcome, error) {
	r, owners, err := w.takeOut(ctx, nodes)
	if err != nil {
		return Outcome{}, err
	}
	drained, err := r.Drain(ctx, r.gone)
	if err != nil {
		return Outcome{}, err
	}
	o := r.outcome(owners, r.start, nil)
	o.Losses, o.NotChecked = losses(drained.Evicted), append(o.NotChecked, drained.NotChecked...)
	stalled := false
	for _, blocked := range byWorkload(drained.Blocked) {
		stall, doubts := r.blockage(blocked[0])
		stall.Fixes = r.fixes(ctx, blocked[0].Owner, blocked)
		o.Stalls, o.NotChecked, stalled = append(o.Stalls, stall), append(o.NotChecked, doubts...), stalled || len(doubts) == 0
	}
	o.decide(stalled)
	return o, ctx.Err()
}

// Lose takes the nodes away with their pods, as the failure of a zone does. No budget is asked. A node
// that does not exist is an error.
func (w *World) Lose(ctx context.Context, nodes ...string) (Outcome, error) {
	r, owners, err := w.takeOut(ctx, nodes)
	if err != nil {
		return Outcome{}, err
	}
	var lost []*store.Pod
	for _, node := range r.gone {
		lost = append(lost, controller.ToEvict(r.Store, node)...)
	}
	r.RemoveNodes(r.gone)
	if err := r.Run(ctx); err != nil {
		return Outcome{}, err
	}
	o := r.outcome(owners, r.start, nil)
	o.Losses = losses(lost)
	r.judge(ctx, &o, owners, func(set *store.Set) bool {
		return set.GroupKind == workload.Pod || set.Bound >= min(set.Desired, r.start.Set(set.ID).Bound)
	})
	return o, ctx.Err()
}

// takeOut starts a change to some nodes, and returns the workloads that have pods on them.
func (w *World) takeOut(ctx context.Context, nodes []string) (r *run, owners []workload.ID, err error) {
	settled, err := w.settle(ctx)
	if err != nil {
		return nil, nil, err
	}
	r = newRun(settled)
	r.gone = slices.Compact(slices.Sorted(slices.Values(nodes)))
	for _, node := range r.gone {
		if settled.Node(node) == nil {
			return nil, nil, fmt.Errorf("no node is named %q", node)
		}
		for _, p := range settled.PodsOn(node) {
			if p.Owner != (workload.ID{}) {
				owners = append(owners, p.Owner)
			}
		}
	}
	return r, owners, nil
}

func losses(gone []*store.Pod) (reasons []reason.Reason) {
	for _, p := range gone {
		if _, owned := workload.ControllerOf(p.Admitted); !owned {
			reasons = append(reasons, reason.Reason{Code: reason.PodNotRecreated, Object: p.Ref(), Found: p.Node})
		}
		for _, volume := range workload.EmptyDirs(p.Admitted) {
			reasons = append(reasons, reason.Reason{Code: reason.LocalDataLost, Object: p.Ref(), Subject: volume, Found: p.Node})
		}
	}
	return reasons
}

// byWorkload groups pods, with each bare one alone, in the order of their workloads.
func byWorkload(pods []*store.Pod) (groups [][]*store.Pod) {
	byID := map[workload.ID][]*store.Pod{}
	for _, p := range pods {
		id := p.Owner
		if id == (workload.ID{}) {
			id.Key = api.Key{GroupKind: workload.Pod, Namespace: p.Namespace, Name: p.Name}
		}
		byID[id] = append(byID[id], p)
	}
	for _, id := range sorted(slices.Collect(maps.Keys(byID))) {
		groups = append(groups, byID[id])
	}
	return groups
}

// blockage says why a pod cannot be evicted: its budget, and why the pods that it waits for are not ready.
func (r *run) blockage(p *store.Pod) (stall Stall, doubts []reason.Reason) {
	stall = Stall{Ref: Ref{workload.Pod.Kind, p.Namespace, p.Name}, Pod: p.Name}
	e := r.CheckEviction(p)
	stall.Message, stall.Holds = r.Explain(p, e)
	if set := r.Set(p.Owner); set != nil {
		stall.Ref = refOf(set)
		if e.Charged && e.Status.Healthy < e.Status.Expected {
			c := r.cause(p.Owner)
			stall.Reasons, doubts = c.reasons, c.doubts
		}
	}
	return stall, doubts
}

// Undrainable returns, sorted by name, the nodes of which a drain of that node alone is not sure to
// complete, with the budgets in the way and why they allow no eviction. A node whose drain hangs on
// something that was not checked has [reason.NotChecked] among its reasons.
func (w *World) Undrainable(ctx context.Context) (nodes []fit.NodeReasons, err error) {
	settled, err := w.settle(ctx)
	if err != nil {
		return nil, err
	}
	// Until a pod moves, all nodes have the same causes.
	unmoved := &run{Manager: controller.NewFocused(settled), causes: map[workload.ID]cause{}}
	for _, node := range settled.Cluster.Nodes() {
		r, drained := unmoved, controller.Drained{}
		blocked, waits := controller.FirstEvictions(settled, node)
		if drained.Blocked = blocked; len(blocked) == 0 && waits {
			r = &run{Manager: controller.NewFocused(settled.Fork()), causes: map[workload.ID]cause{}}
			if drained, err = r.Drain(ctx, []string{node}); err != nil {
				return nil, err
			}
		}
		reasons := drained.NotChecked
		for _, pods := range byWorkload(drained.Blocked) {
			stall, doubts := r.blockage(pods[0])
			reasons = slices.Concat(reasons, stall.Holds, stall.Reasons, doubts)
		}
		if len(reasons) > 0 {
			nodes = append(nodes, fit.NodeReasons{Node: node, Reasons: store.AppendNew(nil, reasons...)})
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}
