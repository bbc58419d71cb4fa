package affinity_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/selector"
)

const web = "labelSelector: {matchLabels: {app: web}}"

func near(fields string) string {
	return "affinity: {podAffinity: {" + required + ": [{" + fields + "}]}}"
}

func spreading(fields string) string {
	return "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + fields + "}]"
}

func otherPod(namespace string, labels set) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: labels}}
}

func TestNamespacesOfATerm(t *testing.T) {
	namespaces := map[string]set{"own": nil, "a": {"team": "x"}, "b": {"team": "y"}, "c": nil}
	for fields, want := range map[string][]string{
		"":                      {"own"},
		"namespaces: []":        {"own"},
		"namespaces: [c, a, c]": {"a", "c"},
		"namespaceSelector: {}": {"own", "a", "b", "c"},
		"namespaceSelector: {matchLabels: {team: x}}":                                        {"a"},
		"namespaceSelector: {matchLabels: {team: x}}, namespaces: [b]":                       {"a", "b"},
		"namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [x]}]}": {"own", "b", "c"},
	} {
		pod := podOf(t, near(web+", "+fields))
		pod.Namespace = "own"
		term := affinity.CompilePod(pod).Affinity()[0]
		var got []string
		for name, labels := range namespaces {
			if term.Matches(otherPod(name, set{"app": "web"}), labels) {
				got = append(got, name)
			}
			assert.False(t, term.Matches(otherPod(name, set{"app": "db"}), labels))
		}
		assert.ElementsMatch(t, want, got, fields)
	}
}

func TestPodsOfATerm(t *testing.T) {
	terminating := otherPod("", nil)
	terminating.DeletionTimestamp = &metav1.Time{}
	for fields, matches := range map[string]bool{"": false, "labelSelector: {}": true} {
		term := affinity.CompilePod(podOf(t, near(fields))).Affinity()[0]
		assert.Equal(t, matches, term.Matches(terminating, nil), fields)
		assert.Equal(t, matches, term.Matches(otherPod("default", nil), nil), fields)
	}
}

func TestLabelKeys(t *testing.T) {
	having := func(operator, value string) string {
		return "labelSelector: {matchExpressions: [{key: rev, operator: " + operator + ", values: [" + value + "]}]}"
	}
	for name, c := range map[string]struct {
		uid          types.UID
		fields, want string
	}{
		"match":                      {"", web + ", matchLabelKeys: [rev, absent]", "app=web,rev in (v2)"},
		"mismatch":                   {"", web + ", mismatchLabelKeys: [rev, absent]", "app=web,rev notin (v2)"},
		"a nil selector stays nil":   {"", "matchLabelKeys: [rev]", selector.Selector{}.String()},
		"admitted, match":            {"", having("In", "v2") + ", matchLabelKeys: [rev]", "rev in (v2)"},
		"admitted, mismatch":         {"", having("NotIn", "v2") + ", mismatchLabelKeys: [rev]", "rev notin (v2)"},
		"admitted, then relabelled":  {"", having("In", "v1") + ", matchLabelKeys: [rev]", "rev in (v1)"},
		"the author's own NotIn":     {"", having("NotIn", "v1") + ", mismatchLabelKeys: [rev]", "rev notin (v1),rev notin (v2)"},
		"the author's own In":        {"", having("In", "v2") + ", mismatchLabelKeys: [rev]", "rev in (v2),rev notin (v2)"},
		"a list is not the server's": {"", having("In", "v2, v3") + ", matchLabelKeys: [rev]", "rev in (v2,v3),rev in (v2)"},
		"stored, then relabelled":    {"uid", having("NotIn", "v1") + ", mismatchLabelKeys: [rev]", "rev notin (v1)"},
		"stored, then labelled":      {"uid", web + ", matchLabelKeys: [rev]", "app=web"},
	} {
		pod := podOf(t, near(c.fields))
		pod.UID, pod.Labels = c.uid, set{"rev": "v2"}
		got := affinity.CompilePod(pod).Affinity()[0].Selector()
		assert.Equal(t, c.want, got.String(), name)
		parsed, err := selector.Parse(c.want)
		require.NoError(t, err)
		assert.True(t, parsed.Equivalent(got), name)
	}
}

func TestAnInvalidMismatchKeyExcludesNoValidPod(t *testing.T) {
	pod := podOf(t, near("labelSelector: {}, mismatchLabelKeys: ['a b']"))
	pod.Labels = set{"a b": "c"}
	got := affinity.CompilePod(pod).Affinity()[0].Selector()
	assert.True(t, selector.Everything().Implies(got))
	assert.Empty(t, got.Canonical())
}

func TestKindsOfTerms(t *testing.T) {
	both := func(key string) string {
		return "{" + required + ": [{topologyKey: " + key + "}], " + preferred + ": [{weight: 7, podAffinityTerm: {topologyKey: soft-" + key + "}}]}"
	}
	rules := affinity.CompilePod(podOf(t, "affinity: {podAffinity: "+both("near")+", podAntiAffinity: "+both("far")+"}"))
	var got [][]any
	for _, terms := range [][]affinity.PodTerm{rules.Affinity(), rules.AntiAffinity(), rules.Preferred()} {
		for _, term := range terms {
			got = append(got, []any{term.TopologyKey(), int(term.Weight()), term.Field()})
		}
	}
	assert.Equal(t, [][]any{
		{"near", 0, "spec.affinity.podAffinity." + required + "[0]"},
		{"far", 0, "spec.affinity.podAntiAffinity." + required + "[0]"},
		{"soft-near", 7, "spec.affinity.podAffinity." + preferred + "[0].podAffinityTerm"},
		{"soft-far", -7, "spec.affinity.podAntiAffinity." + preferred + "[0].podAffinityTerm"},
	}, got)
	assert.NoError(t, rules.Err())
}

func TestPodRulesErr(t *testing.T) {
	const bad = "{matchExpressions: [{key: k, operator: In}]}"
	for spec, want := range map[string]string{
		near("labelSelector: " + bad):                                         "podAffinity." + required + "[0].labelSelector.matchExpressions[0].values",
		near("namespaceSelector: " + bad):                                     "[0].namespaceSelector.matchExpressions[0].values",
		spreading("labelSelector: " + bad):                                    "spec.topologySpreadConstraints[0].labelSelector.",
		"topologySpreadConstraints: [{whenUnsatisfiable: ScheduleAnyway}]":    "spec.topologySpreadConstraints[0].maxSkew: Invalid value: 0: must be greater than zero",
		"topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: Never}]": `[0].whenUnsatisfiable: Invalid value: "Never": must be DoNotSchedule`,
	} {
		assert.ErrorContains(t, affinity.CompilePod(podOf(t, spec)).Err(), want)
	}
}

func TestSpreadDefaults(t *testing.T) {
	rules := affinity.CompilePod(podOf(t, `topologySpreadConstraints: [
		{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway},
		{topologyKey: rack, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, minDomains: 3, nodeAffinityPolicy: Ignore, nodeTaintsPolicy: Honor},
		{topologyKey: host, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Honor, nodeTaintsPolicy: Ignore}]`))
	require.NoError(t, rules.Err())
	assert.Equal(t, []affinity.Spread{
		{TopologyKey: "zone", MaxSkew: 1, MinDomains: 1, HonorsAffinity: true},
		{Index: 1, TopologyKey: "rack", MaxSkew: 2, MinDomains: 3, Required: true, HonorsTaints: true},
		{Index: 2, TopologyKey: "host", MaxSkew: 1, MinDomains: 1, Required: true, HonorsAffinity: true},
	}, rules.Spread())
}

func TestSpreadCounts(t *testing.T) {
	spread := func(fields string) affinity.Spread {
		pod := podOf(t, spreading(fields))
		pod.UID, pod.Labels = "stored", set{"rev": "v2"}
		return affinity.CompilePod(pod).Spread()[0]
	}
	same, older := otherPod("", set{"app": "web", "rev": "v2"}), otherPod("", set{"app": "web", "rev": "v1"})
	for fields, want := range map[string][2]bool{
		"": {}, "labelSelector: {}": {}, "matchLabelKeys: [rev]": {},
		web: {true, true}, web + ", matchLabelKeys: [absent]": {true, true},
		web + ", matchLabelKeys: [rev]": {true, false}, "labelSelector: {}, matchLabelKeys: [rev]": {true, false},
	} {
		assert.Equal(t, want, [2]bool{spread(fields).Counts(same), spread(fields).Counts(older)}, fields)
	}
	for _, phase := range []corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed} {
		older.Status.Phase = phase
		assert.False(t, spread(web).Counts(older), phase)
	}
	same.DeletionTimestamp = &metav1.Time{}
	assert.False(t, spread(web).Counts(same))
}

func TestSpreadSkew(t *testing.T) {
	counts, member := map[string]int{"a": 3, "b": 2, "c": 4}, set{"app": "web"}
	for _, c := range []struct {
		minDomains, domain string
		labels             set
		want               int
	}{
		{"1", "a", member, 2}, {"1", "b", member, 1}, {"1", "a", nil, 1}, {"3", "b", member, 1}, {"4", "b", member, 3},
	} {
		s := affinity.CompilePod(podOf(t, spreading(web+", minDomains: "+c.minDomains))).Spread()[0]
		assert.Equal(t, c.want, s.Skew(c.labels, c.domain, counts), c)
	}
}
