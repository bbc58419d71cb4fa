package limits_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

func TestPitfallSidecarsIgnored(t *testing.T) {
	assert.Equal(t, "cpu=3", show(limits.PodRequests(podOf("sidecar cpu=1; init cpu=2; cpu=1"))))
	assert.Equal(t, "cpu=2", show(limits.PodRequests(podOf("init cpu=2; sidecar cpu=1; cpu=1"))))
}

func TestTotals(t *testing.T) {
	for _, c := range []struct{ pod, requests, limits string }{
		{"cpu=1/2; cpu=500m memory=1Gi", "cpu=1500m memory=1Gi", "cpu=2"},
		{"cpu=1 memory=2; init cpu=2 memory=1", "cpu=2 memory=2", ""},
		{"cpu=1/1 a.io/gpu=1/1; pod cpu=3/4 a.io/gpu=5/5", "a.io/gpu=1 cpu=3", "a.io/gpu=1 cpu=4"},
		{"cpu=1/2 memory=0/0; overhead cpu=1 memory=1 ephemeral-storage=1", "cpu=2 ephemeral-storage=1 memory=1", "cpu=3 memory=0"},
		{"memory=7Ei; memory=7Ei", "memory=14Ei", ""},
	} {
		assert.Equal(t, c.requests, show(limits.PodRequests(podOf(c.pod))), c.pod)
		assert.Equal(t, c.limits, show(limits.PodLimits(podOf(c.pod))), c.pod)
	}
}

func TestTotalsWhileResizing(t *testing.T) {
	pod := podOf("cpu=4/4 memory=1/1; init memory=2/2")
	pod.Status = fromYAML[corev1.PodStatus](t, `
containerStatuses: [{name: a, allocatedResources: {memory: 5}, resources: {requests: {cpu: 1, memory: 3}, limits: {cpu: 1, memory: 3}}}]
initContainerStatuses: [{name: b, resources: {requests: {memory: 9}}}]`)
	assert.Equal(t, "cpu=4 memory=5", show(limits.PodRequests(pod)))
	assert.Equal(t, "cpu=4 memory=3", show(limits.PodLimits(pod)))

	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	assert.Equal(t, "cpu=1 memory=5", show(limits.PodRequests(pod)))
}

func TestTotalsLeaveOutWhatTheyAreTold(t *testing.T) {
	pod := podOf("cpu=1 memory=1Gi; pod cpu=4; overhead cpu=100m")
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "a", Resources: &podOf("cpu=2 memory=2Gi").Spec.Containers[0].Resources}}
	for totals, want := range map[limits.Totals]string{
		{}:                   "cpu=4100m memory=2Gi",
		{SkipStatus: true}:   "cpu=4100m memory=1Gi",
		{SkipOverhead: true}: "cpu=4 memory=2Gi",
		{SkipPodLevel: true}: "cpu=2100m memory=2Gi",
	} {
		assert.Equal(t, want, show(totals.Requests(pod)), "%+v", totals)
	}
}

func TestMovingCPUBetweenContainersNeedsNoRoomInTheNewestRelease(t *testing.T) {
	pod, before := podOf("cpu=1/1; cpu=3/3"), podOf("cpu=3/3; cpu=1/1")
	for _, c := range before.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Resources: &c.Resources})
	}
	for r, want := range map[release.Release]string{{}: "cpu=6", release.Newest(): "cpu=4"} {
		assert.Equal(t, want, show(limits.Totals{Release: r}.Requests(pod)))
		assert.Equal(t, want, show(limits.Totals{Release: r}.Limits(pod)))
	}
}

func TestQOS(t *testing.T) {
	for pod, want := range map[string]corev1.PodQOSClass{
		"":                                     corev1.PodQOSBestEffort,
		"cpu=0/0 a.io/gpu=1/1; overhead cpu=1": corev1.PodQOSBestEffort,
		"cpu=1/1 memory=1/1; pod":              corev1.PodQOSBestEffort,
		"cpu=/1 memory=/1":                     corev1.PodQOSBurstable,
		"cpu=1/1":                              corev1.PodQOSBurstable,
		"cpu=1/1 memory=1/1; init":             corev1.PodQOSBurstable,
		"cpu=1/1 memory=1/1":                   corev1.PodQOSGuaranteed,
		"; pod cpu=1/1 memory=1/1":             corev1.PodQOSGuaranteed,
	} {
		assert.Equal(t, want, limits.QOS(podOf(pod)), pod)
	}
	assert.Equal(t, corev1.PodQOSGuaranteed, limits.QOS(&corev1.Pod{Status: corev1.PodStatus{QOSClass: corev1.PodQOSGuaranteed}}))
}
