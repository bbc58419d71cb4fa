package bench_test

import (
	"fmt"
	"maps"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/selector"
)

// indexedNodes is the size of a scene with 100,000 pods.
const indexedNodes = 3334

// Each of hardIndexes changes the i-th of n pods.
var hardIndexes = []struct {
	name  string
	shape func(pod *corev1.Pod, i, n int)
}{
	{"unique-values", func(pod *corev1.Pod, _, _ int) { pod.Labels["pod-template-hash"] = pod.Name }},
	{"5000-namespaces", func(pod *corev1.Pod, i, _ int) { pod.Namespace = "squad-" + strconv.Itoa(i%5000) }},
	{"sorted-by-team", func(pod *corev1.Pod, i, n int) { pod.Labels["example.com/team"] = "team-" + strconv.Itoa(i*50/n) }},
}

func indexOf(pods []*corev1.Pod) *selector.Index[string] {
	index := selector.NewIndex[string]()
	for _, pod := range pods {
		index.Set(pod.Name, pod.Namespace, pod.Labels)
	}
	return index
}

// selectorsOf returns that of each app.
func selectorsOf(s *scene.Scene) (selectors []selector.Selector) {
	for _, app := range s.Apps {
		selectors = append(selectors, selector.FromMap(app.Service.Spec.Selector))
	}
	return selectors
}

// inTurn visits the pods with a prime stride, in no order that a cache could follow.
func inTurn(pods []*corev1.Pod) func() *corev1.Pod {
	at := 0
	return func() *corev1.Pod {
		at = (at + 7919) % len(pods)
		return pods[at]
	}
}

func BenchmarkIndex(b *testing.B) {
	s := scene.New(indexedNodes)
	index, next := benchmarkLookups(b, s), inTurn(s.Pods)
	timeCall(b, "set-unchanged", func() {
		pod := next()
		index.Set(pod.Name, pod.Namespace, pod.Labels)
	})
	other := map[string]string{"prod": "canary", "canary": "prod"}
	timeCall(b, "set-one-label", func() {
		pod := next()
		pod.Labels["example.com/env"] = other[pod.Labels["example.com/env"]]
		index.Set(pod.Name, pod.Namespace, pod.Labels)
	})
	timeCall(b, "delete-and-set", func() {
		pod := next()
		index.Delete(pod.Name)
		index.Set(pod.Name, pod.Namespace, pod.Labels)
	})
}

// BenchmarkIndexHardCases is to be compared with BenchmarkIndex.
func BenchmarkIndexHardCases(b *testing.B) {
	for _, hard := range hardIndexes {
		b.Run(hard.name, func(b *testing.B) {
			s := scene.New(indexedNodes)
			for i, pod := range s.Pods {
				hard.shape(pod, i, len(s.Pods))
			}
			benchmarkLookups(b, s)
		})
	}
}

// benchmarkLookups returns the index that it built.
func benchmarkLookups(b *testing.B, s *scene.Scene) *selector.Index[string] {
	b.Helper()
	empty := liveHeap()
	index := indexOf(s.Pods)
	// The texts of keys and labels are shared with the caller's objects, and not counted.
	perObject := (liveHeap() - empty) / float64(len(s.Pods))
	queries, dst := selectorsOf(s), make([]string, 0, len(s.Pods))
	b.Run("one-app", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			dst = index.AppendMatches(dst[:0], s.Apps[i%len(queries)].Service.Namespace, queries[i%len(queries)])
		}
		b.ReportMetric(perObject, "B/object")
	})
	broad := parseSelector(b, "example.com/env=canary,app.kubernetes.io/component in (api,web)")
	negative := parseSelector(b, "example.com/env!=prod,app.kubernetes.io/component notin (worker,cache),!example.com/paused")
	timeCall(b, "broad", func() { dst = index.AppendMatches(dst[:0], "", broad) })
	timeCall(b, "negative", func() { dst = index.AppendMatches(dst[:0], "", negative) })
	return index
}

// One operation replaces every object by one with a new name and new values, and then deletes all
// but a hundredth.
func BenchmarkIndexChurn(b *testing.B) {
	const survivors = 1000
	all := scene.New(indexedNodes).Pods
	empty := liveHeap()
	index := selector.NewIndex[string]()
	for round := 0; b.Loop(); round++ {
		name := func(round, i int) string { return strconv.Itoa(round) + all[i].Name }
		for i, o := range all {
			labels := maps.Clone(o.Labels)
			labels["pod-template-hash"] = name(round, i)
			index.Set(name(round, i), o.Namespace, labels)
			index.Delete(name(round-1, i))
		}
		for i := survivors; i < len(all); i++ {
			index.Delete(name(round, i))
		}
	}
	b.ReportMetric(liveHeap()-empty, "B-left")
	require.Equal(b, survivors, index.Len())
	runtime.KeepAlive(all)
}

// Run with -cpu 1,2 to see the readers scale. They make one update for each hundred queries, so the
// mix is the same for any number of cores.
func BenchmarkIndexReadersBesideWriter(b *testing.B) {
	s := scene.New(indexedNodes)
	all, index, queries := s.Pods, indexOf(s.Pods), selectorsOf(s)
	updates := make(chan int, 64)
	var writer sync.WaitGroup
	writer.Add(1)
	go func() {
		defer writer.Done()
		for i := range updates {
			index.Set(all[i%len(all)].Name, all[i%len(all)].Namespace, all[(i/len(all)+i+1)%len(all)].Labels)
		}
	}()
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		dst := make([]string, 0, 64)
		for i := 0; pb.Next(); i++ {
			dst = index.AppendMatches(dst[:0], "", queries[i%len(queries)])
			if i%100 == 0 {
				updates <- i
			}
		}
	})
	close(updates)
	writer.Wait()
}

func BenchmarkReverseIndex(b *testing.B) {
	s := scene.New(indexedNodes)
	index, selectors, next, at := selector.NewReverseIndex[int](), selectorsOf(s), inTurn(s.Pods), 0
	for i, app := range s.Apps {
		index.Set(i, app.Service.Namespace, selectors[i])
	}
	var dst []int
	timeCall(b, "match", func() {
		pod := next()
		dst = index.AppendMatches(dst[:0], pod.Namespace, pod.Labels)
	})
	timeCall(b, "set", func() {
		at++
		i := at % len(selectors)
		index.Set(i, s.Apps[i].Service.Namespace, selectors[(i+at/len(selectors)+1)%len(selectors)])
	})
}

// Each call changes the matches of one pod, or of one namespace of some 350 pods, whatever the total.
func BenchmarkJoin(b *testing.B) {
	for _, nodes := range []int{indexedNodes / 10, indexedNodes} {
		s, join, live := scene.New(nodes), selector.NewJoin[int, int](), map[string]string{"stage": "live"}
		for _, namespace := range s.Namespaces {
			join.SetNamespace(namespace.Name, live)
		}
		for i, pods := range selectorsOf(s) {
			join.SetSelector(i, selector.InNamespace(s.Apps[i].Service.Namespace).And(selector.FromMap(live)), pods)
		}
		for i, pod := range s.Pods {
			join.SetObject(i, pod.Namespace, pod.Labels)
		}
		turn, pod := 0, s.Apps[1].Replica(0)
		relabelled, stages := []map[string]string{pod.Labels, newPod("stray").Labels}, []map[string]string{live, nil}
		timeCall(b, fmt.Sprint("SetObject/", len(s.Pods)), func() { turn ^= 1; join.SetObject(-1, pod.Namespace, relabelled[turn]) })
		timeCall(b, fmt.Sprint("SetNamespace/", len(s.Pods)), func() { turn ^= 1; join.SetNamespace(pod.Namespace, stages[turn]) })
	}
}
