package controller

import (
	"cmp"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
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
	node, result := m.selectHost(p)
	m.doubt(p.Owner, result.NotChecked())
	if node == "" && result.Tried() {
		node = m.preempt(p)
	}
	if node != "" {
		m.bind(p, node)
	}
	return node != ""
}

// podsPerRanking is how many pods a workload has for each that may reuse one ranking of the nodes.
const podsPerRanking = 128

// selectHost returns the best node. Scoring reads all of a workload's pods, so for a large one it would
// cost their square. Its pods then go down one ranking in turn, as with the scheduler's batching.
func (m *Manager) selectHost(p *store.Pod) (node string, result fit.Result) {
	pod, id, reuses := p.Object(), revisionID{p.Owner, p.Revision}, m.Set(p.Owner).Len()/podsPerRanking
	if reuses < 2 || !MayBuyFor(p) {
		return m.Cluster.Best(pod)
	}
	if len(m.rankings[id]) == 0 {
		scores, _ := m.Cluster.Rank(pod) // Best reports the error.
		for i := 0; i < reuses && len(scores) > 0; i++ {
			m.rankings[id] = append(m.rankings[id], scores[i%len(scores)].Node)
		}
	}
	if next := m.rankings[id]; len(next) > 0 {
		if result = m.Cluster.CheckOn(pod, next[0]); result.Has(next[0]) {
			m.rankings[id] = next[1:]
			return next[0], result
		}
	}
	delete(m.rankings, id)
	return m.Cluster.Best(pod)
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
	// The scheduler does not check this, and the pod then never starts.
	if claim := m.AttachedElsewhere(p, node); claim != "" {
		m.doubt(p.Owner, []reason.Reason{{
			Code: reason.NotChecked, Field: "spec.volumes", Object: "PersistentVolumeClaim/" + p.Namespace + "/" + claim,
			Subject: "whether the ReadWriteOnce claim " + claim + " attaches to a second node while another pod uses it, which a disk does not",
		}})
	}
	m.change(p.Owner, p, func() *store.Pod {
		m.Placed[p.NamespacedName] = m.Bind(p, node)
		m.changes++
		return m.Placed[p.NamespacedName]
	})
}
