package bench_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/limits"
)

func BenchmarkLimits(b *testing.B) {
	written, submitted := scene.LimitRange(), newPod("web")
	ranges := limits.Compile(written)
	pod, err := ranges.Admit(submitted)
	require.NoError(b, err)
	larger := map[string]corev1.ResourceList{"app": pt.Amounts("cpu=1 memory=1Gi")}
	_, err = ranges.Resize(pod, larger)
	require.NoError(b, err)

	timeCall(b, "PodRequests", func() { limits.PodRequests(pod) })
	timeCall(b, "PodLimits", func() { limits.PodLimits(pod) })
	timeCall(b, "QOS", func() { limits.QOS(pod) })
	timeCall(b, "Compile", func() { limits.Compile(written) })
	timeCall(b, "Admit/defaulted", func() { _, _ = ranges.Admit(submitted) })
	timeCall(b, "Admit/stated", func() { _, _ = ranges.Admit(pod) })
	timeCall(b, "Resize", func() { _, _ = ranges.Resize(pod, larger) })
	timeCall(b, "CheckBounds", func() { _ = ranges.CheckBounds(pod) })
	for _, n := range []int{100, 1000} {
		many := make([]corev1.LimitRange, n)
		for i := range many {
			many[i] = *written.DeepCopy()
			many[i].Name = strconv.Itoa(i)
		}
		timeCall(b, "Lint/"+strconv.Itoa(n), func() { limits.Lint(many) })
	}
}

func quotaOf(namespace string) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "compute"},
		Spec:       corev1.ResourceQuotaSpec{Hard: pt.Amounts("requests.cpu=37 requests.memory=2Ti pods=900")},
	}
}

func BenchmarkQuota(b *testing.B) {
	pod := newPod("web")
	quotas := []corev1.ResourceQuota{*quotaOf(pod.Namespace)}
	copies, _, err := limits.QuotaCopies(pod, quotas)
	require.NoError(b, err)
	require.EqualValues(b, 100, copies)
	timeCall(b, "CheckQuota", func() { _ = limits.CheckQuota(pod, quotas) })
	timeCall(b, "QuotaCopies", func() { _, _, _ = limits.QuotaCopies(pod, quotas) })
}
