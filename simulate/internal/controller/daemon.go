package controller

import (
	"cmp"
	"slices"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// daemonSet keeps one pod on each node that a DaemonSet is for.
type daemonSet struct {
	m        *Manager
	id       workload.ID
	rules    *affinity.DaemonRules
	strategy workload.Strategy
	revision string
	surges   bool

	// pods holds those of each node. A set that was complete reads a node only once it changes.
	pods map[string][]*store.Pod
	lazy bool
	// Of the nodes, changed must be looked at again, wanting need a pod, and outdated had an old one.
	changed, wanting, outdated []string
	// busy holds the nodes that use up maxUnavailable, or maxSurge.
	busy map[string]bool
}

func newDaemonSet(m *Manager, w *store.Workload) *daemonSet {
	d := &daemonSet{
		m: m, id: w.ID, rules: w.Daemon, strategy: w.Strategy, revision: w.Current,
		surges: w.Strategy.Type == workload.RollingUpdate && workload.Scaled(w.Strategy.MaxSurge, 100, true) > 0,
		pods:   map[string][]*store.Pod{}, busy: map[string]bool{},
		lazy: w.IsComplete() && !w.Applied,
	}
	if d.lazy {
		return d
	}
	for _, p := range w.Pods() {
		d.pods[p.Pin], d.changed = append(d.pods[p.Pin], p), append(d.changed, p.Pin)
		if p.Revision != w.Current {
			d.outdated = append(d.outdated, p.Pin)
		}
	}
	for name := range m.Nodes.All() {
		d.changed = append(d.changed, name)
	}
	slices.Sort(d.outdated)
	return d
}

func (d *daemonSet) podsOn(node string) []*store.Pod {
	if _, read := d.pods[node]; d.lazy && !read {
		d.pods[node] = slices.DeleteFunc(d.m.PodsOn(node), func(p *store.Pod) bool { return p.Owner != d.id || p.Terminating })
	}
	return d.pods[node]
}

func (d *daemonSet) observe(before, after *store.Pod) {
	p := cmp.Or(before, after)
	pods := slices.DeleteFunc(slices.Clone(d.podsOn(p.Pin)), func(other *store.Pod) bool { return other.Serial == p.Serial })
	if after != nil {
		pods = append(pods, after)
	}
	d.pods[p.Pin], d.changed = pods, append(d.changed, p.Pin)
}

func (d *daemonSet) sync() (refusal *store.Refusal) {
	d.manageChanged()
	for len(d.wanting) > 0 && refusal == nil {
		if node := d.wanting[0]; d.rules.ShouldRun(d.m.Nodes.Get(node)) && d.pod(node, true) == nil && !d.isTerminatingOn(node) {
			refusal = d.m.createReplica(d.id, d.revision, node)
		}
		if refusal == nil {
			d.wanting = d.wanting[1:]
		}
	}
	d.manageChanged()
	return cmp.Or(refusal, d.rollingUpdate())
}

// isTerminatingOn reports whether a node's deleted pod is still there, which the next one waits for.
func (d *daemonSet) isTerminatingOn(node string) bool {
	return d.m.Workloads.Get(d.id).HasTerminating() && slices.ContainsFunc(d.m.PodsOn(node), func(p *store.Pod) bool { return p.Owner == d.id && p.Terminating })
}

// pod returns a node's oldest pod of the current template, or of the older ones.
func (d *daemonSet) pod(node string, current bool) (oldest *store.Pod) {
	for _, p := range d.podsOn(node) {
		if (p.Revision == d.revision) == current && (oldest == nil || p.Serial < oldest.Serial) {
			oldest = p
		}
	}
	return oldest
}

func (d *daemonSet) manageChanged() {
	for len(d.changed) > 0 {
		nodes := slices.Compact(slices.Sorted(slices.Values(d.changed)))
		d.changed = nil
		for _, node := range nodes {
			d.manage(node)
		}
	}
}

// manage deletes the pods that a node should not have, and notes what it needs.
func (d *daemonSet) manage(name string) {
	node, updated, old := d.m.Nodes.Get(name), d.pod(name, true), d.pod(name, false)
	shouldRun := d.rules.ShouldRun(node)
	for _, p := range d.podsOn(name) {
		switch {
		case d.isSurplus(p, updated, old):
			d.m.delete(p)
		case p.Misscheduled == shouldRun:
			d.m.change(d.id, p, func() *store.Pod { return d.m.SetMisscheduled(p, !shouldRun) })
		}
	}
	if shouldRun && updated == nil && (old == nil || d.surges && !old.Ready) {
		d.wanting = append(d.wanting, name)
	}
	kept := cmp.Or(updated, old)
	if d.surges && updated != nil && old != nil || !d.surges && shouldRun && (kept == nil || !kept.Ready) {
		d.busy[name] = true
	} else {
		delete(d.busy, name)
	}
}

func (d *daemonSet) isSurplus(p, updated, old *store.Pod) bool {
	switch node := d.m.Nodes.Get(p.Pin); {
	case node == nil:
		// A bound pod may be on a node that was not given.
		return p.Node == ""
	case !d.rules.ShouldContinueRunning(node), p != updated && p != old:
		return true
	case p == updated:
		return old != nil && !d.surges
	case d.surges:
		return updated != nil && (updated.Ready || !old.Ready)
	}
	return d.strategy.Type == workload.RollingUpdate && !old.Ready
}

// DaemonBudget returns on how many nodes at once a DaemonSet's rolling update may surge, or else take
// the pod down.
func DaemonBudget(s workload.Strategy, desired int) (surge, unavailable int) {
	if surge = workload.Scaled(s.MaxSurge, desired, true); surge > 0 {
		return surge, 0
	}
	return 0, max(workload.Scaled(s.MaxUnavailable, desired, true), 1)
}

func (d *daemonSet) rollingUpdate() *store.Refusal {
	if d.strategy.Type != workload.RollingUpdate {
		return nil
	}
	surge, unavailable := DaemonBudget(d.strategy, d.m.Workloads.Get(d.id).Desired)
	for budget := surge + unavailable - len(d.busy); budget > 0 && len(d.outdated) > 0; d.outdated = d.outdated[1:] {
		node := d.outdated[0]
		old := d.pod(node, false)
		if old == nil || old.Misscheduled || d.pod(node, true) != nil {
			continue
		}
		budget--
		if !d.surges {
			d.m.delete(old)
		} else if refusal := d.m.createReplica(d.id, d.revision, node); refusal != nil {
			return refusal
		}
	}
	return nil
}
