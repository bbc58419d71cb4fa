package bench_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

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
	timeCall(b, "FromLabelSelectorOr", func() { _, _ = selector.FromLabelSelectorOr(written, wider) })
	timeCall(b, "FromMap", func() { selector.FromMap(written.MatchLabels) })
	timeCall(b, "InNamespace", func() { selector.InNamespace("shop") })
	timeCall(b, "String", func() { _ = s.String() })
	timeCall(b, "Matches/hit", func() { s.Matches(hit) })
	timeCall(b, "Matches/miss", func() { s.Matches(miss) })
	timeCall(b, "MayMatch", func() { s.MayMatch(nil) })
	timeCall(b, "Implies", func() { s.Implies(wider) })
	timeCall(b, "Overlaps", func() { s.Overlaps(wider) })
	timeCall(b, "Canonical", func() { s.Canonical() })
	timeCall(b, "Values", func() { s.Values("tier").Has("web") })
	timeCall(b, "Compatible", func() { s.Compatible(wider, nil) })
	same := parseSelector(b, text)
	timeCall(b, "Equal", func() { s.Equal(same) })
	both := s.And(wider)
	timeCall(b, "Simplify", func() { both.Simplify() })
	timeCall(b, "Restrict", func() { s.Restrict(func(key string) bool { return key == "tier" }) })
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
	same := affinity.CompileNode(&pod.Spec)
	timeCall(b, "Equal", func() { rules.Equal(same) })
	timeCall(b, "Overlaps", func() { rules.Overlaps(same) })
	timeCall(b, "MatchesLabels", func() { rules.MatchesLabels(hit.Labels) })
	timeCall(b, "Restrict", func() { rules.Restrict(func(key string) bool { return key == corev1.LabelTopologyZone }) })
}

// Each call changes the matches of one pod, or of one namespace of 100 pods, whatever the total.
func BenchmarkJoin(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		join, pods := selector.NewJoin[int, int](), objects.New(n)
		web, live := parseSelector(b, "tier=web"), map[string]string{"stage": "live"}
		for i := range n / 100 {
			name := "ns-" + strconv.Itoa(i)
			join.SetNamespace(name, live)
			join.SetSelector(i, parseSelector(b, "stage=live,kubernetes.io/metadata.name="+name), web)
		}
		for i := range pods {
			join.SetObject(i, "ns-"+strconv.Itoa(i/100), pods[i].Labels)
		}
		turn := 0
		tiers := []map[string]string{{"tier": "web"}, {"tier": "api"}}
		timeCall(b, strconv.Itoa(n)+"/SetObject", func() { turn ^= 1; join.SetObject(0, "ns-0", tiers[turn]) })
		stages := []map[string]string{live, nil}
		timeCall(b, strconv.Itoa(n)+"/SetNamespace", func() { turn ^= 1; join.SetNamespace("ns-1", stages[turn]) })
	}
}
