package controller

import "github.com/kubematch/kubematch/taint"

// followNode tells the controllers of a node that has come, changed or gone.
func (m *Manager) followNode(name string) {
	m.changes++
	if node := m.Node(name); node != nil {
		// There is no clock, so a toleration for some seconds has run out.
		for _, p := range m.PodsOn(name) {
			if _, evicted := taint.EvictAfter(p.Admitted.Spec.Tolerations, node.Spec.Taints, taint.OptionFor(m.Release)); evicted && !p.IsMirror() {
				m.delete(p)
			}
		}
	}
	for _, id := range m.DaemonSets() {
		if d, ok := m.controllerOf(id).(*daemonSet); ok {
			d.changed = append(d.changed, name)
			m.wake(id)
		}
	}
}
