package controller

import (
	"cmp"
	"slices"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Drained is what became of the pods of the nodes that were drained or lost.
type Drained struct {
	// Evicted holds the pods that went, and Blocked those that a budget keeps. Terminating holds those that
	// went, and that no kubelet removes.
	Evicted, Blocked, Terminating []*store.Pod
	// StalledAt is the node at which an upgrade stopped.
	StalledAt string
	// NotChecked lists what the evictions depend on. That a pod is placed again matters only if a budget
	// waits for it.
	NotChecked []reason.Reason
}

// Stalls reports whether some pod is still on its node.
func (d *Drained) Stalls() bool { return len(d.Blocked)+len(d.Terminating) > 0 }

// ToEvict returns the pods of a node that a drain evicts: all but those of DaemonSets, and mirror pods.
func ToEvict(s *store.Store, node string) []*store.Pod {
	return slices.DeleteFunc(s.PodsOn(node), func(p *store.Pod) bool { return p.Pin != "" || p.IsMirror() })
}

// Drain does what kubectl drain --force does: it cordons the nodes, which must exist, asks again and again
// to evict each of their pods, and waits for those to go.
func (m *Manager) Drain(nodes ...string) error {
	var pods []*store.Pod
	for _, node := range nodes {
		if err := m.Cordon(node); err != nil {
			return err
		}
		m.DeleteEnded(node)
		pods = append(pods, ToEvict(m.Store, node)...)
	}
	m.Drained.NotChecked = distinct.Append(m.Drained.NotChecked, m.NotListed("", kinds.Pod)...)
	return m.Evict(pods)
}

// Evict asks to evict the pods, with the controllers running in between, until no more go.
func (m *Manager) Evict(pods []*store.Pod) error {
	if m.Order.reverse {
		pods = slices.Clone(pods)
		slices.Reverse(pods)
	}
	lines := m.lineUp(pods)
	// Lines that move are asked at each turn, and the others only when none does.
	for asked, all, waited := lines, true, false; ; waited = true {
		moved := slices.DeleteFunc(slices.Clone(asked), func(l *line) bool { return !l.advance(m, waited) })
		if len(moved) == 0 && all {
			break
		}
		if err := m.Run(); err != nil {
			return err
		}
		asked, all = moved, len(moved) == 0
		if all {
			asked = lines
		}
	}
	for _, listed := range pods {
		switch p := m.Pods.Now(listed); {
		case p == nil:
		case p.Terminating:
			m.Drained.Terminating = append(m.Drained.Terminating, p)
		default:
			m.Drained.Blocked = append(m.Drained.Blocked, p)
		}
	}
	return m.ctx.Err()
}

// lineUp puts the ready pods of each budget in one line, so that a turn costs the pods that go.
func (m *Manager) lineUp(pods []*store.Pod) (lines []*line) {
	byBudget := map[object.Key]*line{}
	for _, p := range pods {
		budgets := m.Budgets.CheckEviction(p).Budgets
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
func (l *line) advance(m *Manager, waited bool) (moved bool) {
	d, earlier := &m.Drained, l.owners
	for ; len(l.pods) > 0; l.pods = l.pods[1:] {
		if !m.Pods.Holds(l.pods[0]) {
			continue
		}
		p := m.Pods.Get(l.pods[0].NamespacedName)
		e := m.Budgets.CheckEviction(p)
		d.NotChecked = distinct.Append(d.NotChecked, evictionDoubts(m.Store, p, e)...)
		if !e.Allowed() {
			break
		}
		if waited && !moved {
			for _, id := range earlier {
				d.NotChecked = distinct.Append(d.NotChecked, m.Workloads.Get(id).PodsNotChecked...)
			}
		}
		if !p.Owner.IsZero() && !slices.Contains(l.owners, p.Owner) {
			l.owners = append(l.owners, p.Owner)
		}
		m.displace(p)
		d.Evicted, moved = append(d.Evicted, p), true
	}
	return moved
}

func evictionDoubts(s *store.Store, p *store.Pod, e store.Eviction) []reason.Reason {
	doubts := s.NotListed(p.Namespace, kinds.PodDisruptionBudget)
	if e.Charged && e.Status.Guessed {
		doubts = append(doubts, reason.Reason{Code: reason.NotChecked, Object: e.Budgets[0].String(), Subject: "whether the owners of the budget's pods have a scale"})
	}
	return doubts
}

// DrainAtOnce tells how a node's drain ends without running it, if no eviction depends on what the controllers
// do in the meantime.
func DrainAtOnce(s *store.Store, node string) (d Drained, ok bool) {
	charged := map[object.Key]int{}
	d.NotChecked = s.NotListed("", kinds.Pod)
	for _, p := range ToEvict(s, node) {
		e := s.Budgets.CheckEviction(p)
		d.NotChecked = distinct.Append(d.NotChecked, evictionDoubts(s, p, e)...)
		if e.Charged {
			charged[e.Budgets[0]]++
		}
		switch {
		case s.Nodes.IsUnreachable(node), !e.Allowed() && (s.Pods.HasEnded(node) || e.Status.Healthy < e.Status.Expected):
			return Drained{}, false
		case !e.Allowed():
			d.Blocked = append(d.Blocked, p)
		case e.Charged && charged[e.Budgets[0]] > e.Status.Allowed:
			return Drained{}, false
		default:
			d.Evicted = append(d.Evicted, p)
		}
	}
	return d, true
}

// Lose takes nodes away with their pods, and keeps the pools out of the domains that are down.
func (m *Manager) Lose(nodes []string, down []store.Domain) error {
	for _, node := range nodes {
		m.Drained.Evicted = append(m.Drained.Evicted, ToEvict(m.Store, node)...)
	}
	for _, d := range down {
		m.Pools.SetDown(d)
	}
	m.Drained.NotChecked = m.NotListed("", kinds.Pod)
	m.RemoveNodes(nodes...)
	return m.Run()
}

// Upgrade replaces the nodes one after another with empty ones like them. The replacements of the next
// surge nodes are there before each is drained.
func (m *Manager) Upgrade(nodes []string, surge int) error {
	models := m.Models(nodes...)
	if m.Order.reverse {
		slices.Reverse(models)
	}
	added := 0
	addUpTo := func(n int) error {
		for ; added < min(n, len(models)); added++ {
			if _, err := m.AddCopy(models[added], "-new"); err != nil {
				return err
			}
		}
		return m.Run()
	}
	for i, old := range models {
		if err := cmp.Or(addUpTo(i+surge), m.Drain(old.Name)); err != nil {
			return err
		}
		if m.Drained.Stalls() {
			m.Drained.StalledAt = old.Name
			return nil
		}
		// A budget on a later node may wait for any pod that has moved so far.
		if i+1 < len(models) {
			m.Drained.NotChecked = distinct.Append(m.Drained.NotChecked, m.NotChecked...)
		}
		m.RemoveNodes(old.Name)
	}
	return addUpTo(len(models))
}
