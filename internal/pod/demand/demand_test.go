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
	names := proptest.Some(r, 0, 3, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage)
	if proptest.Chance(r, 0.2) {
		names = append(names, proptest.Some(r, 1, 2, sample.GPU, sample.HugePages, "a.io/nic", "widgets", "")...)
	}
	list := corev1.ResourceList{}
	for _, name := range names {
		list[name] = resource.MustParse(proptest.Pick(r, "0", "1", "2", "3", "250m", "1.1Gi", "1.5Gi", "2e3", proptest.Pick(r, "7", "32Ti", "10.1Gi", "0.0001Ki", "-1.1Gi", "0e999999999", "100u", "-1", "-1m", "4Pi", "9Ei")))
	}
	return list
}

func drawPod(r *rand.Rand) *corev1.Pod {
	pod := sample.Probe(r, "p")
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			containers[i].Resources = corev1.ResourceRequirements{Requests: drawList(r), Limits: proptest.Pick(r, nil, drawList(r))}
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
	if proptest.Chance(r, 0.3) {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: drawList(r), Limits: proptest.Pick(r, nil, drawList(r))}
	}
	return pod
}

func TestTheQuickPathAgreesWithTheExactOne(t *testing.T) {
	type input struct {
		Pod    *corev1.Pod
		Totals resources.Totals
	}
	draw := func(r *rand.Rand) input {
		in := input{drawPod(r), resources.Totals{Release: proptest.Pick(r, release.Release{}, parse(t, "1.32"), parse(t, "1.33"), parse(t, "1.36"), release.Newest())}}
		if proptest.Chance(r, 0.3) {
			own := resources.Request.Of(in.Pod.Spec.Resources)
			in.Totals.PodLevelStatus = newer.PodLevelStatus{
				Resources:          &corev1.ResourceRequirements{Requests: proptest.Pick(r, own, drawList(r))},
				AllocatedResources: proptest.Pick(r, nil, own, drawList(r)),
			}
		}
		return in
	}
	taken := 0
	proptest.ForAll(t, 3000, draw, func(t require.TestingT, in input) {
		pod, totals := in.Pod, in.Totals
		require.Equal(t, exact(pod, totals), Running(pod, totals.Release, totals.PodLevelStatus))
		require.Equal(t, exact(pod, resources.Totals{Release: totals.Release, SkipStatus: true}), Pending(pod, totals.Release))
		if _, ok := quick(&pod.Spec, &pod.Status, totals.PodLevelStatus, totals.Release); ok {
			taken++
		}
	})
	assert.Greater(t, taken, 500)
}

func parse(t require.TestingT, version string) release.Release {
	r, err := release.Parse(version, nil)
	require.NoError(t, err)
	return r
}

func TestAMissingRequestIsItsLimit(t *testing.T) {
	limited := corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("64"), sample.GPU: resource.MustParse("2")}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: limited}}}}
	want := Demand{Standard: [3]int64{CPU: 64000}, Scalars: []Scalar{{sample.GPU, 2}}, Scored: [2]int64{64000, resources.NominalBytes}}
	assert.Equal(t, want, Pending(pod, release.Release{}))
	assert.Equal(t, want, Running(pod, release.Release{}, newer.PodLevelStatus{}))

	pod.Spec.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("100"), "memory": resource.MustParse("1Ki")}}
	assert.Equal(t, [3]int64{CPU: 64000, Memory: 1024}, Pending(pod, release.Release{}).Standard)
}

func TestAnOrdinaryPodIsTotalledWithoutAllocating(t *testing.T) {
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("1Gi")}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: requests}}}}
	pod.Spec.Resources, pod.Spec.InitContainers = &requests, []corev1.Container{{Name: "init", Resources: corev1.ResourceRequirements{Limits: requests.Requests}}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Resources: &requests, AllocatedResources: requests.Requests}}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		Pending(pod, release.Release{})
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
