package controller

import (
	"cmp"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// compareInQueue goes by priority and then by age, but a daemon is on a new node before its peers.
func compareInQueue(a, b *store.Pod) int {
	return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(b.Pin, a.Pin), cmp.Compare(a.Serial, b.Serial))
}

// waits reports whether a queued pod is still there, and has no node.
func (m *Manager) waits(p *store.Pod) bool { return m.Holds(p) && m.Pod(p.NamespacedName).Node == "" }

// schedule tries each pod whose turn has come.
func (m *Manager) schedule() {
	for _, p := range m.queue.next(m.changes) {
		if m.halt() != nil || !m.waits(p) {
			continue
		}
		if p = m.Pod(p.NamespacedName); m.queue.hasFailed(p, m.changes) || !m.scheduleOne(p) {
			m.queue.park(p, m.changes)
		}
	}
}

func (m *Manager) scheduleOne(p *store.Pod) (bound bool) {
	m.Touched[p.Owner] = true
	node, result := m.Cluster.Best(p.Object())
	m.doubt(p.Owner, result.NotChecked())
	if node == "" && result.Tried() {
		node = m.preempt(p)
	}
	if node != "" {
		m.bind(p, node)
	}
	return node != ""
}

// Preempt returns what the scheduler would do for a pod that fits nowhere, with the budgets as they are.
func Preempt(s *store.Store, p *store.Pod) (found fit.Preemption, ok bool) {
	if !s.MayPreempt(p) {
		return found, false
	}
	return s.Cluster.Preempt(p.Object(), s.Budgets()...)
}

// preempt makes room for a pod, and returns the node.
func (m *Manager) preempt(p *store.Pod) (node string) {
	found, ok := Preempt(m.Store, p)
	if !ok {
		return ""
	}
	if _, noted := m.Preempted[p.Owner]; !noted {
		m.Preempted[p.Owner] = found
	}
	for _, victim := range found.Victims {
		m.delete(m.Pod(victim))
	}
	return found.Node
}

func (m *Manager) bind(p *store.Pod, node string) {
	m.queue.succeeded(p)
	m.change(p.Owner, p, func() *store.Pod {
		m.Placed[p.NamespacedName] = m.Bind(p, node)
		m.changes++
		return m.Placed[p.NamespacedName]
	})
}
