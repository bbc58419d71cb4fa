package podedit_test

import (
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/internal/podedit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
)

func TestLowerRequest(t *testing.T) {
	for name, c := range map[string]struct {
		spec     string
		resource corev1.ResourceName
		most     int64
		want     []string
	}{
		"only the largest": {
			"containers: [{name: a, resources: {requests: {cpu: 3}}}, {name: b, resources: {requests: {cpu: 100m}}}]", "cpu", 2000,
			[]string{"lower the cpu request of container a from 3 to 1900m"},
		},
		"an init container has the room that earlier sidecars leave": {
			`initContainers: [{name: s, restartPolicy: Always, resources: {requests: {cpu: 1}}}, {name: i, resources: {requests: {cpu: 4}}}]
containers: [{name: a, resources: {requests: {cpu: 1}}}]`, "cpu", 3000,
			[]string{"lower the cpu request of init container i from 4 to 2"},
		},
		"a sidecar leaves room for a later init container": {
			"initContainers: [{name: s, restartPolicy: Always, resources: {requests: {cpu: 1}}}, {name: i, resources: {requests: {cpu: 200m}}}]", "cpu", 700,
			[]string{"lower the cpu request of init container s from 1 to 500m"},
		},
		"the pod's own, less the overhead": {
			"{resources: {requests: {cpu: 4}}, overhead: {cpu: 500m}, containers: [{name: a, resources: {requests: {cpu: 1}}}]}", "cpu", 2000,
			[]string{"lower the cpu request of the pod from 4 to 1500m"},
		},
		"whole mebibytes": {
			"containers: [{name: a, resources: {requests: {memory: 2Gi}}}]", "memory", 1e9,
			[]string{"lower the memory request of container a from 2Gi to 953Mi"},
		},
		"whole pages, with the limit": {
			"containers: [{name: a, resources: {requests: {hugepages-1Gi: 4Gi}, limits: {hugepages-1Gi: 4Gi}}}]", "hugepages-1Gi", 5 << 29,
			[]string{"lower the hugepages-1Gi request and limit of container a from 4Gi to 2Gi"},
		},
		"never to no memory": {"containers: [{name: a, resources: {requests: {memory: 2Gi}}}]", "memory", 1000, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var spec corev1.PodSpec
			require.NoError(t, yaml.UnmarshalStrict([]byte(c.spec), &spec))
			assert.Equal(t, c.want, podedit.LowerRequest(&spec, c.resource, c.most))
		})
	}
}

func TestALoweredPodFitsAndWastesLittle(t *testing.T) {
	const most = 700
	proptest.ForAll(t, 500, func(r *rand.Rand) *corev1.Pod { return sample.Probe(r, "p") }, func(t require.TestingT, pod *corev1.Pod) {
		before := limits.PodRequests(pod)
		steps := podedit.LowerRequest(&pod.Spec, corev1.ResourceCPU, most)
		after := limits.PodRequests(pod)
		require.LessOrEqual(t, after.Cpu().MilliValue(), int64(most))
		require.Equal(t, before.Memory(), after.Memory())
		if len(steps) > 0 {
			// Each container may lose a millicore to rounding.
			require.InDelta(t, most, after.Cpu().MilliValue(), 4)
		}
	})
}
