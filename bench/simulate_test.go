package bench_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/bench/internal/fleet"
	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// dumpOf returns a fleet as a healthy cluster is dumped: each app has a Deployment, a ReplicaSet and a budget.
func dumpOf(f fleet.Fleet) (objects []runtime.Object) {
	for _, node := range f.Nodes {
		objects = append(objects, node)
	}
	isController := true
	ownedBy := func(kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: &isController}}
	}
	replicas := map[types.NamespacedName]*int32{}
	for _, pod := range f.Pods {
		app := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels["app"]}
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.OwnerReferences = "1", ownedBy("ReplicaSet", app.Name+"-1")
		if pod.Status.Phase = corev1.PodRunning; replicas[app] == nil {
			template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
			template.Spec.NodeName = ""
			d, budget := apps.Deployment(0, template), apps.Budget(app.Name, "", "1")
			d.Namespace, d.UID, budget.Namespace, replicas[app] = app.Namespace, "d", app.Namespace, d.Spec.Replicas
			objects = append(objects, d, budget, &appsv1.ReplicaSet{
				ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name + "-1", UID: "rs", OwnerReferences: ownedBy("Deployment", app.Name)},
				Spec:       appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: template},
			})
		}
		*replicas[app]++
		objects = append(objects, pod)
	}
	return objects
}

// BenchmarkWorld has 5,000 nodes and 150,000 pods. A drain should take at most a twentieth of the build.
func BenchmarkWorld(b *testing.B) {
	f := fleet.New(5000, 30, 30)
	objects := dumpOf(f)
	world, err := simulate.New(simulate.Config{}, objects...)
	require.NoError(b, err)
	drained, err := world.Drain(b.Context(), f.Nodes[0].Name)
	require.NoError(b, err)
	require.Equal(b, reason.Yes, drained.Completes)
	require.Equal(b, 30, drained.Bill.OnExistingNodes)

	timeCall(b, "build", func() { _, _ = simulate.New(simulate.Config{}, objects...) })
	timeCall(b, "drain", func() { _, _ = world.Drain(b.Context(), f.Nodes[0].Name) })
	timeCall(b, "lose", func() { _, _ = world.Lose(b.Context(), f.Nodes[0].Name) })
	timeCall(b, "review", func() { _, _ = world.Review(b.Context(), simulate.ReviewOptions{}) })
	timeCall(b, "undrainable", func() { _, _ = world.Undrainable(b.Context()) })
}

// BenchmarkRolloutGrowth replaces the pods one at a time. Ten times the pods should take about ten times as long.
func BenchmarkRolloutGrowth(b *testing.B) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		for _, pods := range []int32{500, 5000} {
			b.Run(fmt.Sprint(kind, "/", pods), func(b *testing.B) {
				nodes := apps.Nodes(50, "64")
				version := func(image string) runtime.Object {
					template := apps.Template("web", image, "100m")
					switch kind {
					case "StatefulSet":
						return apps.StatefulSet(pods, template)
					case "DaemonSet":
						nodes = apps.Nodes(int(pods), "64")
						return apps.DaemonSet(template)
					}
					d := apps.Deployment(pods, template)
					d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: apps.Amount("1"), MaxUnavailable: apps.Amount("0")}
					return d
				}
				before, after := version("web:1"), version("web:2")
				world, err := simulate.New(simulate.Config{}, append(nodes, before)...)
				require.NoError(b, err)
				_, err = world.Apply(b.Context())
				require.NoError(b, err)
				for b.Loop() {
					outcome, err := world.Apply(b.Context(), after)
					require.NoError(b, err)
					require.Equal(b, reason.Yes, outcome.Completes)
				}
			})
		}
	}
}
