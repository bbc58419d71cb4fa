package affinity_test

import (
	"maps"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

type set = map[string]string

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
	terms     = "spec.affinity.nodeAffinity." + required + ".nodeSelectorTerms"
)

// podOf reads the fields of a spec in YAML's flow style.
func podOf(t require.TestingT, fields ...string) *corev1.Pod {
	pod := &corev1.Pod{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+strings.Join(fields, ", ")+"}"), &pod.Spec))
	return pod
}

func rulesOf(t require.TestingT, fields ...string) affinity.NodeRules {
	return affinity.CompileNode(&podOf(t, fields...).Spec)
}

func anyOf(terms ...string) string {
	return "affinity: {nodeAffinity: {" + required + ": {nodeSelectorTerms: [" + strings.Join(terms, ", ") + "]}}}"
}

func preferring(terms ...string) string {
	return "affinity: {nodeAffinity: {" + preferred + ": [" + strings.Join(terms, ", ") + "]}}"
}

// term writes tests such as "zone In a b". Those on a key with "metadata." or "spec." are fields.
func term(tests ...string) string {
	var expressions, fields []string
	for _, test := range tests {
		words := strings.Fields(test)
		for i := range words {
			words[i] = "'" + words[i] + "'"
		}
		text := "{key: " + words[0] + ", operator: " + words[1] + ", values: [" + strings.Join(words[2:], ", ") + "]}"
		if strings.HasPrefix(test, "metadata.") || strings.HasPrefix(test, "spec.") {
			fields = append(fields, text)
		} else {
			expressions = append(expressions, text)
		}
	}
	return "{matchExpressions: [" + strings.Join(expressions, ", ") + "], matchFields: [" + strings.Join(fields, ", ") + "]}"
}

func weighted(weight, term string) string {
	return "{weight: " + weight + ", preference: " + term + "}"
}

func nodeOf(name string, labels set) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

func TestRequiredRules(t *testing.T) {
	long := strings.Repeat("n", 100)
	node := nodeOf(long, set{"zone": "a", "cores": "8"})
	for name, c := range map[string]struct {
		spec    string
		matches bool
		err     string
	}{
		"no rules":                   {spec: "", matches: true},
		"no node affinity":           {spec: "affinity: {}", matches: true},
		"nothing required":           {spec: "affinity: {nodeAffinity: {}}", matches: true},
		"no terms":                   {spec: anyOf()},
		"an empty term":              {spec: anyOf("{}")},
		"terms are ORed":             {spec: anyOf("{}", term("zone In b"), term("cores Gt 4")), matches: true},
		"expressions are ANDed":      {spec: anyOf(term("zone In a", "cores Lt 8"))},
		"fields are ANDed too":       {spec: anyOf(term("zone In a", "metadata.name In other"))},
		"nodeSelector and a term":    {spec: "nodeSelector: {zone: a}, " + anyOf(term("gpu DoesNotExist")), matches: true},
		"only the term holds":        {spec: "nodeSelector: {zone: b}, " + anyOf(term("zone Exists"))},
		"only nodeSelector holds":    {spec: "nodeSelector: {zone: a}, " + anyOf(term("zone NotIn a"))},
		"a long name":                {spec: anyOf(term("metadata.name In " + long)), matches: true},
		"an excluded name":           {spec: anyOf(term("metadata.name NotIn " + long))},
		"another field is empty":     {spec: anyOf(term("spec.name NotIn " + long)), matches: true},
		"two names":                  {spec: anyOf(term("metadata.name In other " + long)), err: "[0].matchFields[0].values"},
		"a field that must exist":    {spec: anyOf(term("metadata.name Exists")), err: "[0].matchFields[0].operator"},
		"an invalid term":            {spec: anyOf(term("zone Exists", "cores Gt -1")), err: "[0].matchExpressions[1].values[0]"},
		"an invalid negative term":   {spec: anyOf(term("gpu NotIn")), err: "[0].matchExpressions[0].values"},
		"beside an invalid term":     {spec: anyOf(term("zone In a"), term("zone Is a")), matches: true, err: "[1].matchExpressions[0].operator"},
		"preferences do not exclude": {spec: preferring(weighted("1", term("zone In b"))), matches: true},
	} {
		t.Run(name, func(t *testing.T) {
			rules := rulesOf(t, c.spec)
			assert.Equal(t, c.matches, rules.Matches(node))
			assert.Equal(t, c.matches, rules.Explain(node) == nil)
			if c.err == "" {
				assert.NoError(t, rules.Err())
			} else {
				assert.ErrorContains(t, rules.Err(), terms+c.err)
			}
		})
	}
}

func TestANodeWithoutANamePassesMatchFields(t *testing.T) {
	assert.True(t, rulesOf(t, anyOf(term("metadata.name In a"))).Matches(&corev1.Node{}))
}

func TestScore(t *testing.T) {
	rules := rulesOf(t, preferring(
		weighted("0", term("zone Is a")), weighted("50", "{}"), weighted("10", term("zone In a")),
		weighted("5", term("metadata.name In one")), weighted("100", term("zone Gt a")),
	))
	assert.Equal(t, int64(15), rules.Score(nodeOf("one", set{"zone": "a"})))
	assert.Equal(t, int64(5), rules.Score(nodeOf("one", nil)))
	assert.Zero(t, rules.Score(nodeOf("two", set{"zone": "b"})))
	require.Len(t, rules.Preferred(), 3)
	assert.Equal(t, int32(10), rules.Preferred()[0].Weight())
	assert.EqualError(t, rules.Err(), "spec.affinity.nodeAffinity."+preferred+
		`[4].preference.matchExpressions[0].values[0]: Invalid value: "a": the bound of Gt must be an integer that fits in 64 bits`)
}

func TestExplain(t *testing.T) {
	rules := rulesOf(t, "nodeSelector: {disk: ssd}", anyOf(term("zone Exists", "cores Gt 8", "metadata.name NotIn one"), "{}"))
	disk := reason.Reason{Code: reason.LabelMissing, Field: "spec.nodeSelector[disk]", Subject: "disk", Want: "disk=ssd"}
	assert.Equal(t, []reason.Reason{
		disk,
		{Code: reason.LabelMismatch, Field: terms + "[0].matchExpressions[1]", Subject: "cores", Want: "cores>8", Found: "cores=8"},
		{Code: reason.NodeNameMismatch, Field: terms + "[0].matchFields[0]", Want: "metadata.name!=one", Found: "one"},
		{Code: reason.MatchesNothing, Field: terms + "[1]"},
	}, rules.Explain(nodeOf("one", set{"zone": "a", "cores": "8"})))
	assert.Equal(t, []reason.Reason{disk}, rules.Explain(nodeOf("two", set{"zone": "a", "cores": "9"})))
}

func TestMayMatchAgainstBruteForce(t *testing.T) {
	test := func(r *rand.Rand) string {
		return proptest.Pick(r, "a In 1", "a NotIn 1", "a Gt 1", "a DoesNotExist", "a Is 1", "b In 1 2", "b NotIn 2", "b Exists", "b DoesNotExist",
			"metadata.name In x", "metadata.name In xx", "metadata.name NotIn x", "metadata.name NotIn xx", "spec.x In x", "spec.x NotIn x")
	}
	draw := func(r *rand.Rand) []string {
		terms := proptest.List(r, 0, 2, func(r *rand.Rand) string { return term(proptest.List(r, 0, 3, test)...) })
		return proptest.Some(r, 1, 2, anyOf(terms...), proptest.Pick(r, "nodeSelector: {a: '1'}", "nodeSelector: {b: '2'}"))
	}
	var nodes []*corev1.Node
	for _, name := range []string{"x", "xx", "other"} {
		for _, labels := range []set{{}, {"a": "1"}, {"a": "2"}} {
			nodes = append(nodes, nodeOf(name, labels))
			for _, b := range []string{"1", "2"} {
				nodes = append(nodes, nodeOf(name, set{"b": b}))
				maps.Copy(nodes[len(nodes)-1].Labels, labels)
			}
		}
	}
	proptest.ForAll(t, 1500, draw, func(t require.TestingT, fields []string) {
		rules := rulesOf(t, fields...)
		for _, known := range []set{nil, {"a": "1"}, {"a": "2"}, {"a": "1", "b": "2"}} {
			want := slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return selector.FromMap(known).Matches(n.Labels) && rules.Matches(n) })
			require.Equal(t, want, rules.MayMatch(known), known)
		}
		for _, node := range nodes {
			for _, term := range rules.Required() {
				require.Equal(t, term.Matches(node), term.Labels().Matches(node.Labels) && term.MatchesName(node.Name))
			}
		}
	})
}

func TestRequirements(t *testing.T) {
	written := []corev1.NodeSelectorRequirement{
		{Key: "cores", Operator: corev1.NodeSelectorOpLt, Values: []string{"8"}}, {Key: "gpu", Operator: corev1.NodeSelectorOpDoesNotExist},
	}
	s, err := affinity.FromRequirements(written)
	require.NoError(t, err)
	assert.Equal(t, "cores<8,!gpu", s.String())
	assert.Equal(t, written, affinity.ToRequirements(s))

	_, err = affinity.FromRequirements([]corev1.NodeSelectorRequirement{{Key: "k"}})
	assert.ErrorContains(t, err, "requirements[0].operator")
}

func TestMatchesAndScoreDoNotAllocate(t *testing.T) {
	node, invalid := nodeOf("one", set{"zone": "a", "cores": "many"}), term("zone Is a")
	rules := rulesOf(t, "nodeSelector: {zone: a}", anyOf(invalid, term("cores Gt 4"), term("zone In a b", "metadata.name In one")))
	wishes := rulesOf(t, preferring(weighted("1", invalid), weighted("2", term("zone Exists"))))
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		if !rules.Matches(node) || wishes.Score(node) != 2 {
			t.Error("wrong answer")
		}
	}))
}

func TestPitfallBadInputShownAsAMismatch(t *testing.T) {
	rules, node := rulesOf(t, anyOf(term("version Gt 150.1"))), nodeOf("n", set{"version": "500"})
	assert.False(t, rules.Matches(node))
	reasons := rules.Explain(node)
	require.Len(t, reasons, 1)
	assert.Equal(t, reason.InvalidTerm, reasons[0].Code)
	assert.Equal(t, terms+"[0].matchExpressions[0].values[0]", reasons[0].Field)
	assert.Contains(t, reasons[0].String(), "must be an integer")
}

func TestPitfallUnknownReadAsAbsent(t *testing.T) {
	for _, spec := range []string{"nodeSelector: {disk: ssd}", anyOf(term("disk In ssd"))} {
		assert.True(t, rulesOf(t, spec).MayMatch(set{"zone": "a"}), spec)
	}
}

func TestPitfallAbsentReadAsUnknown(t *testing.T) {
	for _, spec := range []string{"nodeSelector: {size: 24xlarge}", anyOf(term("size In 24xlarge"))} {
		assert.False(t, rulesOf(t, spec).Matches(nodeOf("n", set{"zone": "a"})), spec)
	}
}

func TestPitfallAbsentReadAsEmpty(t *testing.T) {
	rules := rulesOf(t, "nodeSelector: {dev/main: ''}")
	assert.True(t, rules.Matches(nodeOf("a", set{"dev/main": ""})))
	assert.False(t, rules.Matches(nodeOf("b", nil)))
}

func TestPitfallTheCallersObjectChanged(t *testing.T) {
	pod := podOf(t, preferring(weighted("1", term("zone In c a b", "cores Exists")), weighted("100", term("zone NotIn b a"))))
	before := pod.DeepCopy()
	assert.Equal(t, int64(101), affinity.CompileNode(&pod.Spec).Score(nodeOf("n", set{"zone": "c", "cores": "1"})))
	assert.Empty(t, affinity.Lint(pod))
	assert.Equal(t, before, pod)
}
