package bench_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/bench/internal/objects"
	"github.com/kubematch/kubematch/selector"
)

func parseSelector(b *testing.B, text string) selector.Selector {
	b.Helper()
	s, err := selector.Parse(text)
	require.NoError(b, err)
	return s
}

// timeCall runs one sub-benchmark, with its allocations.
func timeCall(b *testing.B, name string, call func()) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			call()
		}
	})
}

func BenchmarkSelector(b *testing.B) {
	const text = "app=shop,env!=dev,tier in (api,web)"
	s, wider := parseSelector(b, text), parseSelector(b, "app,tier notin (batch)")
	written := objects.Narrow(1, 1)[0]
	hit := map[string]string{"app": "shop", "env": "prod", "tier": "web", "team": "a", "version": "v1", "region": "eu"}
	miss := objects.New(1)[0].Labels
	require.True(b, s.Matches(hit) && !s.Matches(miss) && s.Implies(wider))

	timeCall(b, "Parse", func() { _, _ = selector.Parse(text) })
	timeCall(b, "FromLabelSelector", func() { _, _ = selector.FromLabelSelector(written) })
	timeCall(b, "Matches/hit", func() { s.Matches(hit) })
	timeCall(b, "Matches/miss", func() { s.Matches(miss) })
	timeCall(b, "MayMatch", func() { s.MayMatch(nil) })
	timeCall(b, "Implies", func() { s.Implies(wider) })
	timeCall(b, "Overlaps", func() { s.Overlaps(wider) })
	timeCall(b, "Canonical", func() { s.Canonical() })
}

func BenchmarkNodeRules(b *testing.B) {
	pod := objects.Choosy()
	rules := affinity.CompileNode(&pod.Spec)
	timeCall(b, "CompileNode", func() { affinity.CompileNode(&pod.Spec) })
	nodes := objects.Nodes(64)
	hit := nodes[slices.IndexFunc(nodes, rules.Matches)]
	miss := slices.DeleteFunc(nodes, rules.Matches)[0]
	timeCall(b, "Matches/hit", func() { rules.Matches(hit) })
	timeCall(b, "Matches/miss", func() { rules.Matches(miss) })
}
