package bench_test

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/bench/internal/fleet"
	"github.com/kubematch/kubematch/fit"
)

const mebibyte = 1 << 20

var hardFleets = []struct {
	name  string
	shape func(f fleet.Fleet)
}{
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

// BenchmarkClusterSize has ten pods on each node, so that the larger fleet has a million.
func BenchmarkClusterSize(b *testing.B) {
	for _, nodes := range []int{5000, 100_000} {
		b.Run(strconv.Itoa(nodes), func(b *testing.B) {
			f := fleet.New(nodes, 10, 10)
			benchmarkUpdates(b, f, benchmarkChecks(b, f))
		})
	}
}

// BenchmarkClusterHardCases is to be compared with BenchmarkClusterSize/5000.
func BenchmarkClusterHardCases(b *testing.B) {
	for _, hard := range hardFleets {
		b.Run(hard.name, func(b *testing.B) {
			f := fleet.New(5000, 10, 10)
			hard.shape(f)
			benchmarkChecks(b, f)
		})
	}
}

// BenchmarkCluster is at the size that Kubernetes supports: 5,000 nodes and 150,000 pods.
func BenchmarkCluster(b *testing.B) {
	f := fleet.New(5000, 30, 30)
	cluster := benchmarkChecks(b, f)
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
	timeCall(b, "check-move", func() { cluster.CheckMove(f.Pods[0]) })
	timeCall(b, "explain-node", func() { cluster.ExplainNode(pending, f.Nodes[0].Name) })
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

// benchmarkChecks returns the cluster that it built.
func benchmarkChecks(b *testing.B, f fleet.Fleet) *fit.Cluster {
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
	return cluster
}

func benchmarkUpdates(b *testing.B, f fleet.Fleet, cluster *fit.Cluster) {
	b.Helper()
	at := 0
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
	// Binding a pod that reserves nothing should cost what setting it does.
	timeCall(b, "bind-unchanged", func() {
		pod := next()
		cluster.Bind(pod, pod.Spec.NodeName)
	})
	timeCall(b, "remove-and-set-pod", func() {
		pod := next()
		_ = cluster.Remove(pod)
		cluster.SetPod(pod)
	})
	handler := cluster.Follow(schema.GroupKind{Kind: "Pod"}, nil, nil)
	timeCall(b, "follow-pod-unchanged", func() { handler.OnUpdate(nil, next()) })
	timeCall(b, "free", func() { at++; cluster.Free(f.Nodes[at%len(f.Nodes)].Name) })
	timeCall(b, "set-node", func() { at++; cluster.SetNode(f.Nodes[at%len(f.Nodes)]) })
}

// BenchmarkClusterChurn reports what is still held once all but a hundredth of a fleet is deleted.
func BenchmarkClusterChurn(b *testing.B) {
	f := fleet.New(5000, 30, 30)
	for _, hard := range hardFleets {
		hard.shape(f)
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

// BenchmarkClusterTurnover replaces every node and pod by one with a new name and new values, again and
// again. The memory after the last round should be that after the first.
func BenchmarkClusterTurnover(b *testing.B) {
	const rounds = 10
	f := fleet.New(250, 20, 20)
	var first, last float64
	for b.Loop() {
		empty, cluster := liveHeap(), fit.NewCluster()
		for round := range rounds {
			old, fresh := fmt.Sprint("-", round-1), fmt.Sprint("-", round)
			for _, node := range f.Nodes {
				cluster.DeleteNode(node.Name + old)
				node = node.DeepCopy()
				node.Name += fresh
				node.Labels[corev1.LabelHostname] = node.Name
				node.Spec.Taints = []corev1.Taint{{Key: "owner", Value: node.Name, Effect: corev1.TaintEffectNoSchedule}}
				cluster.SetNode(node)
			}
			for _, pod := range f.Pods {
				cluster.DeletePod(pod.Namespace+old, pod.Name)
				pod = pod.DeepCopy()
				pod.Namespace, pod.Spec.NodeName, pod.Labels["pod-template-hash"] = pod.Namespace+fresh, pod.Spec.NodeName+fresh, pod.Name+fresh
				cluster.SetPod(pod)
			}
			if round == 0 {
				first = liveHeap() - empty
			}
		}
		last = liveHeap() - empty
		runtime.KeepAlive(cluster)
	}
	b.ReportMetric(first/mebibyte, "MiB-first")
	b.ReportMetric(last/mebibyte, "MiB-last")
}

// BenchmarkWriterWait reports the longest SetPod, of one each millisecond, while the long questions run.
// It needs two cores.
func BenchmarkWriterWait(b *testing.B) {
	f := fleet.New(5000, 30, 30)
	cluster, budgets, probe, urgent := f.Cluster(), f.Budgets(), f.SociableProbes()[0], f.Urgent()
	ctx, stop := context.WithCancel(b.Context())
	result := make(chan time.Duration)
	runtime.GC()
	go func() {
		var longest time.Duration
		for i := 0; ctx.Err() == nil; i++ {
			start := time.Now()
			cluster.SetPod(f.Pods[i%len(f.Pods)])
			longest = max(longest, time.Since(start))
			time.Sleep(time.Millisecond)
		}
		result <- longest
	}()
	for b.Loop() {
		cluster.Explain(urgent)
		cluster.Fixes(urgent)
		cluster.Preempt(urgent, budgets...)
		cluster.Replicas(probe)
		_, _ = cluster.Rank(probe)
	}
	stop()
	b.ReportMetric((<-result).Seconds()*1000, "ms-longest-wait")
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
