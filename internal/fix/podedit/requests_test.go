package podedit_test

import (
	"math/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/podedit"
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
			"{resources: {requests: {cpu: 4}}, overhead: {cpu: 500m}, containers: [{name: a, resources: {requests: {cpu: 1}}}]}", "cpu", 3000,
			[]string{"lower the cpu request of the pod from 4 to 2500m"},
		},
		"whole mebibytes": {
			"containers: [{name: a, resources: {requests: {memory: 2Gi}}}]", "memory", 15e8,
			[]string{"lower the memory request of container a from 2Gi to 1430Mi"},
		},
		"none below half": {
			"containers: [{name: a, resources: {requests: {cpu: 4}}}, {name: b, resources: {requests: {cpu: 2}}}]", "cpu", 3500,
			[]string{"lower the cpu request of container a from 4 to 2", "lower the cpu request of container b from 2 to 1500m"},
		},
		"never most of it": {"containers: [{name: a, resources: {requests: {memory: 2Gi}}}]", "memory", 1<<30 - 1, nil},
		"never huge pages": {"containers: [{name: a, resources: {requests: {hugepages-1Gi: 4Gi}}}]", "hugepages-1Gi", 3 << 30, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var spec corev1.PodSpec
			require.NoError(t, yaml.UnmarshalStrict([]byte(c.spec), &spec))
			assert.Equal(t, strings.Join(c.want, ", "), advice.Summary(podedit.LowerRequest(&spec, c.resource, c.most)))
		})
	}
}

func TestALoweredPodFitsAndWastesLittle(t *testing.T) {
	const most = 700
	proptest.ForAll(t, 500, func(r *rand.Rand) *corev1.Pod { return sample.Probe(r, "p") }, func(t require.TestingT, pod *corev1.Pod) {
		before := limits.PodRequests(pod)
		steps := podedit.LowerRequest(&pod.Spec, corev1.ResourceCPU, most)
		after := limits.PodRequests(pod)
		require.GreaterOrEqual(t, 2*after.Cpu().MilliValue(), before.Cpu().MilliValue())
		require.Equal(t, before.Memory(), after.Memory())
		if len(steps) > 0 {
			require.LessOrEqual(t, after.Cpu().MilliValue(), int64(most))
			// Each container may lose a millicore to rounding.
			require.InDelta(t, most, after.Cpu().MilliValue(), 4)
		}
	})
}
