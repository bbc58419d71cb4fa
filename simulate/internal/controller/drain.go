package controller

import (
	"context"
	"slices"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Drained is how a drain ends.
type Drained struct {
	Evicted, Blocked []*store.Pod
	// NotChecked lists what the evictions hang on. That a pod is placed again matters only if a budget
	// waits for it.
	NotChecked []reason.Reason
}

// ToEvict returns the pods of a node that a drain evicts: all but those of DaemonSets, and mirror pods.
func ToEvict(s *store.Store, node string) []*store.Pod {
	return slices.DeleteFunc(s.PodsOn(node), func(p *store.Pod) bool { return p.Owner.GroupKind == workload.DaemonSet || p.IsMirror() })
}

// Drain does what kubectl drain does: it cordons the nodes, which must exist, and asks again and again
// to evict each of their pods.
func (m *Manager) Drain(ctx context.Context, nodes []string) (Drained, error) {
	var pods []*store.Pod
	for _, node := range nodes {
		if err := m.Cordon(node); err != nil {
			return Drained{}, err
		}
		pods = append(pods, ToEvict(m.Store, node)...)
	}
	return m.Evict(ctx, pods)
}

// Evict asks to evict the pods, with the controllers running in between, until no more go.
func (m *Manager) Evict(ctx context.Context, pods []*store.Pod) (d Drained, err error) {
	lines := m.lineUp(pods)
	// Lines that move are asked at each turn, and the others only when none does.
	for asked, all, waited := lines, true, false; ; waited = true {
		moved := slices.DeleteFunc(slices.Clone(asked), func(l *line) bool { return !l.advance(m, &d, waited) })
		if len(moved) == 0 && all {
			break
		}
		if err := m.Run(ctx); err != nil {
			return d, err
		}
		if asked, all = moved, len(moved) == 0; all {
			asked = lines
		}
	}
	for _, l := range lines {
		d.Blocked = append(d.Blocked, l.pods...)
	}
	d.Blocked = slices.DeleteFunc(d.Blocked, func(p *store.Pod) bool { return !m.Holds(p) })
	return d, ctx.Err()
}

// lineUp puts the ready pods of each budget in one line, so that a turn costs the pods that go.
func (m *Manager) lineUp(pods []*store.Pod) (lines []*line) {
	byBudget := map[api.Key]*line{}
	for _, p := range pods {
		budgets := m.CheckEviction(p).Budgets
		if len(budgets) != 1 || !p.Ready {
			lines = append(lines, &line{pods: []*store.Pod{p}})
			continue
		}
		if byBudget[budgets[0]] == nil {
			byBudget[budgets[0]] = &line{}
			lines = append(lines, byBudget[budgets[0]])
		}
		byBudget[budgets[0]].pods = append(byBudget[budgets[0]].pods, p)
	}
	return lines
}

// line is pods that the server lets go in turn.
type line struct {
	pods []*store.Pod
	// owners are the workloads of those that went, whose new pods may have let the next ones go.
	owners []workload.ID
}

// advance evicts until the server refuses, and reports whether any pod went.
func (l *line) advance(m *Manager, d *Drained, waited bool) (moved bool) {
	earlier := l.owners
	for ; len(l.pods) > 0; l.pods = l.pods[1:] {
		p := l.pods[0]
		if !m.Holds(p) {
			continue
		}
		e := m.CheckEviction(p)
		if e.Charged && e.Status.Guessed {
			d.NotChecked = store.AppendNew(d.NotChecked, reason.Reason{
				Code: reason.NotChecked, Object: e.Budgets[0].String(), Subject: "whether the owners of the budget's pods have a scale",
			})
		}
		if !e.Allowed() {
			break
		}
		if waited && !moved {
			for _, id := range earlier {
				d.NotChecked = store.AppendNew(d.NotChecked, m.Set(id).NotChecked...)
			}
		}
		if p.Owner != (workload.ID{}) && !slices.Contains(l.owners, p.Owner) {
			l.owners = append(l.owners, p.Owner)
		}
		m.delete(p)
		d.Evicted, moved = append(d.Evicted, p), true
	}
	return moved
}

// FirstEvictions tells what can be known of a node's drain without running it: the pods that the
// server refuses even before any has gone, and whether some other would have to wait its turn.
func FirstEvictions(s *store.Store, node string) (blocked []*store.Pod, waits bool) {
	charged := map[api.Key]int{}
	for _, p := range ToEvict(s, node) {
		switch e := s.CheckEviction(p); {
		case !e.Allowed():
			blocked = append(blocked, p)
		case e.Charged:
			charged[e.Budgets[0]]++
			waits = waits || charged[e.Budgets[0]] > e.Status.Allowed || e.Status.Guessed
		}
	}
	return blocked, waits
}
