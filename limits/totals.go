package limits

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/podspec"
)

// PodRequests returns what a pod requests in all, as the scheduler and quotas count it.
//
// For each resource, that is the larger of what the containers and sidecars need together and the
// peak while init containers run. Pod-level requests replace that total, and overhead is added. A
// container that is being resized in place counts with the larger of its spec and its status, or
// with its status alone if the resize is infeasible. No default is applied: see [Admit]. A nil pod
// requests nothing.
func PodRequests(pod *corev1.Pod) corev1.ResourceList {
	if pod == nil {
		return corev1.ResourceList{}
	}
	total := podTotal(pod, Request)
	addTo(total, pod.Spec.Overhead)
	return total
}

// PodLimits is [PodRequests] for limits. A container without a limit adds nothing, and overhead is
// added only to the limits that are present and not zero.
func PodLimits(pod *corev1.Pod) corev1.ResourceList {
	if pod == nil {
		return corev1.ResourceList{}
	}
	total := podTotal(pod, Limit)
	overhead := maps.Clone(pod.Spec.Overhead)
	for name := range overhead {
		if limit := total[name]; limit.IsZero() {
			delete(overhead, name)
		}
	}
	addTo(total, overhead)
	return total
}

func podTotal(pod *corev1.Pod, side Side) corev1.ResourceList {
	total := aggregate(&pod.Spec, whileResizing(&pod.Status, side))
	overrideWithPodLevel(total, &pod.Spec, side, isPodLevel)
	return total
}

// containersTotal is the total of the spec's containers alone.
func containersTotal(spec *corev1.PodSpec, side Side) corev1.ResourceList {
	return aggregate(spec, func(c *corev1.Container, _ bool) corev1.ResourceList { return *side.in(&c.Resources) })
}

// reading gives the amounts that count for a container.
type reading func(c *corev1.Container, longRunning bool) corev1.ResourceList

// aggregate adds in the server's order, because a sum prints in the format of its first term.
func aggregate(spec *corev1.PodSpec, read reading) corev1.ResourceList {
	total := corev1.ResourceList{}
	for i := range spec.Containers {
		addTo(total, read(&spec.Containers[i], true))
	}
	if len(spec.InitContainers) == 0 {
		return total
	}
	sidecars, peak := corev1.ResourceList{}, corev1.ResourceList{}
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		own := read(c, podspec.IsSidecar(c))
		if podspec.IsSidecar(c) {
			addTo(total, own)
			addTo(sidecars, own)
			raiseTo(peak, sidecars)
			continue
		}
		running := corev1.ResourceList{}
		addTo(running, own)
		addTo(running, sidecars)
		raiseTo(peak, running)
	}
	raiseTo(total, peak)
	return total
}

func overrideWithPodLevel(total corev1.ResourceList, spec *corev1.PodSpec, side Side, applies func(corev1.ResourceName) bool) {
	if spec.Resources == nil {
		return
	}
	for name, q := range *side.in(spec.Resources) {
		if applies(name) {
			put(&total, name, q)
		}
	}
}

func whileResizing(status *corev1.PodStatus, side Side) reading {
	statuses := map[string]*corev1.ContainerStatus{}
	for _, list := range [][]corev1.ContainerStatus{status.ContainerStatuses, status.InitContainerStatuses} {
		for i := range list {
			statuses[list[i].Name] = &list[i]
		}
	}
	return func(c *corev1.Container, longRunning bool) corev1.ResourceList {
		wanted, actual := *side.in(&c.Resources), statuses[c.Name]
		if !longRunning || actual == nil || actual.Resources == nil {
			return wanted
		}
		held := corev1.ResourceList{}
		if !resizeInfeasible(status) {
			raiseTo(held, wanted)
		}
		raiseTo(held, *side.in(actual.Resources))
		if side == Request {
			raiseTo(held, actual.AllocatedResources)
		}
		return held
	}
}

func resizeInfeasible(status *corev1.PodStatus) bool {
	for i := range status.Conditions {
		if c := &status.Conditions[i]; c.Type == corev1.PodResizePending {
			return c.Reason == corev1.PodReasonInfeasible
		}
	}
	return false
}
