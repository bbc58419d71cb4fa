package limits

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/amount"
)

// QOS returns the pod's quality of service class: that of its status if set, else the one that its
// cpu and memory earn. No default is applied, so a pod with limits alone is Burstable until [Admit]
// gives it requests. A nil pod is BestEffort.
func QOS(pod *corev1.Pod) corev1.PodQOSClass {
	switch {
	case pod == nil:
		return corev1.PodQOSBestEffort
	case pod.Status.QOSClass != "":
		return pod.Status.QOSClass
	}
	counted := containersOf(&pod.Spec)
	if pod.Spec.Resources != nil {
		counted = []holder{podLevelOf(&pod.Spec)}
	}
	anySet, guaranteed := false, true
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		requests, _ := sumPositive(counted, Request, name)
		limits, allLimited := sumPositive(counted, Limit, name)
		anySet = anySet || !requests.IsZero() || !limits.IsZero()
		guaranteed = guaranteed && allLimited && compare(requests, limits) == 0
	}
	switch {
	case !anySet:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

func sumPositive(holders []holder, side Side, name corev1.ResourceName) (sum resource.Quantity, everywhere bool) {
	everywhere = true
	for _, h := range holders {
		if q := h.list(side)[name]; q.Sign() > 0 {
			sum.Add(amount.Tame(q))
		} else {
			everywhere = false
		}
	}
	return sum, everywhere
}
