package limits_test

import (
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
)

func requestsOf(text string) map[string]corev1.ResourceList {
	requests := map[string]corev1.ResourceList{}
	for _, c := range podOf(text).Spec.Containers {
		if c.Resources.Requests != nil {
			requests[c.Name] = c.Resources.Requests
		}
	}
	return requests
}

func TestResize(t *testing.T) {
	for _, c := range []struct{ name, items, pod, requests, want string }{
		{"limits follow", "", "cpu=100m/200m memory=1Gi/1536Mi", "cpu=800m memory=2Gi", "cpu=800m/1600m memory=2Gi/3Gi"},
		{"a maximum holds back both", "{type: Container, max: {cpu: 1}}", "cpu=100m/200m", "cpu=800m", "cpu=500m/1"},
		{"a pod from before the range", "{type: Container, max: {cpu: 1}}", "cpu=800m/1600m", "cpu=800m", "cpu=500m/1"},
		{"a minimum lifts both", "{type: Container, min: {cpu: 100m}}", "cpu=200m/600m", "cpu=10m", "cpu=100m/300m"},
		{"no limit is added", "", "cpu=1", "cpu=2 memory=1Gi", "cpu=2 memory=1Gi"},
		{"a ratio at its bound", "{type: Container, maxLimitRequestRatio: {cpu: 1500m}}", "cpu=200m/300m", "cpu=333m", "cpu=333m/499m"},
		{"a ratio that only a small request meets", "{type: Container, maxLimitRequestRatio: {cpu: 1}}", "cpu=2m/3m", "cpu=8m", "cpu=1m/1m"},
		{"the server's rounding of a ratio, at a maximum", "{type: Container, max: {cpu: 403m}, maxLimitRequestRatio: {cpu: 4030m}}", "cpu=100m/403m", "cpu=200m", "cpu=99m/398m"},
		{"Guaranteed stays so", "{type: Container, max: {memory: 2Gi}}", "cpu=1/1 memory=1Gi/1Gi", "cpu=0 memory=3Gi", "cpu=1m/1m memory=2Gi/2Gi"},
		{"Burstable is not rounded to Guaranteed", "", "cpu=1/1001m memory=1Gi/1Gi", "cpu=100m", "cpu=100m/101m memory=1Gi/1Gi"},
		{"nor emptied to BestEffort", "", "cpu=1", "cpu=0", "cpu=1m"},
		{"a request may fall to zero if the class stays", "", "cpu=1 memory=1Gi", "cpu=0", "cpu=0 memory=1Gi"},
		{"but not with a limit, which zero would lift", "", "cpu=1/2 memory=1Gi", "cpu=0", "cpu=1m/2m memory=1Gi"},
		{"a request of zero has no ratio", "", "cpu=0/1", "cpu=200m", "cpu=200m/1"},
		{"a Pod maximum is shared in proportion", "{type: Pod, max: {cpu: 4}}", "cpu=1/1; cpu=1/1; cpu=1/1", "cpu=4; cpu=2", "cpu=2/2; cpu=1/1; cpu=1/1"},
		{"a Pod minimum", "{type: Pod, min: {cpu: 1}}", "cpu=1/2; cpu=200m", "cpu=100m", "cpu=800m/1600m; cpu=200m"},
		{"a Pod minimum is met in proportion", "{type: Pod, min: {memory: 2000Mi}}", "memory=1Gi; memory=1Gi", "memory=950Mi; memory=50Mi", "memory=1900Mi; memory=100Mi"},
		{"up to a container's maximum", "{type: Pod, min: {cpu: 4}}, {type: Container, max: {cpu: 2}}", "cpu=2/2; cpu=2/2; cpu=2/2", "cpu=600m; cpu=300m; cpu=100m", "cpu=2/2; cpu=1500m/1500m; cpu=500m/500m"},
		{"even from requests of zero", "{type: Pod, min: {cpu: 1}}", "cpu=1 memory=1; cpu=1", "cpu=0; cpu=0", "cpu=500m memory=1; cpu=500m"},
		{"a container's minimum does not skew the proportion", "{type: Pod, max: {cpu: 3}}, {type: Container, min: {cpu: 500m}}", "cpu=1/1; cpu=1/1", "cpu=4; cpu=2", "cpu=2/2; cpu=1/1"},
		{"an init container within the maximum keeps its request", "{type: Pod, max: {cpu: 3}}", "cpu=1/1; cpu=1/1; init cpu=3/3", "cpu=4; cpu=2", "cpu=2/2; cpu=1/1; init cpu=3/3"},
		{"a Pod ratio", "{type: Pod, maxLimitRequestRatio: {cpu: 2}}", "cpu=1/4; cpu=4/4", "cpu=10", "cpu=2/8; cpu=4/4"},
		{"pod-level values are a ceiling", "", "cpu=1; cpu=1; pod cpu=3/4", "cpu=5", "cpu=2; cpu=1; pod cpu=3/4"},
		{"a pod-level request is shared in proportion", "", "cpu=1; cpu=2; pod cpu=3", "cpu=4; cpu=2", "cpu=2; cpu=1; pod cpu=3"},
		{"a pod-level limit holds back a container's limit", "", "cpu=1/2; pod cpu=4/4", "cpu=3", "cpu=2/4; pod cpu=4/4"},
		{"but not a sidecar's", "", "cpu=1; sidecar cpu=1/2; pod cpu=4/4", "; cpu=3", "cpu=1; sidecar cpu=3/6; pod cpu=4/4"},
		{"devices are whole", "", "cpu=1 a.io/gpu=1/1", "a.io/gpu=1500m", "cpu=1 a.io/gpu=2/2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			resized, err := compile(rangesOf(t, c.items)).Resize(podOf(c.pod), requestsOf(c.requests))
			require.NoError(t, err)
			requireResources(t, c.want, &resized.Spec)
		})
	}
}

func TestResizeSaysWhyNot(t *testing.T) {
	ranges := compile(rangesOf(t, "{type: Container, max: {memory: 1Gi}}"))
	_, err := ranges.Resize(podOf("memory=1Gi/1Gi"), requestsOf("; cpu=1"))
	require.EqualError(t, err, `the pod has no container named "b"`)
	_, err = ranges.Resize(podOf("memory=1Gi/1Gi; memory=2Gi/2Gi"), requestsOf("memory=1Mi"))
	require.ErrorContains(t, err, "maximum memory usage per Container is 1Gi, but limit is 2Gi")
	_, err = limits.Ranges{}.Resize(podOf(""), requestsOf("cpu=1"))
	require.EqualError(t, err, "a resize must leave the pod BestEffort, but it would be Burstable")
	_, err = ranges.Resize(nil, nil)
	assert.True(t, apierrors.IsBadRequest(err), err)
}

// The model tries each request for the first container, with its limit in the ratio that it had.
func TestResizeIsAdmittedAndCannotBeNearer(t *testing.T) {
	resized := 0
	type input struct {
		Submission submission
		Wanted     int64
	}
	draw := func(r *rand.Rand) input {
		return input{drawSmall(r, "", ";", "; init", "; sidecar; init"), r.Int63n(12)}
	}
	proptest.ForAll(t, 1500, draw, func(t require.TestingT, in input) {
		s, wanted := in.Submission, in.Wanted
		ranges := compile(s.Ranges)
		repaired, _ := ranges.Repair(s.Pod)
		pod, err := ranges.Admit(repaired)
		if err != nil || pod.Spec.Containers[0].Resources.Requests.Cpu().IsZero() {
			return
		}
		resized++
		before := pod.Spec.Containers[0].Resources
		got, err := ranges.Resize(pod, map[string]corev1.ResourceList{"a": millicores(wanted)})
		require.NoError(t, err, s)
		require.NoError(t, limits.Check(&got.Spec, s.Ranges))
		require.Equal(t, limits.QOS(pod), limits.QOS(got))
		require.Equal(t, toJSON(t, allResources(&pod.Spec)[1:]), toJSON(t, allResources(&got.Spec)[1:]))

		distance := func(n int64) int64 { return max(n-wanted, wanted-n) }
		reached := got.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		for n := int64(1); n < 30; n++ {
			other := pod.DeepCopy()
			other.Spec.Containers[0].Resources.Requests = millicores(n)
			if before.Limits != nil {
				other.Spec.Containers[0].Resources.Limits = millicores(n * before.Limits.Cpu().MilliValue() / before.Requests.Cpu().MilliValue())
			}
			_, err := ranges.Admit(other)
			require.False(t, err == nil && distance(n) < distance(reached), "%dm is nearer to %dm than %dm is, in %v", n, wanted, reached, submission{pod, s.Ranges})
		}
	})
	assert.Greater(t, resized, 300)
}
