package resources

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/release"
)

// QOS returns the class in the pod's status if there is one, else that of its spec.
func QOS(pod *corev1.Pod, r release.Release) corev1.PodQOSClass {
	if pod.Status.QOSClass != "" {
		return pod.Status.QOSClass
	}
	return ComputeQOS(&pod.Spec, r)
}

// ComputeQOS returns the class that the spec's cpu and memory earn, with no default applied.
func ComputeQOS(spec *corev1.PodSpec, r release.Release) corev1.PodQOSClass {
	counted := []*corev1.ResourceRequirements{spec.Resources}
	if !PodLevelDecidesQOS(spec, r) {
		counted = counted[:0]
		for c := range Containers(spec) {
			counted = append(counted, &c.Resources)
		}
	}
	anySet, guaranteed := false, true
	for _, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		requests, _ := sumPositive(counted, Request, name)
		limits, allLimited := sumPositive(counted, Limit, name)
		anySet = anySet || !requests.IsZero() || !limits.IsZero()
		guaranteed = guaranteed && allLimited && amount.Compare(requests, limits) == 0
	}
	switch {
	case !anySet:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

// PodLevelDecidesQOS reports whether the class is read from spec.resources, and not from the containers.
func PodLevelDecidesQOS(spec *corev1.PodSpec, r release.Release) bool {
	return PodLevel(spec, r) != nil && (!r.Enabled(release.PodLevelResourcesFixKubeletQOSClass) || HasPodLevel(spec))
}

func sumPositive(all []*corev1.ResourceRequirements, side Side, name corev1.ResourceName) (sum resource.Quantity, everywhere bool) {
	everywhere = true
	for _, r := range all {
		if q := side.Of(r)[name]; q.Sign() > 0 {
			sum.Add(amount.Tame(q))
		} else {
			everywhere = false
		}
	}
	return sum, everywhere
}
