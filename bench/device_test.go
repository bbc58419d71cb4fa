package bench_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/fit/dra"
	"github.com/kubematch/kubematch/internal/testing/devicetest"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/release"
)

func BenchmarkDeviceSelector(b *testing.B) {
	const expression = devicetest.Capacity + ".memory.compareTo(quantity('40Gi')) >= 0"
	selector, err := device.Compile(expression)
	require.NoError(b, err)
	gpu := devicetest.Card("node", 0, "h100", "80Gi")
	timeCall(b, "compile", func() { _, _ = device.Compile(expression) })
	timeCall(b, "match", func() { _, _ = selector.Matches(devicetest.GPU, &gpu) })
}

func BenchmarkDevices(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		s, probes := scene.GPUs(nodes)
		cluster, err := fit.New(fit.Config{Release: release.Newest(), Complete: fit.Kinds(), Extensions: []fit.Extension{dra.Extension()}})
		require.NoError(b, err)
		template := &resourcev1.ResourceClaimTemplate{ObjectMeta: s.Pending[0].ObjectMeta, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: s.Pending[0].Spec}}
		for _, object := range append(s.Objects(), template) {
			require.NoError(b, cluster.Set(object))
		}
		for _, probe := range probes {
			require.NotZero(b, cluster.Check(probe).Count())
		}
		at := 0
		timeCall(b, fmt.Sprint("check/", nodes), func() { at++; cluster.Check(probes[at%len(probes)]) })
		replica := devicetest.Pod("replica")
		replica.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: &template.Name}}
		require.Equal(b, 8*nodes-len(s.Allocated), cluster.Replicas(replica))
		timeCall(b, fmt.Sprint("replicas/", nodes), func() { cluster.Replicas(replica) })
		timeCall(b, fmt.Sprint("explain/", nodes), func() { cluster.Explain(probes[1]) })
	}
}
