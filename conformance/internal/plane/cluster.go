package plane

import (
	"cmp"
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/testing/sample"
)

// storeFixtures creates the namespaces and classes that drawn objects name.
func (p *Plane) storeFixtures(t *testing.T) {
	t.Helper()
	for _, name := range sample.Namespaces() {
		if name != metav1.NamespaceDefault {
			p.storeNamespace(t, name)
		}
	}
	for _, class := range sample.PriorityClasses() {
		_, err := p.SchedulingV1().PriorityClasses().Create(t.Context(), &class, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	_, err := p.NodeV1().RuntimeClasses().Create(t.Context(), &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: sample.Sandbox}, Handler: sample.Sandbox,
		Overhead: &nodev1.Overhead{PodFixed: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("120Mi")}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

// Store creates the objects, with their status. When the test ends it deletes all nodes, and all pods
// and budgets of the namespaces that drawn objects live in.
func (p *Plane) Store(t *testing.T, scene sample.Scene) {
	t.Helper()
	t.Cleanup(func() {
		// The test's own context has ended by now.
		ctx, now, all := context.Background(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}
		for _, name := range append(sample.Namespaces(), metav1.NamespaceSystem) {
			require.NoError(t, p.CoreV1().Pods(name).DeleteCollection(ctx, now, all))
			require.NoError(t, p.PolicyV1().PodDisruptionBudgets(name).DeleteCollection(ctx, now, all))
		}
		require.NoError(t, p.CoreV1().Nodes().DeleteCollection(ctx, now, all))
	})
	for _, node := range scene.Nodes {
		_, err := p.CoreV1().Nodes().Create(t.Context(), node.DeepCopy(), metav1.CreateOptions{})
		require.NoError(t, err)
	}
	for _, pod := range scene.Pods {
		p.storePod(t, pod)
	}
	for _, budget := range scene.Budgets {
		client := p.PolicyV1().PodDisruptionBudgets(budget.Namespace)
		stored, err := client.Create(t.Context(), budget.DeepCopy(), metav1.CreateOptions{})
		require.NoError(t, err)
		stored.Status = budget.Status
		_, err = client.UpdateStatus(t.Context(), stored, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
}

func (p *Plane) storePod(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	client := p.CoreV1().Pods(pod.Namespace)
	stored, err := client.Create(t.Context(), pod.DeepCopy(), metav1.CreateOptions{})
	require.NoError(t, err)
	if pod.Status.Phase != "" || pod.Status.NominatedNodeName != "" {
		status := *pod.Status.DeepCopy()
		status.Phase, status.QOSClass = cmp.Or(status.Phase, stored.Status.Phase), stored.Status.QOSClass
		stored.Status = status
		stored, err = client.UpdateStatus(t.Context(), stored, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	if pod.DeletionTimestamp != nil {
		// With no kubelet to confirm it, the pod stays terminating.
		require.NoError(t, client.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	}
	return stored
}

// Scene returns the objects as they are stored now.
func (p *Plane) Scene(t *testing.T) sample.Scene {
	t.Helper()
	nodes, err := p.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	pods, err := p.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	budgets, err := p.PolicyV1().PodDisruptionBudgets("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	scene := sample.Scene{Budgets: budgets.Items}
	for _, node := range nodes.Items {
		node.ManagedFields = nil
		scene.Nodes = append(scene.Nodes, &node)
	}
	for _, pod := range pods.Items {
		pod.ManagedFields = nil
		scene.Pods = append(scene.Pods, &pod)
	}
	return scene
}
