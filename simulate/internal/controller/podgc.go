package controller

import "github.com/kubematch/kubematch/simulate/internal/store"

// collect removes the pods that are being deleted, or whose node is gone.
func (m *Manager) collect(leaving []*store.Pod) {
	for _, p := range leaving {
		if m.Holds(p) {
			m.delete(m.Pod(p.NamespacedName))
		}
	}
}
