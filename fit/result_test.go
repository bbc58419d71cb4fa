package fit_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
)

func TestEveryWayToAskAboutANodeAgreesWithTheModel(t *testing.T) {
	proptest.ForAll(t, 150, drawScene, func(t require.TestingT, s scene) {
		c := s.build()
		for _, pod := range s.Probes {
			result, want := c.Check(pod), s.feasible(pod)
			require.ElementsMatch(t, want, slices.Collect(result.All()))
			for _, name := range append(c.Nodes(), "absent") {
				fits := slices.Contains(want, name)
				require.Equal(t, fits, result.Has(name))
				require.Equal(t, fits, c.CheckOn(pod, name).Count() == 1)
				require.Equal(t, fits, len(c.ExplainNode(pod, name)) == 0)
			}
			for _, n := range c.Explain(pod).Nodes {
				require.Equal(t, n.Reasons, c.ExplainNode(pod, n.Node))
			}
			scores, err := c.Rank(pod)
			best, outcome := c.Best(pod)
			require.Equal(t, err != nil, outcome.Err() != nil)
			require.Equal(t, append(scores, fit.NodeScore{})[0].Node, best)
		}
	})
}

func TestAllKeepsTheOrderInWhichNodesWereSet(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("c", ""), nodeOf("a", ""), nodeOf("b", ""), nodeOf("c", "set: again")})
	assert.Equal(t, []string{"c", "a", "b"}, slices.Collect(c.Check(&corev1.Pod{}).All()))
}

func TestVerdict(t *testing.T) {
	const claim, huge = "resourceClaims: [{name: c}], ", "containers: [{resources: {requests: {cpu: 5}}}]"
	w := world{Nodes: []*corev1.Node{nodeOf("a", "")}}
	for _, c := range []struct {
		release, spec string
		want          reason.Verdict
	}{
		{"1.34", "", reason.Yes},
		{"1.34", huge, reason.No},
		{"1.34", claim, reason.Unknown},
		{"1.34", claim + huge, reason.No},
		{"1.34", "schedulerName: other", reason.Unknown},
		{"1.34", "schedulerName: other, " + huge, reason.Unknown},
		{"1.34", "schedulerName: other, schedulingGates: [{name: g}]", reason.No},
		{"1.99", "", reason.Unknown},
		{"1.99", "nodeName: a", reason.Unknown},
		{"1.99", huge, reason.Unknown},
		{"1.35", requesting("deviceclass.resource.kubernetes.io/gpu: 1"), reason.No},
		{"1.36", requesting("deviceclass.resource.kubernetes.io/gpu: 1"), reason.Unknown},
	} {
		result := w.buildWith(fit.Config{Release: version(c.release)}).Check(podOf("p", "", c.spec))
		assert.Equal(t, c.want, result.Verdict(), c)
	}
	assert.Equal(t, reason.No, fit.Result{}.Verdict())
}

func TestEveryQuestionSaysWhatItLeftUnchecked(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a", "")}, podOf("low", "", "nodeName: a, "+requesting("cpu: 3")))
	small, large := podOf("p", "", "resourceClaims: [{name: c}]"), podOf("p", "", "priority: 1, resourceClaims: [{name: c}], "+requesting("cpu: 1500m"))
	want := c.Check(small).NotChecked()
	require.Len(t, want, 1)

	preemption, _ := c.Preempt(large)
	replicas, first := c.ReplicasUpTo(small, 7)
	scores, err := c.Rank(small)
	require.NoError(t, err)
	assert.Equal(t, want, preemption.NotChecked)
	assert.Equal(t, want, first.NotChecked())
	assert.Equal(t, 7, replicas)
	assert.Equal(t, want, c.Fixes(large)[0].NotChecked)
	assert.True(t, scores[0].NotChecked)
}

func TestAResultPrintsAndMarshals(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("b", ""), nodeOf("a", ""), nodeOf("c", "", "unschedulable: true")})
	result := c.Check(podOf("p", "", ""))
	assert.Equal(t, "2/3 nodes are available.", fmt.Sprint(result))
	text, err := json.Marshal(result)
	require.NoError(t, err)
	assert.JSONEq(t, `{"verdict": "yes", "nodes": 3, "feasible": ["a", "b"],
		"rejections": [{"code": "NodeCordoned", "text": "node(s) were unschedulable", "nodes": 1}]}`, string(text))

	const badPreference = `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
		{weight: 1, preference: {matchExpressions: [{key: k, operator: Gt, values: [x]}]}}]}}`
	_, failed := c.Best(podOf("p", "", badPreference))
	require.Error(t, failed.Err())
	results := []fit.Result{{}, result, failed, c.Check(nil)}
	for _, spec := range []string{requesting("cpu: 9, memory: 9Gi"), "schedulingGates: [{name: g}]", "schedulerName: x", "topologySpreadConstraints: [{}]"} {
		results = append(results, c.Check(podOf("p", "", spec)))
	}
	for _, want := range results {
		var got fit.Result
		text, err := json.Marshal(want)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &got))
		again, err := json.Marshal(got)
		require.NoError(t, err)
		assert.JSONEq(t, string(text), string(again))
		assert.Equal(t, want.Has("a"), got.Has("a"))
	}
}

func TestAnInvalidConstraintHasOneCode(t *testing.T) {
	c, pod := clusterOf([]*corev1.Node{nodeOf("a", "zone: a")}), podOf("p", "", spreading("app: web", "zone"))
	pod.Spec.TopologySpreadConstraints[0].MaxSkew = 0
	assert.Equal(t, reason.InvalidTerm, c.Check(pod).Rejections()[0].Code)
	assert.Equal(t, []reason.Code{reason.InvalidTerm}, codes(c.Explain(pod).Nodes[0].Reasons))
}

func TestAGatedPodIsNotTried(t *testing.T) {
	c, pod := clusterOf([]*corev1.Node{nodeOf("a", "")}), podOf("p", "", "priority: 9, schedulingGates: [{name: quota}]")
	result, want := c.Check(pod), []reason.Reason{{Code: reason.SchedulingGated, Field: "spec.schedulingGates[0]", Subject: "quota"}}
	assert.False(t, result.Tried())
	assert.Zero(t, result.Count()+c.Replicas(pod)+len(c.Fixes(pod)))
	assert.Equal(t, "Scheduling is blocked due to non-empty scheduling gates", result.Message())
	assert.Equal(t, want, result.Reasons())
	assert.Equal(t, want, c.Explain(pod).Nodes[0].Reasons)
	preemption, _ := c.Preempt(pod)
	assert.Equal(t, want[0], preemption.Reason)
}
