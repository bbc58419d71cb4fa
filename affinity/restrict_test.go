package affinity_test

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
)

// smallWorld has a node for each case that the rules of drawSmallRules can tell apart.
var smallWorld = func() (nodes []*corev1.Node) {
	values := []string{"", "x", "y", "other"}
	for _, name := range []string{"one", "two", "other"} {
		for _, a := range values {
			for _, b := range values {
				labels := set{}
				for key, value := range (set{"a": a, "b": b}) {
					if value != "" {
						labels[key] = value
					}
				}
				nodes = append(nodes, nodeOf(name, labels))
			}
		}
	}
	return nodes
}()

func drawSmallRules(r *rand.Rand) []string {
	test := func(r *rand.Rand) string {
		if proptest.Chance(r, 0.2) {
			return "metadata.name " + proptest.Pick(r, "In one", "In two", "NotIn one", "In one two")
		}
		return proptest.Pick(r, "a ", "b ") + proptest.Pick(r, "In x", "In x y", "In y", "NotIn x", "Exists", "DoesNotExist", "Lt 0", "In")
	}
	fields := []string{"nodeSelector: " + proptest.Pick(r, "{}", "{}", "{a: x}", "{b: x}", "{b: 'not valid'}")}
	if proptest.Chance(r, 0.9) {
		fields = append(fields, anyOf(proptest.List(r, 0, 3, func(r *rand.Rand) string { return term(proptest.List(r, 0, 3, test)...) })...))
	}
	return fields
}

func TestRestrictAgainstBruteForce(t *testing.T) {
	proptest.ForAll(t, 1000, drawSmallRules, func(t require.TestingT, fields []string) {
		rules := rulesOf(t, fields...)
		matched := slices.DeleteFunc(slices.Clone(smallWorld), func(n *corev1.Node) bool { return !rules.Matches(n) })
		onA := rules.Restrict(func(key string) bool { return key == "a" })
		onAAndName := rules.Restrict(func(key string) bool { return key != "b" })
		for _, node := range smallWorld {
			want := slices.ContainsFunc(matched, func(n *corev1.Node) bool { return n.Labels["a"] == node.Labels["a"] })
			require.Equal(t, want, onA.Matches(node), node.Labels)
			require.Equal(t, want, onA.MatchesLabels(node.Labels))
			require.Equal(t, want, onA.ExplainLabels(node.Labels) == nil)
			want = slices.ContainsFunc(matched, func(n *corev1.Node) bool { return n.Name == node.Name && n.Labels["a"] == node.Labels["a"] })
			require.Equal(t, want, onAAndName.Matches(node), node)
		}
	})
}

func TestRestrictKeepsFieldPaths(t *testing.T) {
	rules := rulesOf(t, anyOf(term("a In x", "b In x", "c In x")))
	rules = rules.Restrict(func(key string) bool { return key != "a" }).Restrict(func(key string) bool { return key != "b" })
	assert.Equal(t, terms+"[0].matchExpressions[2]", rules.ExplainLabels(nil)[0].Field)
}

func TestEveryReaderOfANodeSelectorAgrees(t *testing.T) {
	proptest.ForAll(t, 500, drawSmallRules, func(t require.TestingT, fields []string) {
		spec := &podOf(t, fields[1:]...).Spec
		ofPod, bare := affinity.CompileNode(spec), affinity.CompileNodeSelector(nodeterm.Required(spec), nil)
		for _, node := range smallWorld {
			require.Equal(t, ofPod.Matches(node), bare.Matches(node))
			require.Equal(t, ofPod.Matches(node), nodeterm.MatchesAny(nodeterm.Required(spec), node.Name, node.Labels))
		}
	})
}

func TestErrorsHoldTheirFields(t *testing.T) {
	spec := &podOf(t, anyOf(term("a Gt x"))).Spec
	for path, err := range map[string]error{
		terms + "[0].matchExpressions[0].values[0]":               affinity.CompileNode(spec).Err(),
		"spec.nodeSelectorTerms[0].matchExpressions[0].values[0]": affinity.CompileNodeSelector(nodeterm.Required(spec), field.NewPath("spec")).Err(),
		"spec.topologySpreadConstraints[0].maxSkew":               affinity.CompilePod(podOf(t, "topologySpreadConstraints: [{whenUnsatisfiable: ScheduleAnyway}]")).Err(),
	} {
		var fault *field.Error
		require.ErrorAs(t, err, &fault)
		assert.Equal(t, []reason.Reason{{Code: reason.InvalidTerm, Field: path, Want: fault.ErrorBody()}}, reason.Of(err))
	}
}

func TestRulesPrintAndMarshalAsText(t *testing.T) {
	for want, rules := range map[string]fmt.Stringer{
		"any node": affinity.NodeRules{}, "no rules": affinity.PodRules{}, "no node": rulesOf(t, anyOf()),
		"disk=ssd and (a in (x),metadata.name!=n or !b)":    rulesOf(t, "nodeSelector: {disk: ssd}", anyOf(term("a In x", "metadata.name NotIn n"), term("b DoesNotExist"))),
		"any node; prefers gpu (10)":                        rulesOf(t, preferring(weighted("10", term("gpu Exists")))),
		"near app=web in default by kubernetes.io/hostname": affinity.CompilePod(podOf(t, near(web+", topologyKey: kubernetes.io/hostname"))),
	} {
		assert.Equal(t, want, rules.String())
		assert.Equal(t, toJSON(t, want), toJSON(t, rules))
	}
}
