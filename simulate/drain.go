package simulate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Drain cordons the nodes and evicts their pods, as kubectl drain --ignore-daemonsets --delete-emptydir-data
// does: all but those of DaemonSets and mirror pods, each as soon as its disruption budget allows.
//
// A pod without a controller stalls the drain, as kubectl refuses it. The rest of the outcome is that of
// --force. The drain completes even if an evicted pod finds no other place, which [Outcome.Result] counts.
// A node that does not exist is an error.
func (w *World) Drain(ctx context.Context, nodes ...string) (Outcome, error) {
	w = w.orEmpty()
	c, err := w.takeOut(ctx, nodes)
	if err != nil {
		return Outcome{}, err
	}
	c.do = func(m *controller.Manager) error { return m.Drain(c.gone...) }
	r, err := c.explore(ctx)
	if err != nil {
		return Outcome{}, err
	}
	bare := r.unforced()
	o := w.outcome(ctx, r, judgement{failed: len(bare) > 0})
	o.Stalls, o.Losses = append(o.Stalls, bare...), append(o.Losses, r.losses(false)...)
	return o, ctx.Err()
}

// takeOut starts a change to some nodes, which is about the workloads that have pods on them.
func (w *World) takeOut(ctx context.Context, nodes []string) (c change, err error) {
	c.server, c.gone = dryrun.New(w.dryRun), append([]string{}, slices.Compact(slices.Sorted(slices.Values(nodes)))...)
	c.before, err = w.settle(ctx, c.server)
	if err != nil {
		return c, err
	}
	c.start = c.before
	for _, node := range c.gone {
		if c.start.Nodes.Get(node) == nil {
			return c, fmt.Errorf("no node is named %q", node)
		}
		for _, p := range c.start.PodsOn(node) {
			if !p.Owner.IsZero() {
				c.workloads = append(c.workloads, p.Owner)
			}
		}
	}
	return c, nil
}

// unforced returns a stall for each pod that kubectl evicts only with --force.
func (r *run) unforced() (stalls []Stall) {
	for _, p := range r.record.Drained.Evicted {
		if p.IsBare() {
			force := reason.Fix{Edits: []reason.Edit{}, Kind: reason.LooserRule, Assumes: "the pod is not needed"}
			stalls = append(stalls, Stall{
				Ref: Ref{kinds.Pod.Kind, p.Namespace, p.Name}, Pod: p.Name, Holds: []reason.Reason{notRecreated(p)},
				Fixes: []Fix{{Summary: "drain with --force, if " + force.Assumes, Fix: force}},
			})
		}
	}
	return stalls
}

// blocked groups the pods that have not left their nodes by workload, with each bare one alone.
func (r *run) blocked() (groups [][]*store.Pod) {
	byID := map[workload.ID][]*store.Pod{}
	for _, p := range slices.Concat(r.record.Drained.Blocked, r.record.Drained.Terminating) {
		id := cmp.Or(p.Owner, workload.ID{Key: p.Key()})
		byID[id] = append(byID[id], p)
	}
	for _, id := range workload.Sorted(slices.Collect(maps.Keys(byID))) {
		groups = append(groups, byID[id])
	}
	return groups
}

// blockage says why a pod does not leave: its node, or its budget and why the pods that this waits for are not ready.
func (r *run) blockage(p *store.Pod) (stall Stall, doubts []reason.Reason) {
	stall = Stall{Ref: Ref{kinds.Pod.Kind, p.Namespace, p.Name}, Pod: p.Name}
	w := r.end.Workloads.Get(p.Owner)
	if w != nil {
		stall.Ref = refOf(w)
	}
	if p.Terminating {
		stall.Holds = []reason.Reason{cutOff(p)}
		return stall, nil
	}
	e := r.end.Budgets.CheckEviction(p)
	stall.Message, stall.Holds = r.end.Budgets.Explain(p, e)
	if !e.Charged || e.Status.Healthy >= e.Status.Expected {
		return stall, nil
	}
	for _, id := range r.end.Budgets.Owners(e.Budgets[0]) {
		if owner := r.end.Workloads.Get(id); owner != nil && owner.Ready < owner.Desired {
			c := r.cause(id)
			stall.Reasons, doubts = append(stall.Reasons, c.reasons...), append(doubts, c.doubts...)
		}
	}
	return stall, doubts
}

// Undrainable returns, sorted by name, the nodes of which a drain of that node alone is not sure to
// complete, with what is in the way. A node whose drain depends on something that was not checked has
// [reason.NotChecked] among its reasons.
func (w *World) Undrainable(ctx context.Context) (nodes []fit.NodeReasons, err error) {
	w = w.orEmpty()
	c, err := w.takeOut(ctx, nil)
	if err != nil {
		return nil, err
	}
	// Until a pod moves, all nodes have the same causes.
	unmoved := &run{change: c, end: c.start, causes: map[workload.ID]cause{}}
	for _, node := range c.start.Cluster.Nodes() {
		drained, atOnce := controller.DrainAtOnce(c.start, node)
		r := unmoved
		r.record.Drained = drained
		if !atOnce {
			c.do = func(m *controller.Manager) error { return m.Drain(node) }
			r, err = c.explore(ctx)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if reasons := r.inTheWay(); len(reasons) > 0 {
			nodes = append(nodes, fit.NodeReasons{Node: node, Reasons: reasons})
		}
	}
	return nodes, nil
}

func (r *run) inTheWay() (reasons []reason.Reason) {
	stalls := r.unforced()
	for _, pods := range r.blocked() {
		stall, _ := r.blockage(pods[0])
		stalls = append(stalls, stall)
	}
	for _, stall := range stalls {
		reasons = slices.Concat(reasons, stall.Holds, stall.Reasons)
	}
	_, notChecked := r.judgeOwn().close(r.end.Release)
	return distinct.Append(nil, append(reasons, notChecked...)...)
}
