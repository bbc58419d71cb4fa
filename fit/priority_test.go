package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

func priorityClasses() []schedulingv1.PriorityClass {
	return *fromYAML[[]schedulingv1.PriorityClass](`[
		{metadata: {name: batch}, value: -10, preemptionPolicy: Never},
		{metadata: {name: usual}, value: 7, globalDefault: true},
		{metadata: {name: modest}, value: 5, globalDefault: true}]`)
}

func TestResolvePriority(t *testing.T) {
	for spec, want := range map[string]struct {
		class    string
		priority int32
		policy   corev1.PreemptionPolicy
	}{
		"priorityClassName: batch":              {"batch", -10, corev1.PreemptNever},
		"priorityClassName: usual, priority: 7": {"usual", 7, corev1.PreemptLowerPriority},
		"":                                      {"modest", 5, corev1.PreemptLowerPriority},
		"priorityClassName: system-cluster-critical": {"system-cluster-critical", 2_000_000_000, corev1.PreemptLowerPriority},
		"priorityClassName: system-node-critical":    {"system-node-critical", 2_000_001_000, corev1.PreemptLowerPriority},
	} {
		pod, err := fit.ResolvePriority(podOf("p", "", spec), priorityClasses())
		require.NoError(t, err, spec)
		assert.Equal(t, want.class, pod.Spec.PriorityClassName)
		assert.Equal(t, want.priority, *pod.Spec.Priority)
		assert.Equal(t, want.policy, *pod.Spec.PreemptionPolicy)
	}
	pod, err := fit.ResolvePriority(podOf("p", "", ""), nil)
	require.NoError(t, err)
	assert.Zero(t, *pod.Spec.Priority)
}

func TestResolvePriorityRefuses(t *testing.T) {
	for spec, code := range map[string]reason.Code{
		"priorityClassName: gone":                           reason.PriorityClassMissing,
		"priorityClassName: usual, priority: 8":             reason.PriorityConflict,
		"priorityClassName: usual, preemptionPolicy: Never": reason.PriorityConflict,
	} {
		_, err := fit.ResolvePriority(podOf("p", "", spec), priorityClasses())
		var refusal *fit.PriorityError
		require.ErrorAs(t, err, &refusal, spec)
		assert.Equal(t, code, refusal.Reason.Code)
		assert.True(t, apierrors.IsForbidden(err))
		require.ErrorAs(t, err, new(*apierrors.StatusError))
		assert.Equal(t, []reason.Reason{refusal.Reason}, reason.Of(err))
	}
}
