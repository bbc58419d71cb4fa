package affinity_test

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
)

type arguments struct {
	Pod, Other *corev1.Pod
	Node       *corev1.Node
}

func drawArguments(seed int64) *arguments {
	r := rand.New(rand.NewSource(seed))
	nodes, _ := sample.Cluster(r)
	return &arguments{Pod: sample.DoubtfulPod(r), Other: sample.Probe(r, "other"), Node: nodes[0]}
}

// ask returns the results of every exported method, and the slices that it was handed.
func (a *arguments) ask(onNodes affinity.NodeRules, onPods affinity.PodRules) []any {
	results := []any{
		onNodes.Matches(a.Node), onNodes.MayMatch(a.Node.Labels), onNodes.Score(a.Node), onNodes.Explain(a.Node),
		affinity.ToRequirements(onNodes.NodeSelector()), fmt.Sprint(onNodes.Err(), onPods.Err()), onPods.Spread(),
	}
	for _, terms := range [][]affinity.NodeTerm{onNodes.Required(), onNodes.Preferred()} {
		for _, t := range terms {
			results = append(results, t.Field(), t.Weight(), t.Err(), t.Labels(), t.MatchesName(a.Node.Name), t.Matches(a.Node), t.Explain(a.Node))
		}
		clear(terms)
	}
	for _, terms := range [][]affinity.PodTerm{onPods.Affinity(), onPods.AntiAffinity(), onPods.Preferred()} {
		for _, t := range terms {
			names, byLabels := t.Namespaces()
			results = append(results, t.Field(), t.TopologyKey(), t.Weight(), t.Selector(), names, byLabels, t.Matches(a.Other, nil))
		}
		clear(terms)
	}
	for _, s := range onPods.Spread() {
		results = append(results, s.Field(), s.Counts(a.Other), s.Skew(a.Other.Labels, "a", map[string]int{"a": 2, "b": 1}))
	}
	return results
}

func toJSON(t require.TestingT, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func TestArgumentsAreNeitherChangedNorKept(t *testing.T) {
	proptest.ForAll(t, 1000, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		given, twin := drawArguments(seed), drawArguments(seed)
		want := toJSON(t, twin.ask(affinity.CompileNode(&twin.Pod.Spec), affinity.CompilePod(twin.Pod)))
		onNodes, onPods := affinity.CompileNode(&given.Pod.Spec), affinity.CompilePod(given.Pod)
		require.Equal(t, affinity.Lint(twin.Pod), affinity.Lint(given.Pod))

		proptest.Scramble(given.ask(onNodes, onPods))
		require.Equal(t, drawArguments(seed), given)

		proptest.Scramble(given)
		require.Equal(t, want, toJSON(t, twin.ask(onNodes, onPods)))
	})
}

func TestNilAndZeroValues(t *testing.T) {
	none := affinity.CompileNode(nil)
	assert.True(t, none.Matches(&corev1.Node{}) && none.MayMatch(nil))
	for _, rules := range []affinity.NodeRules{none, rulesOf(t, anyOf(term("a DoesNotExist"))), rulesOf(t, preferring(weighted("1", term("a DoesNotExist"))))} {
		assert.False(t, rules.Matches(nil))
		assert.NotEmpty(t, rules.Explain(nil))
		assert.Zero(t, rules.Score(nil))
		for _, term := range slices.Concat(rules.Required(), []affinity.NodeTerm{{}}) {
			assert.False(t, term.Matches(nil))
			assert.NotEmpty(t, term.Explain(nil))
		}
	}
	var term affinity.NodeTerm
	assert.False(t, term.Matches(&corev1.Node{}) || term.MatchesName("a") || term.Labels().Matches(nil))

	assert.Zero(t, affinity.CompilePod(nil))
	assert.Empty(t, affinity.Lint(nil))
	assert.False(t, affinity.PodTerm{}.Matches(&corev1.Pod{}, nil) || affinity.Spread{}.Counts(&corev1.Pod{}))
	assert.False(t, affinity.CompilePod(podOf(t, near("labelSelector: {}"))).Affinity()[0].Matches(nil, nil))
	assert.False(t, affinity.Spread{}.Counts(nil))
	assert.Zero(t, affinity.Spread{}.Skew(nil, "", nil))
}
