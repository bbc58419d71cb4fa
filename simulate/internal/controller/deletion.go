package controller

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
	"github.com/kubematch/kubematch/taint"
)

// delete asks the pod's kubelet to stop it. If that does not answer, the pod stays terminating.
func (m *Manager) delete(p *store.Pod) {
	unreachable := m.Nodes.IsUnreachable(p.Node)
	if !unreachable && (p.Node == "" || !m.Order.linger) {
		m.remove(p)
		return
	}
	m.change(p.Owner, p, func() *store.Pod {
		leaving := m.Terminate(p)
		if !unreachable {
			m.lingering = append(m.lingering, leaving)
		}
		m.noteGone(p)
		return nil
	})
}

// remove takes a pod away at once.
func (m *Manager) remove(p *store.Pod) {
	if !p.Terminating {
		m.change(p.Owner, p, func() *store.Pod {
			m.Delete(p)
			m.noteGone(p)
			return nil
		})
		return
	}
	m.Delete(p)
	m.changes++
	if !p.Owner.IsZero() {
		m.wakeOn(p.Owner, p.Node)
	}
}

func (m *Manager) noteGone(p *store.Pod) {
	delete(m.Placed, p.NamespacedName)
	m.changes++
	m.chance.hadChoice = m.chance.hadChoice || p.Node != ""
}

// displace is delete for a pod that its own controller wants to keep.
func (m *Manager) displace(p *store.Pod) {
	m.noteDisplaced(p)
	m.delete(p)
}

func (m *Manager) noteDisplaced(p *store.Pod) {
	if !p.Owner.IsZero() {
		m.Displaced[p.Owner] = true
	}
	if p.IsBare() && !p.IsMirror() {
		m.Lost = append(m.Lost, p)
	}
}

// collect does the work of the kubelets and of the pod garbage collector: it removes the pods that are
// being deleted, or whose node is gone.
func (m *Manager) collect(leaving []*store.Pod) {
	for _, listed := range leaving {
		p := m.Pods.Now(listed)
		if p == nil || m.Nodes.IsUnreachable(p.Node) {
			continue
		}
		if !p.Terminating {
			m.noteDisplaced(p)
		}
		m.remove(p)
	}
}

// attach starts the pods that waited for a volume which another node has let go.
func (m *Manager) attach(waiting []types.NamespacedName) {
	for _, name := range waiting {
		if p := m.Pods.Get(name); p != nil && !p.Terminating && p.Fault != nil && p.Fault.Code == reason.MultiAttach {
			m.changes++
			m.change(p.Owner, p, func() *store.Pod { return m.Start(p) })
		}
	}
}

// followNode does the taint eviction controller's work for a node that has come, changed or gone, and tells
// the DaemonSets.
func (m *Manager) followNode(name string) {
	m.changes++
	if node := m.Nodes.Get(name); node != nil {
		for _, p := range m.PodsOn(name) {
			// There is no clock, so a toleration for some seconds has run out.
			_, evicted := taint.EvictAfter(p.Admitted.Spec.Tolerations, node.Spec.Taints, taint.OptionFor(m.Release))
			switch {
			case p.Terminating:
				m.Work.Leaving = append(m.Work.Leaving, p)
			case evicted && !p.IsMirror():
				m.displace(p)
			}
		}
	}
	for _, id := range m.Workloads.DaemonSets() {
		m.wakeOn(id, name)
	}
}

// wakeOn wakes a controller for a change on a node, at which a DaemonSet looks again.
func (m *Manager) wakeOn(id workload.ID, node string) {
	if d, ok := m.controllerOf(id).(*daemonSet); ok {
		d.changed = append(d.changed, node)
	}
	m.wake(id)
}
