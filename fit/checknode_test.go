package fit_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

func TestCheckNodeAgreesWithTheModel(t *testing.T) {
	proptest.ForAll(t, 200, drawScene, func(t require.TestingT, s scene) {
		for _, pod := range s.Probes {
			s.world = s.with(bound(pod, s.Nodes[0].Name))
		}
		c, changed := s.build(), s.Nodes[1].DeepCopy()
		changed.Name, changed.Labels[corev1.LabelHostname] = s.Nodes[0].Name, s.Nodes[0].Name
		after := s.world
		after.Nodes = append([]*corev1.Node{changed}, s.Nodes[1:]...)

		var wantBroken, wantEvicted, broken, evicted []string
		for _, p := range after.on(changed) {
			shunned := slices.ContainsFunc(changed.Spec.Taints, func(t corev1.Taint) bool {
				return t.Effect == corev1.TaintEffectNoSchedule && !taint.Tolerates(p.Spec.Tolerations, t)
			})
			if rest := after.without(p); shunned || !affinity.CompileNode(&p.Spec).Matches(changed) || rest.spreadRefusal(p, changed)+rest.affinityRefusal(p, changed) != "" {
				wantBroken = append(wantBroken, p.Name)
			}
			if _, goes := taint.EvictAfter(p.Spec.Tolerations, changed.Spec.Taints); goes {
				wantEvicted = append(wantEvicted, p.Name)
			}
		}
		for _, impact := range c.CheckNode(changed) {
			if len(impact.Broken) > 0 {
				broken = append(broken, impact.Pod.Name)
			}
			if impact.Evicted {
				evicted = append(evicted, impact.Pod.Name)
			}
		}
		require.ElementsMatch(t, wantBroken, broken)
		require.ElementsMatch(t, wantEvicted, evicted)
		requireSameAnswers(t, s.build(), c, s.Probes)
	})
}

func TestCheckNode(t *testing.T) {
	const likesSSD = `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
		{weight: 1, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}},
		{weight: 1, preference: {matchExpressions: [{key: never, operator: Exists}]}}]}}`
	const likesDB = `affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
		{weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}}]}}`
	const stays = "nodeName: a, tolerations: [{operator: Exists}], "
	c := clusterOf([]*corev1.Node{nodeOf("a", "disk: ssd, zone: z1"), nodeOf("b", "zone: z1")},
		podOf("db", "app: db", "nodeName: b"),
		podOf("content", "", stays),
		podOf("hasty", "", "nodeName: a"),
		podOf("likes-db", "", stays+likesDB),
		podOf("likes-ssd", "", stays+likesSSD),
		podOf("needs-ssd", "", stays+"nodeSelector: {disk: ssd}"),
		podOf("patient", "", "nodeName: a, tolerations: [{key: drain, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]"),
	)
	assert.Empty(t, c.CheckNode(c.Node("a")))
	assert.Empty(t, c.CheckNode(nodeOf("unknown", "")))

	type outcome struct {
		pod     string
		broken  []reason.Code
		lost    []reason.Code
		evicted bool
		after   time.Duration
	}
	var got []outcome
	for _, impact := range c.CheckNode(nodeOf("a", "disk: hdd, zone: z2", "taints: [{key: drain, effect: NoExecute}]")) {
		got = append(got, outcome{impact.Pod.Name, codes(impact.Broken), codes(impact.Lost), impact.Evicted, impact.EvictAfter})
	}
	assert.Equal(t, []outcome{
		{pod: "hasty", evicted: true},
		{pod: "likes-db", lost: []reason.Code{reason.PodAffinityUnmet}},
		{pod: "likes-ssd", lost: []reason.Code{reason.LabelMismatch}},
		{pod: "needs-ssd", broken: []reason.Code{reason.LabelMismatch}},
		{pod: "patient", evicted: true, after: time.Minute},
	}, got)
}

func TestCheckNodeDoesNotAddTheNode(t *testing.T) {
	c := clusterOf(nil, podOf("early", "", "nodeName: a, nodeSelector: {disk: ssd}"))
	assert.Len(t, c.CheckNode(nodeOf("a", "")), 1)
	assert.Empty(t, c.Nodes())
	assert.Len(t, c.PodsOn("a"), 1)
}

func codes(reasons []reason.Reason) (all []reason.Code) {
	for r := range slices.Values(reasons) {
		all = append(all, r.Code)
	}
	return all
}
