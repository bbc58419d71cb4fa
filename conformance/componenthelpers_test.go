package conformance_test

import (
	"math/rand"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/taint"
)

func TestTaintsAgreeWithComponentHelpers(t *testing.T) {
	type meeting struct {
		tolerations []corev1.Toleration
		taints      []corev1.Taint
	}
	draw := func(r *rand.Rand) meeting {
		return meeting{proptest.List(r, 0, 5, sample.DoubtfulToleration), sample.Taints(r, 4)}
	}
	proptest.ForAll(t, 5000, draw, func(t require.TestingT, m meeting) {
		want, wantFound := schedulinghelper.FindMatchingUntoleratedTaint(m.taints, m.tolerations, func(t *corev1.Taint) bool {
			return t.Effect != corev1.TaintEffectPreferNoSchedule
		})
		got, found := taint.Untolerated(m.tolerations, m.taints)
		require.Equal(t, wantFound, found)
		require.Equal(t, want, got)
		for _, one := range m.taints {
			require.Equal(t, schedulinghelper.TolerationsTolerateTaint(m.tolerations, &one), taint.Tolerates(m.tolerations, one))
		}
	})
}

func TestPodTotalsAgreeWithComponentHelpers(t *testing.T) {
	draw := func(r *rand.Rand) *corev1.Pod { return sample.DrawScales(r).Resizing(r) }
	proptest.ForAll(t, 5000, draw, func(t require.TestingT, pod *corev1.Pod) {
		options := resourcehelper.PodResourcesOptions{UseStatusResources: true}
		// Upstream gets a copy, as it may add overhead into an amount that the pod shares.
		for _, pair := range [][2]corev1.ResourceList{
			{resourcehelper.PodRequests(pod.DeepCopy(), options), limits.PodRequests(pod)},
			{resourcehelper.PodLimits(pod.DeepCopy(), options), limits.PodLimits(pod)},
		} {
			require.True(t, equality.Semantic.DeepEqual(pair[0], pair[1]), "upstream has %v, and we have %v", pair[0], pair[1])
		}
	})
}
