package plane

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Cluster is what a scheduler sees.
type Cluster struct {
	Namespaces []*corev1.Namespace
	Nodes      []*corev1.Node
	Pods       []*corev1.Pod
}

// Store creates the objects, and returns them as stored. When the test ends it deletes all nodes,
// and all pods of these namespaces.
func (p *Plane) Store(t *testing.T, namespaces []string, nodes []*corev1.Node, pods []*corev1.Pod) Cluster {
	t.Helper()
	var stored Cluster
	for _, name := range namespaces {
		namespace, err := p.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			namespace, err = p.CoreV1().Namespaces().Get(t.Context(), name, metav1.GetOptions{})
		}
		require.NoError(t, err)
		stored.Namespaces = append(stored.Namespaces, namespace)
	}
	t.Cleanup(func() {
		// The test's own context has ended by now.
		ctx := context.Background()
		for _, name := range namespaces {
			require.NoError(t, p.CoreV1().Pods(name).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
		}
		require.NoError(t, p.CoreV1().Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	for _, node := range nodes {
		node, err := p.CoreV1().Nodes().Create(t.Context(), node.DeepCopy(), metav1.CreateOptions{})
		require.NoError(t, err)
		stored.Nodes = append(stored.Nodes, node)
	}
	for _, pod := range pods {
		stored.Pods = append(stored.Pods, p.storePod(t, pod))
	}
	return stored
}

func (p *Plane) storePod(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	client := p.CoreV1().Pods(pod.Namespace)
	stored, err := client.Create(t.Context(), pod.DeepCopy(), metav1.CreateOptions{})
	require.NoError(t, err)
	if pod.Status.StartTime != nil {
		stored.Status.Phase, stored.Status.StartTime = corev1.PodRunning, pod.Status.StartTime
		stored, err = client.UpdateStatus(t.Context(), stored, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	return stored
}

// AwaitBinding runs a scheduler until it has bound the pending pods, each to the node that is planned
// for its name. The plan only picks among the nodes that pass the scheduler's own filters.
func (p *Plane) AwaitBinding(t *testing.T, planned map[string]string) {
	t.Helper()
	p.runScheduler(t, true, func(pod *corev1.Pod, feasible []string) []string {
		return slices.DeleteFunc(feasible, func(node string) bool { return node != planned[pod.Name] })
	})
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		pods, err := p.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		bound := 0
		for _, pod := range pods.Items {
			if node, ok := planned[pod.Name]; ok {
				require.Equal(c, node, pod.Spec.NodeName, "%s: %v", pod.Name, pod.Status.Conditions)
				bound++
			}
		}
		require.Len(c, planned, bound)
	}, Patience, 200*time.Millisecond)
}
