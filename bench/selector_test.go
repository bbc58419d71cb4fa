package bench_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/selector"
)

func BenchmarkSelector(b *testing.B) {
	const text = "app=shop,example.com/env!=dev,app.kubernetes.io/component in (api,web)"
	const component = "app.kubernetes.io/component"
	s, wider := parseSelector(b, text), parseSelector(b, "app,"+component+" notin (batch)")
	written := scene.New(10).Apps[0].Deployment.Spec.Selector
	hit, miss := newPod("shop").Labels, newPod("blog").Labels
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
	timeCall(b, "Values", func() { s.Values(component).Has("web") })
	timeCall(b, "Compatible", func() { s.Compatible(wider, nil) })
	same := parseSelector(b, text)
	timeCall(b, "Equal", func() { s.Equal(same) })
	both := s.And(wider)
	timeCall(b, "Simplify", func() { both.Simplify() })
	timeCall(b, "Restrict", func() { s.Restrict(func(key string) bool { return key == component }) })
}

func BenchmarkNodeRules(b *testing.B) {
	pod := choosyPod()
	rules := affinity.CompileNode(&pod.Spec)
	timeCall(b, "CompileNode", func() { affinity.CompileNode(&pod.Spec) })
	nodes := scene.New(64).Nodes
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
