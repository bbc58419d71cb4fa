package bench_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/scene"
)

var hardScenes = []struct {
	name  string
	shape func(s *scene.Scene)
}{
	{"own-taints", func(s *scene.Scene) {
		for _, node := range s.Nodes {
			node.Spec.Taints = []corev1.Taint{{Key: "owner", Value: node.Name, Effect: corev1.TaintEffectNoSchedule}}
		}
	}},
	{"unique-values", func(s *scene.Scene) {
		for _, pod := range s.Pods {
			pod.Labels["pod-template-hash"] = pod.Name
		}
	}},
	{"5000-namespaces", func(s *scene.Scene) {
		for i, pod := range s.Pods {
			pod.Namespace = "ns-" + strconv.Itoa(i%5000)
		}
	}},
}

func BenchmarkClusterSize(b *testing.B) {
	for _, nodes := range []int{5000, 20_000} {
		b.Run(strconv.Itoa(nodes), func(b *testing.B) {
			s := scene.New(nodes)
			benchmarkUpdates(b, s, benchmarkChecks(b, s))
		})
	}
}

// BenchmarkClusterHardCases is to be compared with BenchmarkClusterSize/5000.
func BenchmarkClusterHardCases(b *testing.B) {
	for _, hard := range hardScenes {
		b.Run(hard.name, func(b *testing.B) {
			s := scene.New(5000)
			hard.shape(s)
			benchmarkChecks(b, s)
		})
	}
}

// benchmarkChecks returns the cluster that it built.
func benchmarkChecks(b *testing.B, s *scene.Scene) *fit.Cluster {
	b.Helper()
	empty := liveHeap()
	cluster := s.Cluster(b)
	size, at := liveHeap()-empty, 0
	plain, spread := s.Pending(scene.Plain), s.Pending(scene.ZoneSpread)
	b.Run("check", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			cluster.Check(plain[i%len(plain)])
		}
		// The texts of names and labels are shared with the caller's objects, and not counted.
		b.ReportMetric(size/mebibyte, "MiB")
	})
	timeCall(b, "check-spread", func() { at++; cluster.Check(spread[at%len(spread)]) })
	return cluster
}

func benchmarkUpdates(b *testing.B, s *scene.Scene, cluster *fit.Cluster) {
	b.Helper()
	at, next := 0, inTurn(s.Pods)
	timeCall(b, "set-pod-unchanged", func() { cluster.SetPod(next()) })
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
	timeCall(b, "free", func() { at++; cluster.Free(s.Nodes[at%len(s.Nodes)].Name) })
	timeCall(b, "set-node", func() { at++; cluster.SetNode(s.Nodes[at%len(s.Nodes)]) })
}

// BenchmarkClusterChurn reports what is still held once all but a hundredth of a cluster is deleted.
func BenchmarkClusterChurn(b *testing.B) {
	s := scene.New(5000)
	for _, hard := range hardScenes {
		hard.shape(s)
	}
	var full, left float64
	for b.Loop() {
		empty := liveHeap()
		cluster := s.Cluster(b)
		full = liveHeap() - empty
		for _, node := range s.Nodes[len(s.Nodes)/100:] {
			cluster.DeleteNode(node.Name)
		}
		for _, pod := range s.Pods[len(s.Pods)/100:] {
			cluster.DeletePod(pod.Namespace, pod.Name)
		}
		for _, app := range s.Apps[len(s.Apps)/100:] {
			require.NoError(b, errors.Join(cluster.Remove(app.ReplicaSet), cluster.Remove(app.Service), cluster.Remove(app.Budget)))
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
	s := scene.New(200)
	var first, last float64
	for b.Loop() {
		empty, cluster := liveHeap(), fit.NewCluster()
		for round := range rounds {
			old, fresh := fmt.Sprint("-", round-1), fmt.Sprint("-", round)
			for _, node := range s.Nodes {
				cluster.DeleteNode(node.Name + old)
				node = node.DeepCopy()
				node.Name += fresh
				node.Labels[corev1.LabelHostname] = node.Name
				node.Spec.Taints = []corev1.Taint{{Key: "owner", Value: node.Name, Effect: corev1.TaintEffectNoSchedule}}
				cluster.SetNode(node)
			}
			for _, pod := range s.Pods {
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
	s := scene.New(5000)
	cluster, probe, urgent := s.Cluster(b), s.Pending(scene.ZoneSpread)[0], s.Urgent()
	ctx, stop := context.WithCancel(b.Context())
	result := make(chan time.Duration)
	runtime.GC()
	go func() {
		var longest time.Duration
		for i := 0; ctx.Err() == nil; i++ {
			start := time.Now()
			cluster.SetPod(s.Pods[i%len(s.Pods)])
			longest = max(longest, time.Since(start))
			time.Sleep(time.Millisecond)
		}
		result <- longest
	}()
	for b.Loop() {
		cluster.Explain(urgent)
		cluster.Fixes(urgent)
		cluster.Preempt(urgent)
		cluster.Replicas(probe)
		_, _ = cluster.Rank(probe)
		cluster.Best(probe)
	}
	stop()
	b.ReportMetric((<-result).Seconds()*1000, "ms-longest-wait")
}

// BenchmarkClusterBesideAWriter makes one call in a thousand an update. Run it with -cpu 1,2.
func BenchmarkClusterBesideAWriter(b *testing.B) {
	s := scene.New(5000)
	cluster, probes := s.Cluster(b), s.Pending(scene.Plain)
	var updates atomic.Int64
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			if cluster.Check(probes[i%len(probes)]); i%1000 == 0 {
				pod := s.Pods[updates.Add(1)%int64(len(s.Pods))]
				cluster.DeletePod(pod.Namespace, pod.Name)
				cluster.SetPod(pod)
			}
		}
	})
}
