package podspec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/release"
)

func TestWithFinalSelectors(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"hash": "new", "team": "a"}}}
	assert.Same(t, pod, WithFinalSelectors(pod))

	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{LabelSelector: &metav1.LabelSelector{}, MatchLabelKeys: []string{"hash", "absent"}, MismatchLabelKeys: []string{"team"}},
	}}}
	selectorOf := func(pod *corev1.Pod) string {
		return metav1.FormatLabelSelector(AffinityTerms(&pod.Spec)[0].LabelSelector)
	}
	final := WithFinalSelectors(pod)
	assert.Equal(t, "hash in (new),team notin (a)", selectorOf(final))
	assert.Same(t, final, WithFinalSelectors(final))
	assert.Equal(t, "<none>", selectorOf(pod), "the argument is unchanged")

	stored := pod.DeepCopy()
	stored.UID = "1"
	assert.Equal(t, "<none>", selectorOf(WithFinalSelectors(stored)), "the labels came after its creation")

	MergeLabelKeys(pod, release.Release{})
	pod.Labels["hash"] = "newer"
	assert.Equal(t, "hash in (new),team notin (a)", selectorOf(WithFinalSelectors(pod)))
}
