package karpenter_test

import (
	"math/rand"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpenter "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/selector"
)

var (
	requirementKeys   = []string{corev1.LabelTopologyZone, corev1.LabelArchStable, "team", "rack"}
	requirementValues = []string{"", "a", "b", "0", "1", "2", "3", "4", "5"}
)

type expressions []corev1.NodeSelectorRequirement

func drawExpressions(r *rand.Rand) expressions {
	return proptest.List(r, 0, 4, func(r *rand.Rand) corev1.NodeSelectorRequirement {
		e := corev1.NodeSelectorRequirement{
			Key:      proptest.Pick(r, requirementKeys...),
			Operator: proptest.Pick[corev1.NodeSelectorOperator](r, "In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"),
		}
		switch e.Operator {
		case "In", "NotIn":
			e.Values = proptest.Some(r, 1, 5, requirementValues...)
		case "Gt", "Lt", "Gte", "Lte":
			e.Values = []string{strconv.Itoa(1 + r.Intn(4))}
		}
		return e
	})
}

func (list expressions) compile(t require.TestingT) (selector.Selector, scheduling.Requirements) {
	s, err := affinity.FromRequirements(list)
	require.NoError(t, err)
	copies := make(expressions, len(list)) // Karpenter edits the values
	for i := range list {
		list[i].DeepCopyInto(&copies[i])
	}
	return s, scheduling.NewNodeSelectorRequirements(copies...)
}

// hidesPresence reports whether Karpenter forgets that a label must be present, as it does when a
// NotIn stands beside Exists or a bound.
func hidesPresence(ours selector.Selector, theirs scheduling.Requirements, key string) bool {
	return theirs.Has(key) && theirs.Get(key).Operator() == corev1.NodeSelectorOpNotIn && !ours.Values(key).AllowsAbsent()
}

func TestValuesAgreeWithKarpenter(t *testing.T) {
	compared := 0
	proptest.ForAll(t, 5000, drawExpressions, func(t require.TestingT, list expressions) {
		ours, theirs := list.compile(t)
		assert.ElementsMatch(t, theirs.Keys().UnsortedList(), slices.Collect(ours.Keys()))
		if !ours.Satisfiable() { // Karpenter reads such a key as DoesNotExist
			return
		}
		compared++
		for key := range theirs {
			values, requirement := ours.Values(key), theirs.Get(key)
			for _, value := range append(requirementValues, "99", "z") {
				require.Equal(t, requirement.Has(value), values.Has(value), "%s=%s", key, value)
			}
			operator := requirement.Operator()
			if listed, finite := values.List(); operator == corev1.NodeSelectorOpIn {
				require.True(t, finite, key)
				require.ElementsMatch(t, requirement.Values(), listed, key)
			}
			if !hidesPresence(ours, theirs, key) {
				require.Equal(t, operator == corev1.NodeSelectorOpNotIn || operator == corev1.NodeSelectorOpDoesNotExist, values.AllowsAbsent(), key)
			}
		}
	})
	assert.Greater(t, compared, 2500)
}

func TestCompatibleAgreesWithKarpenter(t *testing.T) {
	type input struct{ Pool, Pod expressions }
	draw := func(r *rand.Rand) input { return input{drawExpressions(r), drawExpressions(r)} }
	answers := map[bool]int{}
	proptest.ForAll(t, 20000, draw, func(t require.TestingT, in input) {
		pool, theirPool := in.Pool.compile(t)
		pod, theirPod := in.Pod.compile(t)
		got := pool.Compatible(pod, karpenter.WellKnownLabels.Has)
		if !pool.Satisfiable() || !pod.Satisfiable() {
			require.False(t, got)
			return
		}
		if slices.ContainsFunc(requirementKeys, func(key string) bool { return hidesPresence(pool, theirPool, key) || hidesPresence(pod, theirPod, key) }) {
			return
		}
		require.Equal(t, theirPool.IsCompatible(theirPod, scheduling.AllowUndefinedWellKnownLabels), got)
		require.Equal(t, theirPool.IsCompatible(theirPod), pool.Compatible(pod, nil))
		answers[got]++
	})
	t.Log("compared:", answers)
	assert.Greater(t, min(answers[true], answers[false]), 2000)
}
