package live

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/conformance/internal/plane"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/release"
)

// podsPerScene is how many pods are tried on the same cluster, which takes a new scheduler.
const podsPerScene = 25

// question is a stored cluster and a submitted pod.
type question struct {
	sample.Scene
	Pod *corev1.Pod `json:"pod"`
}

func (q question) cluster(t *testing.T, r release.Release) *fit.Cluster {
	cluster, err := fit.New(fit.Config{Release: r})
	require.NoError(t, err)
	for _, node := range q.Nodes {
		cluster.SetNode(node)
	}
	for _, pod := range q.Pods {
		cluster.SetPod(pod)
	}
	return cluster
}

func (r *round) scheduling(t *testing.T) {
	for i, size := range r.inGroups(podsPerScene) {
		t.Run(numbered("scene", i), func(t *testing.T) {
			r.Store(t, sample.LivelyScene(r.rand))
			scene, scheduler := r.Scene(t), r.Observe(t)
			for j := range size {
				q := question{scene, sample.Newcomer(r.rand, numbered("probe", j))}
				r.try(t, q, func(t *testing.T) string {
					cluster, theirs := q.cluster(t, r.Release), scheduler.Decide(t, q.Pod)
					result := cluster.Check(theirs.Pod)
					require.ElementsMatch(t, theirs.Feasible, result.Feasible())
					require.Equal(t, theirs.Message, result.Message())
					return compareScores(t, cluster, theirs)
				})
			}
		})
	}
}

func compareScores(t *testing.T, cluster *fit.Cluster, theirs plane.Decision) (outcome string) {
	t.Helper()
	scores, err := cluster.Rank(theirs.Pod)
	if theirs.ScoreError != "" {
		require.Error(t, err, theirs.ScoreError)
		return "scoring failed"
	}
	require.NoError(t, err)
	require.Len(t, scores, len(theirs.Feasible))
	switch len(scores) {
	case 0:
		return "pending"
	case 1:
		return "one node"
	}
	// The log has weighted scores, and none for a plugin that was skipped.
	isZero := func(_ string, score int64) bool { return score == 0 }
	for _, s := range scores {
		want, got := theirs.Scores[s.Node], map[string]int64{
			"TaintToleration": 3 * s.TaintToleration, "NodeAffinity": 2 * s.NodeAffinity,
			"InterPodAffinity": 2 * s.InterPodAffinity, "PodTopologySpread": 2 * s.PodTopologySpread,
			"NodeResourcesFit": s.NodeResourcesFit, "NodeResourcesBalancedAllocation": s.BalancedAllocation, "VolumeBinding": s.VolumeBinding,
		}
		maps.DeleteFunc(want, isZero)
		maps.DeleteFunc(got, isZero)
		require.Equal(t, want, got, s.Node)
		var total int64
		for _, score := range want {
			total += score
		}
		require.Equal(t, total, s.Total, s.Node)
	}
	return "ranked"
}

// preemption lets the victims of each pod stay, terminating, for the pods after it.
func (r *round) preemption(t *testing.T) {
	for i, size := range r.inGroups(podsPerScene) {
		t.Run(numbered("scene", i), func(t *testing.T) {
			r.Store(t, sample.CrowdedScene(r.rand))
			scheduler := r.Observe(t)
			for j := range size {
				q := question{r.Scene(t), sample.Preemptor(r.rand, numbered("preemptor", j))}
				if proptest.Chance(r.rand, 0.2) {
					nominate(q.Pod, proptest.Pick(r.rand, q.Nodes...).Name)
				}
				r.try(t, q, func(t *testing.T) string { return r.comparePreemption(t, q, scheduler.Decide(t, q.Pod)) })
			}
		})
	}
}

// nominate spares a node whose name the pod's affinity rules out, which no scheduler would nominate.
func nominate(pod *corev1.Pod, node string) {
	terms := affinity.CompileNode(&pod.Spec).Required()
	if len(terms) == 0 || slices.ContainsFunc(terms, func(term affinity.NodeTerm) bool { return term.MatchesName(node) }) {
		pod.Status.NominatedNodeName = node
	}
}

func (r *round) comparePreemption(t *testing.T, q question, theirs plane.Decision) (outcome string) {
	t.Helper()
	resolved, err := fit.ResolvePriority(q.Pod, sample.PriorityClasses())
	require.NoError(t, err)
	require.Equal(t, theirs.Pod.Spec.Priority, resolved.Spec.Priority)
	require.Equal(t, theirs.Pod.Spec.PreemptionPolicy, resolved.Spec.PreemptionPolicy)

	cluster := q.cluster(t, r.Release)
	result := cluster.Check(theirs.Pod)
	// A pod that fits on its nominated node is tried on no other.
	require.Subset(t, result.Feasible(), theirs.Feasible)
	require.Equal(t, theirs.Message, result.Message())
	ours, ok := cluster.Preempt(theirs.Pod, q.Budgets...)
	require.Equal(t, theirs.Nominated, ours.Node, "the scheduler's victims: %v; ours: %v", theirs.Victims, ours.Victims)
	require.ElementsMatch(t, theirs.Victims, ours.Victims)
	switch {
	case result.Count() > 0:
		return "fits"
	case !ok:
		return "pending"
	case ours.BudgetViolations > 0:
		return "preempts over a budget"
	}
	return "preempts"
}
