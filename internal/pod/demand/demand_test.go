package demand

import (
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/release"
)

func drawList(r *rand.Rand) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range proptest.Some(r, 0, 3, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage) {
		list[name] = resource.MustParse(proptest.Pick(r, "0", "1", "2", "3", "7", "1Ki", "1.5Gi", "2e3", proptest.Pick(r, "250m", "100u", "-1", "9Ei")))
	}
	return list
}

func drawPod(r *rand.Rand) *corev1.Pod {
	pod := sample.Probe(r, "p")
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			containers[i].Resources.Requests = drawList(r)
			held := func() corev1.ResourceList {
				own := containers[i].Resources.Requests
				return proptest.Pick(r, own, own, own, own, nil, nil, drawList(r))
			}
			status := corev1.ContainerStatus{Name: containers[i].Name, AllocatedResources: held()}
			if proptest.Chance(r, 0.5) {
				status.Resources = &corev1.ResourceRequirements{Requests: held()}
			}
			statuses := proptest.Pick(r, &pod.Status.ContainerStatuses, &pod.Status.InitContainerStatuses)
			*statuses = append(*statuses, status)
		}
	}
	if proptest.Chance(r, 0.2) {
		pod.Spec.Overhead = drawList(r)
	}
	return pod
}

func TestTheQuickPathAgreesWithTheExactOne(t *testing.T) {
	taken := 0
	proptest.ForAll(t, 2000, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		pod, totals := drawPod(r), resources.Totals{Release: proptest.Pick(r, release.Release{}, release.Newest())}
		if proptest.Chance(r, 0.3) {
			totals.PodLevelStatus = newer.PodLevelStatus{Resources: &corev1.ResourceRequirements{Requests: drawList(r)}, AllocatedResources: proptest.Pick(r, nil, drawList(r))}
		}
		require.Equal(t, exact(pod, totals), Running(pod, totals.Release, totals.PodLevelStatus))
		require.Equal(t, exact(pod, resources.Totals{SkipStatus: true}), Incoming(pod))
		if _, ok := quick(&pod.Spec, &pod.Status, totals.PodLevelStatus); ok {
			taken++
		}
	})
	assert.Greater(t, taken, 500)
}

func TestAnOrdinaryPodIsTotalledWithoutAllocating(t *testing.T) {
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("1Gi")}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: requests}}}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Resources: &requests, AllocatedResources: requests.Requests}}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		Incoming(pod)
		Running(pod, release.Newest(), newer.PodLevelStatus{Resources: &requests, AllocatedResources: requests.Requests})
	}))
}

func TestOnlyResourcesThatTheSchedulerCountsAreScalars(t *testing.T) {
	list := corev1.ResourceList{"example.com/idle": resource.MustParse("0")}
	for _, name := range []corev1.ResourceName{"example.com/gpu", "hugepages-2Mi", "attachable-volumes-ebs", "kubernetes.io/x", "widgets", "requests.example.com/gpu"} {
		list[name] = resource.MustParse("1")
	}
	assert.Equal(t, []Scalar{{"attachable-volumes-ebs", 1}, {"example.com/gpu", 1}, {"hugepages-2Mi", 1}, {"kubernetes.io/x", 1}}, FromList(list).Scalars)
}
