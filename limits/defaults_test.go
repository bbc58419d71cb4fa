package limits_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

func TestOtherPackagesReadASubmittedPodAsAdmitStoresIt(t *testing.T) {
	proptest.ForAll(t, 500, drawSubmission, func(t require.TestingT, s submission) {
		for _, r := range []release.Release{{}, release.Newest()} {
			written := s.Pod.DeepCopy()
			read := resources.Defaulted(s.Pod, r)
			require.Equal(t, written, s.Pod)
			if stored, err := limits.Compile().For(r).Admit(s.Pod); err == nil {
				require.True(t, equality.Semantic.DeepEqual(stored.Spec, read.Spec), "%v", read.Spec)
			}
			if stored, err := compile(s.Ranges).For(r).Admit(s.Pod); err == nil {
				require.True(t, equality.Semantic.DeepEqual(stored, resources.Defaulted(stored, r)))
			}
		}
	})
}

func TestAStoredPodIsReadWithoutACopy(t *testing.T) {
	pod := podOf("cpu=1/2 memory=0/1Gi; init cpu=1m; overhead cpu=1")
	assert.Same(t, pod, resources.Defaulted(pod, release.Release{}))

	pod = podOf("cpu=1/2; pod memory=1Gi")
	pod.UID = "created by an earlier release"
	requireResources(t, "cpu=1/2; pod memory=1Gi", &resources.Defaulted(pod, release.Newest()).Spec)
}

func TestEachPortIsAHostPortUnderHostNetwork(t *testing.T) {
	spec := &corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: 80}}}}}
	assert.Empty(t, hostport.Of(spec))
	spec.HostNetwork = true
	require.Len(t, hostport.Of(spec), 1)
	assert.Equal(t, "80/TCP", hostport.Of(spec)[0].String())
}
