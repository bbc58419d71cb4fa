package peers_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/bench/internal/objects"
	"github.com/kubematch/kubematch/selector"
)

// compileSelectors returns each side's compiled form.
func compileSelectors(b *testing.B, written []*metav1.LabelSelector) (theirs []labels.Selector, ours []selector.Selector) {
	b.Helper()
	for _, s := range written {
		compiled, err := metav1.LabelSelectorAsSelector(s)
		require.NoError(b, err)
		theirs = append(theirs, compiled)
	}
	for _, s := range written {
		compiled, err := selector.FromLabelSelector(s)
		require.NoError(b, err)
		ours = append(ours, compiled)
	}
	return theirs, ours
}

func BenchmarkFromLabelSelector(b *testing.B) {
	const count = 64
	written := objects.Narrow(count, 5000)
	theirs, ours := compileSelectors(b, written)
	for i := range written {
		require.Equal(b, theirs[i].String(), ours[i].String())
	}
	b.Run("peer", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			_, _ = metav1.LabelSelectorAsSelector(written[i%count])
		}
	})
	b.Run("kubematch", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			_, _ = selector.FromLabelSelector(written[i%count])
		}
	})
}

// The objects share one app, so that matches and misses on each of the three keys all occur.
func BenchmarkSelectorMatches(b *testing.B) {
	const count = 32
	all := objects.New(count)
	theirs, ours := compileSelectors(b, objects.Narrow(1, 1))
	all[0].Labels["app"] = "another"
	hits := 0
	for _, o := range all {
		require.Equal(b, theirs[0].Matches(labels.Set(o.Labels)), ours[0].Matches(o.Labels))
		if ours[0].Matches(o.Labels) {
			hits++
		}
	}
	require.NotZero(b, hits)
	b.Run("peer", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			theirs[0].Matches(labels.Set(all[i%count].Labels))
		}
	})
	b.Run("kubematch", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			ours[0].Matches(all[i%count].Labels)
		}
	})
}

// The nodes are few enough to stay in the processor's cache: this times one call, not the memory.
func BenchmarkNodeRulesMatches(b *testing.B) {
	const count = 64
	nodes, pod := objects.Nodes(count), objects.Choosy()
	theirs, ours := nodeaffinity.GetRequiredNodeAffinity(pod), affinity.CompileNode(&pod.Spec)
	var matching []*corev1.Node
	for _, node := range nodes {
		want, err := theirs.Match(node)
		require.NoError(b, err)
		require.Equal(b, want, ours.Matches(node))
		if want {
			matching = append(matching, node)
		}
	}
	require.NotEmpty(b, matching)
	b.Run("peer", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			_, _ = theirs.Match(nodes[i%count])
		}
	})
	b.Run("kubematch", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			ours.Matches(nodes[i%count])
		}
	})
}
