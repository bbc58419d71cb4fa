package peers_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/kubematch/kubematch/bench/internal/objects"
	"github.com/kubematch/kubematch/selector"
)

const (
	indexedObjects = 100_000
	indexedApps    = indexedObjects / objects.PerApp
	// indexQueries different questions are asked in turn, so that no one answer stays in a cache.
	indexQueries = 1024
)

// lookup appends the answer to the i-th question.
type lookup[K any] func(dst []K, i int) []K

// compareLookups checks that both sides agree on the first questions, and times them.
func compareLookups[K int | string](b *testing.B, checked int, peer, kubematch lookup[K]) {
	b.Helper()
	found := 0
	for i := range checked {
		want, got := peer(nil, i), kubematch(nil, i)
		slices.Sort(want)
		slices.Sort(got)
		require.Equal(b, want, got)
		found += len(got)
	}
	require.NotZero(b, found)
	run := func(answer lookup[K]) func(*testing.B) {
		return func(b *testing.B) {
			b.Helper()
			dst := make([]K, 0, indexedObjects)
			for i := 0; b.Loop(); i++ {
				dst = answer(dst[:0], i%indexQueries)
			}
		}
	}
	b.Run("peer", run(peer))
	b.Run("kubematch", run(kubematch))
}

func indexOfObjects(all []objects.Object) *selector.Index[string] {
	index := selector.NewIndex[string]()
	for _, o := range all {
		index.Set(o.Name, o.Namespace, o.Labels)
	}
	return index
}

func scanObjects(dst []string, all []objects.Object, s labels.Selector) []string {
	for i := range all {
		if s.Matches(labels.Set(all[i].Labels)) {
			dst = append(dst, all[i].Name)
		}
	}
	return dst
}

func BenchmarkIndexAgainstScan(b *testing.B) {
	all := objects.New(indexedObjects)
	index := indexOfObjects(all)
	theirs, ours := compileSelectors(b, objects.Narrow(indexQueries, indexedApps))
	compareLookups(b, 32,
		func(dst []string, i int) []string { return scanObjects(dst, all, theirs[i]) },
		func(dst []string, i int) []string { return index.AppendMatches(dst, "", ours[i]) })
}

// The peer is told the app, and verifies only the two other keys.
func BenchmarkIndexAgainstIndexer(b *testing.B) {
	all := objects.New(indexedObjects)
	index := indexOfObjects(all)
	indexer := cache.NewIndexer(
		func(o any) (string, error) { return o.(*objects.Object).Name, nil },
		cache.Indexers{"app": func(o any) ([]string, error) { return []string{o.(*objects.Object).Labels["app"]}, nil }})
	for i := range all {
		require.NoError(b, indexer.Add(&all[i]))
	}
	written := objects.Narrow(indexQueries, indexedApps)
	_, ours := compileSelectors(b, written)
	apps := make([]string, len(written))
	for i, s := range written {
		apps[i] = s.MatchLabels["app"]
		delete(s.MatchLabels, "app")
	}
	rest, _ := compileSelectors(b, written)
	compareLookups(b, indexQueries,
		func(dst []string, i int) []string {
			candidates, _ := indexer.ByIndex("app", apps[i])
			for _, candidate := range candidates {
				if o := candidate.(*objects.Object); rest[i].Matches(labels.Set(o.Labels)) {
					dst = append(dst, o.Name)
				}
			}
			return dst
		},
		func(dst []string, i int) []string { return index.AppendMatches(dst, "", ours[i]) })
}

func BenchmarkIndexBroad(b *testing.B)    { compareOnOneSelector(b, objects.Broad) }
func BenchmarkIndexNegative(b *testing.B) { compareOnOneSelector(b, objects.Negative) }

func compareOnOneSelector(b *testing.B, text string) {
	b.Helper()
	all := objects.New(indexedObjects)
	index := indexOfObjects(all)
	theirs, err := labels.Parse(text)
	require.NoError(b, err)
	ours, err := selector.Parse(text)
	require.NoError(b, err)
	compareLookups(b, 1,
		func(dst []string, _ int) []string { return scanObjects(dst, all, theirs) },
		func(dst []string, _ int) []string { return index.AppendMatches(dst, "", ours) })
}

func BenchmarkReverseIndex(b *testing.B) {
	pods := objects.New(indexedObjects)[:indexQueries]
	theirs, ours := compileSelectors(b, objects.Narrow(10_000, indexedApps))
	index := selector.NewReverseIndex[int]()
	for i, s := range ours {
		index.Set(i, "", s)
	}
	compareLookups(b, 256,
		func(dst []int, i int) []int {
			set := labels.Set(pods[i].Labels)
			for key, s := range theirs {
				if s.Matches(set) {
					dst = append(dst, key)
				}
			}
			return dst
		},
		func(dst []int, i int) []int { return index.AppendMatches(dst, pods[i].Namespace, pods[i].Labels) })
}
