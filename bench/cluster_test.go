package bench_test

import (
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/bench/internal/fleet"
	"github.com/kubematch/kubematch/fit"
)

const mebibyte = 1 << 20

// fleetShapes are the usual fleet and the hard cases.
var fleetShapes = []struct {
	name  string
	shape func(f fleet.Fleet)
}{
	{"usual", func(fleet.Fleet) {}},
	{"own-taints", func(f fleet.Fleet) {
		for _, node := range f.Nodes {
			node.Spec.Taints = []corev1.Taint{{Key: "owner", Value: node.Name, Effect: corev1.TaintEffectNoSchedule}}
		}
	}},
	{"unique-values", func(f fleet.Fleet) {
		for _, pod := range f.Pods {
			pod.Labels["pod-template-hash"] = pod.Name
		}
	}},
	{"5000-namespaces", func(f fleet.Fleet) {
		for i, pod := range f.Pods {
			pod.Namespace = "ns-" + strconv.Itoa(i%5000)
		}
	}},
}

// BenchmarkClusterGrowth has ten pods on each node, so that the largest fleet has a million.
func BenchmarkClusterGrowth(b *testing.B) {
	for _, nodes := range []int{5000, 50_000, 100_000} {
		for _, shape := range fleetShapes {
			b.Run(fmt.Sprintf("%d/%s", nodes, shape.name), func(b *testing.B) {
				f := fleet.New(nodes, 10, 10)
				shape.shape(f)
				benchmarkFleet(b, f)
			})
		}
	}
}

// BenchmarkCluster is at the size that Kubernetes supports: 5,000 nodes and 150,000 pods.
func BenchmarkCluster(b *testing.B) {
	f := fleet.New(5000, 30, 30)
	cluster := benchmarkFleet(b, f)
	probe, pending := f.SociableProbes()[0], f.Probes()[0]
	pending.Spec.Priority = f.Urgent().Spec.Priority
	pending.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("60")
	timeCall(b, "rank", func() { _, _ = cluster.Rank(probe) })
	timeCall(b, "replicas", func() { cluster.Replicas(probe) })
	timeCall(b, "explain", func() { cluster.Explain(pending) })
	timeCall(b, "fixes", func() { cluster.Fixes(pending) })
	timeCall(b, "preempt", func() { cluster.Preempt(pending) })
	timeCall(b, "check-node", func() { cluster.CheckNode(f.Nodes[0]) })
	timeCall(b, "best", func() { cluster.Best(probe) })
	plain := &corev1.Pod{Spec: corev1.PodSpec{Containers: probe.Spec.Containers}}
	timeCall(b, "best-of-many", func() { cluster.Best(plain) })
	timeCall(b, "spread-counts", func() { cluster.SpreadCounts(probe) })
	timeCall(b, "check-move", func() { cluster.CheckMove(f.Pods[0]) })
	timeCall(b, "explain-node", func() { cluster.ExplainNode(pending, f.Nodes[0].Name) })
	result := cluster.Check(probe)
	timeCall(b, "has", func() { result.Has(f.Nodes[0].Name) })
}

// BenchmarkClone sets a what-if beside building the cluster anew. Its changes are spread over the cluster.
func BenchmarkClone(b *testing.B) {
	f := fleet.New(5000, 30, 30)
	cluster := f.Cluster()
	timeCall(b, "build", func() { f.Cluster() })
	timeCall(b, "clone", func() { cluster.Clone() })
	timeCall(b, "clone-and-100-changes", func() {
		clone := cluster.Clone()
		for i := range 25 {
			gone, added := f.Pods[i*7919%len(f.Pods)], *f.Pods[i*4999%len(f.Pods)]
			added.Name += "-copy"
			clone.DeletePod(gone.Namespace, gone.Name)
			clone.SetPod(&added)
			clone.DeleteNode(f.Nodes[i*199].Name)
			clone.SetNode(f.Nodes[i*199+100])
		}
	})
}

// BenchmarkQuestionGrowth should take about ten times as long at each step.
func BenchmarkQuestionGrowth(b *testing.B) {
	for _, nodes := range []int{50, 500, 5000} {
		f := fleet.New(nodes, 30, 30)
		cluster, budgets, probe, urgent := f.Cluster(), f.Budgets(), f.SociableProbes()[0], f.Urgent()
		timeCall(b, fmt.Sprint("preempt-with-budgets/", nodes), func() { cluster.Preempt(urgent, budgets...) })
		timeCall(b, fmt.Sprint("replicas/", nodes), func() { cluster.Replicas(probe) })
		timeCall(b, fmt.Sprint("explain/", nodes), func() { cluster.Explain(urgent) })
		timeCall(b, fmt.Sprint("fixes/", nodes), func() { cluster.Fixes(urgent) })
	}
}

// BenchmarkWidePodGrowth is the same for pods with ever more of one thing.
func BenchmarkWidePodGrowth(b *testing.B) {
	f := fleet.New(20, 5, 5)
	cluster := f.Cluster()
	for name, widen := range map[string]func(spec *corev1.PodSpec, key string){
		"selector": func(spec *corev1.PodSpec, key string) { spec.NodeSelector[key] = "v" },
		"containers": func(spec *corev1.PodSpec, key string) {
			spec.Containers = append(spec.Containers, corev1.Container{Name: key, Resources: spec.Containers[0].Resources})
		},
		"terms": func(spec *corev1.PodSpec, key string) {
			terms := &spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: key})
		},
	} {
		for _, width := range []int{50, 500, 5000} {
			pod := f.Urgent()
			pod.Spec.NodeSelector, pod.Spec.Affinity = map[string]string{}, &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}}
			for i := range width {
				widen(&pod.Spec, "key-"+strconv.Itoa(i))
			}
			timeCall(b, fmt.Sprintf("%s/%d", name, width), func() {
				cluster.Explain(pod).Summary()
				cluster.Fixes(pod)
				cluster.Replicas(pod)
			})
		}
	}
}

func benchmarkFleet(b *testing.B, f fleet.Fleet) *fit.Cluster {
	b.Helper()
	empty := liveHeap()
	cluster := f.Cluster()
	size, at := liveHeap()-empty, 0
	plain, sociable := f.Probes(), f.SociableProbes()
	b.Run("check", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			cluster.Check(plain[i%len(plain)])
		}
		// The texts of names and labels are shared with the caller's objects, and not counted.
		b.ReportMetric(size/mebibyte, "MiB")
	})
	timeCall(b, "check-spread", func() { at++; cluster.Check(sociable[at%len(sociable)]) })

	// A prime stride visits the pods in no order that a cache could follow.
	next := func() *corev1.Pod {
		at = (at + 7919) % len(f.Pods)
		return f.Pods[at]
	}
	timeCall(b, "set-pod-unchanged", func() { cluster.SetPod(next()) })
	// These few and their records stay in the processor's cache, which shows the work alone.
	timeCall(b, "set-pod-cached", func() { at++; cluster.SetPod(f.Pods[at%64*7919%len(f.Pods)]) })
	timeCall(b, "delete-and-set-pod", func() {
		pod := next()
		cluster.DeletePod(pod.Namespace, pod.Name)
		cluster.SetPod(pod)
	})
	timeCall(b, "set-node", func() { at++; cluster.SetNode(f.Nodes[at%len(f.Nodes)]) })
	return cluster
}

// BenchmarkClusterChurn reports what is still held once all but a hundredth of a fleet is deleted.
func BenchmarkClusterChurn(b *testing.B) {
	f := fleet.New(5000, 30, 30)
	for _, shape := range fleetShapes {
		shape.shape(f)
	}
	var full, left float64
	for b.Loop() {
		empty := liveHeap()
		cluster := f.Cluster()
		full = liveHeap() - empty
		for _, node := range f.Nodes[len(f.Nodes)/100:] {
			cluster.DeleteNode(node.Name)
		}
		for _, pod := range f.Pods[len(f.Pods)/100:] {
			cluster.DeletePod(pod.Namespace, pod.Name)
		}
		left = liveHeap() - empty
		runtime.KeepAlive(cluster)
	}
	b.ReportMetric(full/mebibyte, "MiB-full")
	b.ReportMetric(left/mebibyte, "MiB-left")
}

// BenchmarkClusterBesideAWriter makes one call in a thousand an update. Run it with -cpu 1,2.
func BenchmarkClusterBesideAWriter(b *testing.B) {
	f := fleet.New(5000, 0, 20)
	cluster, probes := f.Cluster(), f.Probes()
	var updates atomic.Int64
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			if cluster.Check(probes[i%len(probes)]); i%1000 == 0 {
				pod := f.Pods[updates.Add(1)%int64(len(f.Pods))]
				cluster.DeletePod(pod.Namespace, pod.Name)
				cluster.SetPod(pod)
			}
		}
	})
}
