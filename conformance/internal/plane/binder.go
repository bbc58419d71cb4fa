package plane

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Binder is a scheduler that binds a pod to the node planned for it, if that passes its own filters.
type Binder struct {
	plane *Plane
	// planned maps a pod's name to a node's.
	planned sync.Map
}

// StartBinder starts a scheduler for the rest of the test. Store the cluster first.
func (p *Plane) StartBinder(t *testing.T) *Binder {
	t.Helper()
	b := &Binder{plane: p}
	p.runScheduler(t, true, func(pod *corev1.Pod, feasible []string) []string {
		planned, _ := b.planned.Load(pod.Name)
		return slices.DeleteFunc(feasible, func(node string) bool { return node != planned })
	})
	return b
}

// Bind creates a pod, and requires the scheduler to bind it to the node.
func (b *Binder) Bind(t *testing.T, pod *corev1.Pod, node string) {
	t.Helper()
	b.planned.Store(pod.Name, node)
	condition := b.plane.awaitAttempt(t, b.plane.storePod(t, pod))
	bound, err := b.plane.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, node, bound.Spec.NodeName, "%s: %s", pod.Name, condition.Message)
}
