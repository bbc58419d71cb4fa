package fit_test

import (
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/selector"
)

func copies[T interface{ DeepCopy() T }](objects []T) (all []T) {
	for _, object := range objects {
		all = append(all, object.DeepCopy())
	}
	return all
}

func (s scene) deepCopy() scene {
	return scene{world{Nodes: copies(s.Nodes), Pods: copies(s.Pods), Namespaces: copies(s.Namespaces)}, copies(s.Probes)}
}

// drawDoubtfulScene adds pods that the API server might refuse, both running and asked about.
func drawDoubtfulScene(r *rand.Rand) scene {
	s := drawScene(r)
	s.Probes = append(s.Probes, sample.DoubtfulPod(r), sample.DoubtfulPod(r))
	s.Pods = append(s.Pods, bound(sample.DoubtfulPod(r), s.Nodes[0].Name))
	return s
}

func TestPitfallTheCallersObjectChanged(t *testing.T) {
	proptest.ForAll(t, 100, drawDoubtfulScene, func(t require.TestingT, s scene) {
		before, c := s.deepCopy(), s.build()
		for _, pod := range s.Probes {
			ask(c, pod)
			_, _ = fit.ResolvePriority(pod, priorityClasses())
		}
		c.CheckNode(s.Nodes[0])
		require.Equal(t, before, s.deepCopy())
	})
}

func TestArgumentsAndResultsAreNotRetained(t *testing.T) {
	proptest.ForAll(t, 50, drawDoubtfulScene, func(t require.TestingT, s scene) {
		given := s.deepCopy()
		c := given.build()
		proptest.Scramble(&given.world)
		proptest.Scramble(c.Node(s.Nodes[0].Name))
		proptest.Scramble(c.Nodes())
		requireSameAnswers(t, s.build(), c, s.Probes)
		require.Equal(t, s.build().CheckNode(s.Nodes[0]), c.CheckNode(s.Nodes[0]))
	})
}

func TestNilAndZeroValues(t *testing.T) {
	for _, c := range []*fit.Cluster{nil, {}, clusterOf([]*corev1.Node{{}, nodeOf("a", "")})} {
		c.SetNode(nil)
		c.SetPod(nil)
		c.SetNamespace(nil)
		c.SetPod(&corev1.Pod{})
		c.SetNamespace(&corev1.Namespace{})
		c.DeleteNode("absent")
		c.DeletePod("", "")
		c.DeleteNamespace("")
		assert.Equal(t, answers{Feasible: []string{}, Moves: []string{}, Explanation: fit.Explanation{Message: "no pod was given"}, Fixes: "[]"}, ask(c, nil))
		assert.Equal(t, ask(c, &corev1.Pod{}), ask(c.Clone(), &corev1.Pod{}))
		assert.Zero(t, c.CheckWithin(&corev1.Pod{}, selector.Selector{}).Count())
		assert.Empty(t, c.CheckNode(nil))
		assert.Empty(t, c.CheckNode(&corev1.Node{}))
		assert.Empty(t, c.PodsOn(""))
		_, ok := c.Preempt(&corev1.Pod{}, policyv1.PodDisruptionBudget{})
		assert.False(t, ok)
	}
	assert.Equal(t, "no nodes available to schedule pods", fit.Result{}.Message())
	assert.Empty(t, fit.Explanation{}.Summary())
	_, err := fit.ResolvePriority(nil, nil)
	assert.Error(t, err)
}
