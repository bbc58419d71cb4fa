package limits_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

func TestOtherPackagesReadASubmittedPodAsAdmitStoresIt(t *testing.T) {
	proptest.ForAll(t, 500, drawSubmission, func(t require.TestingT, s submission) {
		for _, r := range []release.Release{{}, parseRelease(t, "1.33"), release.Newest()} {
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

func parseRelease(t require.TestingT, text string) (r release.Release) {
	require.NoError(t, r.UnmarshalText([]byte(text)))
	return r
}

func TestPodLevelResourcesAreDroppedWithoutTheirGate(t *testing.T) {
	for _, text := range []string{"1.32", "1.33", "1.34,PodLevelResources=false"} {
		r, pod := parseRelease(t, text), podOf("cpu=2/2 memory=1/1; pod cpu=1/8 a.io/gpu=1")
		ranges := compile(rangesOf(t, "{type: Pod, max: {cpu: 4}}")).For(r)
		admitted, err := ranges.Admit(pod)
		require.NoError(t, err, text)
		assert.Nil(t, admitted.Spec.Resources, text)
		assert.Equal(t, corev1.PodQOSGuaranteed, limits.QOS(admitted), text)
		assert.Equal(t, corev1.PodQOSGuaranteed, resources.QOS(pod, r), text)
		assert.Equal(t, "cpu=2 memory=1", show(limits.Totals{Release: r}.Requests(pod)), text)

		repaired, err := ranges.Repair(podOf("cpu=5/5; pod cpu=1/1"))
		require.NoError(t, err, text)
		requireResources(t, "cpu=4/4; pod cpu=1/1", &repaired.Spec)
	}
	pod := podOf("cpu=2; pod cpu=3")
	assert.Equal(t, "cpu=3", show(limits.Totals{Release: parseRelease(t, "1.33,PodLevelResources=true")}.Requests(pod)))
}

func TestWhatDiffersInOlderReleases(t *testing.T) {
	pod := podOf("cpu=1; sidecar")
	pod.Labels = map[string]string{"hash": "1"}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{LabelSelector: &metav1.LabelSelector{}, MatchLabelKeys: []string{"hash"}}}
	pod.Spec.InitContainers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 81}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "a", Resources: &corev1.ResourceRequirements{Requests: amountsOf("cpu=2")}}}
	for text, want := range map[string]struct {
		requests, spread string
		ports            int
	}{
		"1.32": {"cpu=1", "<none>", 1},
		"1.33": {"cpu=2", "<none>", 1},
		"1.34": {"cpu=2", "hash in (1)", 2},
	} {
		r := parseRelease(t, text)
		admitted, err := limits.Ranges{}.For(r).Admit(pod)
		require.NoError(t, err)
		assert.Equal(t, want.spread, metav1.FormatLabelSelector(admitted.Spec.TopologySpreadConstraints[0].LabelSelector), text)
		assert.Equal(t, want.requests, show(limits.Totals{Release: r}.Requests(pod)), text)
		assert.Len(t, hostport.Scheduled(&pod.Spec, r), want.ports, text)
	}
}
