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
// Like the server it reads status.hard and status.used, so a quota without a status restricts
// nothing. Package admission reads such a quota by its spec, keeps usage up, and knows later releases.
func CheckQuota(admitted *corev1.Pod, quotas []corev1.ResourceQuota) error {
	if admitted == nil {
		return errNil("pod")
	}
	var governing []*corev1.ResourceQuota
	namespaces := sets.New[string]()
	for i := range quotas {
		if governs(&quotas[i].ObjectMeta, admitted.Namespace) {
			governing = append(governing, &quotas[i])
			namespaces.Insert(quotas[i].Namespace)
		}
	}
	namespaces.Delete("")
	if len(namespaces) > 1 {
		return errSeveralNamespaces("ResourceQuotas", namespaces.UnsortedList())
	}
	reply, violations := quota.OfPod(admitted, release.Release{}).Check(nameOf(&admitted.ObjectMeta), governing)
	if reply == nil {
		return nil
	}
	return NewRefusal(reply, violations...)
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
