package limits

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
)

// Totals says how to total a pod's requests and limits. The zero value counts all that the scheduler
// of Kubernetes 1.34 counts for a pod on a node.
type Totals struct {
	Release release.Release
	// SkipStatus reads the spec alone, as the scheduler does for the pod that it is placing.
	SkipStatus bool
	// SkipOverhead leaves out spec.overhead.
	SkipOverhead bool
	// SkipPodLevel totals the containers even where spec.resources has an amount.
	SkipPodLevel bool
}

// Requests returns what a pod requests in all.
//
// For each resource, that is the larger of what the containers and sidecars need together and the
// peak while init containers run. Pod-level requests replace that total, and overhead is added. A
// container that is being resized in place counts with the larger of its spec and its status, or
// with its status alone if the resize is infeasible. From 1.36 the same holds for the pod level, and
// from 1.37 the totals of spec and status are compared, not each container. Before 1.34 the pod level does
// not count, and before 1.33 the status does not. A nil pod requests nothing.
//
// Like component-helpers it totals what the pod states, and a limit alone is no request. For a pod that
// the server has not stored, total the result of [Admit].
func (t Totals) Requests(pod *corev1.Pod) corev1.ResourceList {
	return t.of(pod, resources.Request)
}

// Limits is [Totals.Requests] for limits. A container without a limit adds nothing, and overhead is
// added only to the limits that are present and not zero.
func (t Totals) Limits(pod *corev1.Pod) corev1.ResourceList {
	return t.of(pod, resources.Limit)
}

func (t Totals) of(pod *corev1.Pod, side resources.Side) corev1.ResourceList {
	if pod == nil {
		return corev1.ResourceList{}
	}
	level, _ := newer.PodLevelStatusOf(pod) // Only an Unstructured can be malformed.
	totals := resources.Totals{Release: t.Release, SkipStatus: t.SkipStatus, SkipOverhead: t.SkipOverhead, SkipPodLevel: t.SkipPodLevel, PodLevelStatus: level}
	return totals.Of(pod, side)
}

// PodRequests is [Totals.Requests] with the zero Totals.
func PodRequests(pod *corev1.Pod) corev1.ResourceList {
	return Totals{}.Requests(pod)
}

// PodLimits is [Totals.Limits] with the zero Totals.
func PodLimits(pod *corev1.Pod) corev1.ResourceList {
	return Totals{}.Limits(pod)
}

// QOS returns the pod's quality of service class: that of its status if set, else the one that its
// cpu and memory earn in Kubernetes 1.34. Where a later release differs, [Ranges.Admit] sets the
// status. No default is applied, so a pod with limits alone is Burstable until Admit gives it
// requests. A nil pod is BestEffort.
func QOS(pod *corev1.Pod) corev1.PodQOSClass {
	if pod == nil {
		return corev1.PodQOSBestEffort
	}
	return resources.QOS(pod, release.Release{})
}
