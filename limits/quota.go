package limits

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/internal/pod/quota"
	"github.com/kubematch/kubematch/release"
)

// CheckQuota returns a [*Refusal] if a quota forbids creating the pod, which should come from
// [Admit]. A nil pod is a bad request.
//
// It reads status.hard and status.used. A quota that has no status.hard yet is read by its spec, with
// nothing used unless its status says so. Package admission counts usage, and knows later releases.
func CheckQuota(admitted *corev1.Pod, quotas []corev1.ResourceQuota) error {
	governing, err := quotasOf(admitted, quotas)
	if err != nil {
		return err
	}
	reply, violations := quota.OfPod(admitted, release.Release{}).Check(nameOf(&admitted.ObjectMeta), governing)
	if reply == nil {
		return nil
	}
	return NewRefusal(reply, violations...)
}

// QuotaCopies returns how many more copies of an admitted pod [CheckQuota] would let in, and the name
// in a quota that allows no more, such as requests.cpu. If no quota limits the pod, that is
// math.MaxInt64 and "". If not even one is let in, the error is that of CheckQuota.
func QuotaCopies(admitted *corev1.Pod, quotas []corev1.ResourceQuota) (n int64, limiting corev1.ResourceName, err error) {
	governing, err := quotasOf(admitted, quotas)
	if err != nil {
		return 0, "", err
	}
	n, limiting = quota.OfPod(admitted, release.Release{}).Copies(governing)
	err = CheckQuota(admitted, quotas)
	if err != nil && n > 0 {
		return 0, "", err
	}
	return n, limiting, err
}

func quotasOf(pod *corev1.Pod, quotas []corev1.ResourceQuota) (governing []*corev1.ResourceQuota, err error) {
	if pod == nil {
		return nil, errNil("pod")
	}
	namespaces := sets.New[string]()
	for i := range quotas {
		if governs(&quotas[i].ObjectMeta, pod.Namespace) {
			governing = append(governing, &quotas[i])
			namespaces.Insert(quotas[i].Namespace)
		}
	}
	namespaces.Delete("")
	if len(namespaces) > 1 {
		return nil, errSeveralNamespaces("ResourceQuotas", namespaces.UnsortedList())
	}
	return governing, nil
}

// QuotaUsage returns what an admitted pod charges to each quota that has it in scope, under the
// names that quotas use: pods, cpu, requests.cpu, limits.cpu and so on.
//
// A finished pod charges only count/pods. So does one whose deletion has outlasted its grace period,
// but that takes a clock, and here it charges in full. A nil pod charges nothing.
func QuotaUsage(pod *corev1.Pod) corev1.ResourceList {
	if pod == nil {
		return corev1.ResourceList{}
	}
	return quota.OfPod(pod, release.Release{}).Usage
}

// InQuotaScope reports whether an admitted pod is in the quota's namespace and meets all of its
// scopes and its scopeSelector. It is false if either is nil.
func InQuotaScope(pod *corev1.Pod, q *corev1.ResourceQuota) bool {
	return pod != nil && q != nil && governs(&q.ObjectMeta, pod.Namespace) && quota.OfPod(pod, release.Release{}).InScope(q)
}
