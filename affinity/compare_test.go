package affinity_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/taint"
)

// genTerms gives the entries of required terms. The nodes of smallWorld tell all such rules apart.
func genTerms() gopter.Gen {
	entry := gen.OneConstOf(
		"a In x", "a In x y", "a NotIn x", "a DoesNotExist", "b In y", "b Exists", "b NotIn x y", "b In",
		"metadata.name In one", "metadata.name In two", "metadata.name NotIn one")
	return gen.SliceOf(gen.SliceOf(entry))
}

func genNodeSelector() gopter.Gen { return gen.OneConstOf("{}", "{a: x}", "{b: x}") }

// rulesFrom has no required affinity if there are no terms.
func rulesFrom(t require.TestingT, nodeSelector string, terms [][]string) affinity.NodeRules {
	if len(terms) == 0 {
		return rulesOf(t, "nodeSelector: "+nodeSelector)
	}
	var written []string
	for _, entries := range terms {
		written = append(written, term(entries...))
	}
	return rulesOf(t, "nodeSelector: "+nodeSelector, anyOf(written...))
}

func TestRulesOverlapIfSomeNodeMeetsBoth(t *testing.T) {
	proptest.Check(t, 400, prop.ForAll(func(ourSelector, theirSelector string, ourTerms, theirTerms [][]string) bool {
		ours, theirs := rulesFrom(t, ourSelector, ourTerms), rulesFrom(t, theirSelector, theirTerms)
		return ours.Overlaps(theirs) == slices.ContainsFunc(smallWorld, func(n *corev1.Node) bool { return ours.Matches(n) && theirs.Matches(n) })
	}, genNodeSelector(), genNodeSelector(), genTerms(), genTerms()))
}

func TestRulesAreEqualIfTheyHaveTheSameSetsOfEntries(t *testing.T) {
	asSets := func(terms [][]string) map[string]bool {
		sets := map[string]bool{}
		for _, entries := range terms {
			sets[strings.Join(slices.Compact(slices.Sorted(slices.Values(entries))), ";")] = true
		}
		return sets
	}
	proptest.Check(t, 200, prop.ForAll(func(nodeSelector string, terms, others [][]string) bool {
		var repeated [][]string
		for _, entries := range slices.Backward(slices.Concat(terms, terms)) {
			twice := slices.Concat(entries, entries)
			slices.Reverse(twice)
			repeated = append(repeated, twice)
		}
		rules, more := rulesFrom(t, nodeSelector, terms), slices.Concat(others, terms)
		return rules.Equal(rulesFrom(t, nodeSelector, repeated)) && rules.Equal(rulesFrom(t, nodeSelector, more)) == maps.Equal(asSets(terms), asSets(more))
	}, genNodeSelector(), genTerms(), genTerms()))
}

func TestEqual(t *testing.T) {
	x, y := term("a In x"), term("a In y")
	for name, c := range map[string]struct {
		a, b string
		want bool
	}{
		"the order of values":         {anyOf(term("a In x y")), anyOf(term("a In y x y")), true},
		"no terms and an empty one":   {anyOf(), anyOf("{}"), true},
		"no terms and no rules":       {anyOf(), "", false},
		"another nodeSelector":        {"nodeSelector: {a: x}", "nodeSelector: {a: z}", false},
		"a nodeSelector and a term":   {"nodeSelector: {a: x}", anyOf(x), false},
		"another bound":               {anyOf(term("a Gt 1")), anyOf(term("a Gt 2")), false},
		"another invalid term":        {anyOf(term("a Gt x")), anyOf(term("a Gt y")), false},
		"required and preferred":      {anyOf(x), preferring(weighted("1", x)), false},
		"the order of preferences":    {preferring(weighted("1", x), weighted("2", y)), preferring(weighted("2", y), weighted("1", x)), true},
		"another weight":              {preferring(weighted("1", x)), preferring(weighted("2", x)), false},
		"a preference that is unused": {preferring(weighted("0", x)), "", true},
	} {
		assert.Equal(t, c.want, rulesOf(t, c.a).Equal(rulesOf(t, c.b)), name)
	}
	assert.True(t, affinity.NodeRules{}.Equal(rulesOf(t)))
	assert.True(t, affinity.NodeRules{}.Overlaps(affinity.NodeRules{}))
	assert.False(t, rulesOf(t, anyOf()).Overlaps(affinity.NodeRules{}))
}

func TestDaemonRulesAgainstTheController(t *testing.T) {
	// What each taint does to a daemon that tolerates the key "ours".
	type outcome struct{ keepsOff, evicts bool }
	outcomes := map[string]outcome{
		"ours:NoExecute": {}, "other:PreferNoSchedule": {}, corev1.TaintNodeUnschedulable + ":NoSchedule": {}, corev1.TaintNodeNotReady + ":NoExecute": {},
		"other:NoSchedule": {keepsOff: true}, corev1.TaintNodeNotReady + ":NoSchedule": {keepsOff: true}, "other:NoExecute": {true, true},
	}
	texts := slices.Sorted(maps.Keys(outcomes))
	genTaint := gen.IntRange(0, len(texts)-1)
	proptest.Check(t, 300, prop.ForAll(func(nodeName, nodeSelector string, place int, taints []int) bool {
		spec := &podOf(t, "nodeName: '"+nodeName+"'", "nodeSelector: "+nodeSelector, "tolerations: [{key: ours}]").Spec
		node := smallWorld[place].DeepCopy()
		stays := (nodeName == "" || nodeName == node.Name) && labels.SelectorFromSet(spec.NodeSelector).Matches(labels.Set(node.Labels))
		starts := stays
		for _, i := range taints {
			one, _ := taint.Parse(texts[i]) // Each is valid.
			node.Spec.Taints = append(node.Spec.Taints, one)
			starts, stays = starts && !outcomes[texts[i]].keepsOff, stays && !outcomes[texts[i]].evicts
		}
		daemon := affinity.CompileDaemon(spec)
		proptest.Scramble(spec)
		return daemon.ShouldRun(node) == starts && daemon.ShouldContinueRunning(node) == stays
	}, gen.OneConstOf("", "", "one"), genNodeSelector(), gen.IntRange(0, len(smallWorld)-1), gen.SliceOf(genTaint)))
}

func TestDaemonRulesTakeNilAndOptions(t *testing.T) {
	assert.True(t, affinity.CompileDaemon(nil).ShouldRun(&corev1.Node{}))
	assert.False(t, affinity.DaemonRules{}.ShouldRun(nil) || affinity.DaemonRules{}.ShouldContinueRunning(nil))

	spec := &podOf(t, "tolerations: [{key: sla, operator: Gt, value: '1'}]").Spec
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "sla", Value: "2", Effect: corev1.TaintEffectNoExecute}}}}
	assert.False(t, affinity.CompileDaemon(spec).ShouldContinueRunning(node))
	numeric := affinity.CompileDaemon(spec, taint.Numeric)
	assert.True(t, numeric.ShouldRun(node) && numeric.ShouldContinueRunning(node))
}
