package bench_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/bench/internal/objects"
	"github.com/kubematch/kubematch/selector"
)

// Each of hardIndexes changes the i-th of n objects.
var hardIndexes = []struct {
	name  string
	shape func(o *objects.Object, i, n int)
}{
	{"unique-values", func(o *objects.Object, _, _ int) { o.Labels["version"] = o.Name }},
	{"5000-namespaces", func(o *objects.Object, i, _ int) { o.Namespace = "ns-" + strconv.Itoa(i%5000) }},
	{"sorted-by-team", func(o *objects.Object, i, n int) { o.Labels["team"] = "team-" + strconv.Itoa(i*50/n) }},
}

// liveHeap returns the bytes in use. It collects twice, as a sync.Pool outlives one collection.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func fillIndex(index *selector.Index[string], all []objects.Object) *selector.Index[string] {
	for _, o := range all {
		index.Set(o.Name, o.Namespace, o.Labels)
	}
	return index
}

func narrowSelectors(b *testing.B, n, apps int) []selector.Selector {
	b.Helper()
	var compiled []selector.Selector
	for _, written := range objects.Narrow(n, apps) {
		s, err := selector.FromLabelSelector(written)
		require.NoError(b, err)
		compiled = append(compiled, s)
	}
	return compiled
}

func BenchmarkIndex(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			all := objects.New(n)
			benchmarkIndexUpdates(b, all, benchmarkLookups(b, all))
		})
	}
}

// BenchmarkIndexHardCases is to be compared with BenchmarkIndex/100000.
func BenchmarkIndexHardCases(b *testing.B) {
	for _, hard := range hardIndexes {
		b.Run(hard.name, func(b *testing.B) {
			all := objects.New(100_000)
			for i := range all {
				hard.shape(&all[i], i, len(all))
			}
			benchmarkLookups(b, all)
		})
	}
}

// benchmarkLookups returns the index that it built.
func benchmarkLookups(b *testing.B, all []objects.Object) *selector.Index[string] {
	b.Helper()
	n := len(all)
	empty := liveHeap()
	index := fillIndex(selector.NewIndex[string](), all)
	// The texts of keys and labels are shared with the caller's objects, and not counted.
	perObject := (liveHeap() - empty) / float64(n)

	queries, dst := narrowSelectors(b, 1024, n/objects.PerApp), make([]string, 0, n)
	b.Run("narrow", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			dst = index.AppendMatches(dst[:0], all[i%len(queries)].Namespace, queries[i%len(queries)])
		}
		b.ReportMetric(perObject, "B/object")
	})
	broad := parseSelector(b, objects.Broad)
	timeCall(b, "broad", func() { dst = index.AppendMatches(dst[:0], "", broad) })
	return index
}

func benchmarkIndexUpdates(b *testing.B, all []objects.Object, index *selector.Index[string]) {
	b.Helper()
	n := len(all)
	// A prime stride visits the objects in no order that a cache could follow.
	const stride = 7919
	at := 0
	next := func() *objects.Object {
		at = (at + stride) % n
		return &all[at]
	}
	timeCall(b, "set-unchanged", func() {
		o := next()
		index.Set(o.Name, o.Namespace, o.Labels)
	})
	nextEnv := map[string]string{"prod": "dev", "dev": "staging", "staging": "prod"}
	timeCall(b, "set-one-label", func() {
		o := next()
		o.Labels["env"] = nextEnv[o.Labels["env"]]
		index.Set(o.Name, o.Namespace, o.Labels)
	})
	timeCall(b, "delete-and-set", func() {
		o := next()
		index.Delete(o.Name)
		index.Set(o.Name, o.Namespace, o.Labels)
	})
}

// One operation replaces every object by one with a new name and new values, and then deletes all
// but a hundredth.
func BenchmarkIndexChurn(b *testing.B) {
	const n, survivors = 100_000, 1000
	all := objects.New(n)
	empty := liveHeap()
	index := selector.NewIndex[string]()
	for round := 0; b.Loop(); round++ {
		name := func(round, i int) string { return strconv.Itoa(round) + all[i].Name }
		for i, o := range all {
			labels := maps.Clone(o.Labels)
			labels["version"] = name(round, i)
			index.Set(name(round, i), o.Namespace, labels)
			index.Delete(name(round-1, i))
		}
		for i := survivors; i < n; i++ {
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
	all := objects.New(100_000)
	index := fillIndex(selector.NewIndex[string](), all)
	queries := narrowSelectors(b, 1024, len(all)/objects.PerApp)
	updates := make(chan int, 64)
	var writer sync.WaitGroup
	writer.Add(1)
	go func() {
		defer writer.Done()
		for i := range updates {
			index.Set(all[i%len(all)].Name, "default", all[(i/len(all)+i+1)%len(all)].Labels)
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
	for _, n := range []int{10_000, 100_000} {
		for _, namespaces := range []int{1, 5000} {
			b.Run(fmt.Sprintf("%d/%d-namespaces", n, namespaces), func(b *testing.B) {
				benchmarkReverseIndexOf(b, n, namespaces)
			})
		}
	}
}

func benchmarkReverseIndexOf(b *testing.B, n, namespaces int) {
	b.Helper()
	const apps = 5000
	selectors, pods := narrowSelectors(b, n, apps), slices.Clone(objects.New(apps * objects.PerApp)[:1024])
	names := make([]string, namespaces)
	for i := range names {
		names[i] = "ns-" + strconv.Itoa(i)
	}
	empty := liveHeap()
	index := selector.NewReverseIndex[int]()
	for i, s := range selectors {
		index.Set(i, names[i%namespaces], s)
	}
	perSelector := (liveHeap() - empty) / float64(n)
	b.Run("match", func(b *testing.B) {
		b.ReportAllocs()
		dst := make([]int, 0, n)
		for i := 0; b.Loop(); i++ {
			dst = index.AppendMatches(dst[:0], names[i%min(n, namespaces)], pods[i%len(pods)].Labels)
		}
		b.ReportMetric(perSelector, "B/selector")
	})
	b.Run("set", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			index.Set(i%n, names[i%n%namespaces], selectors[(i+i/n+1)%n])
		}
	})
}
