package resources

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/newer"
)

// resizeStatus is what a pod's status says of its resources. While a pod is resized in place, it
// holds the most of what its spec wants, what the kubelet has allocated, and what is actuated.
type resizeStatus struct {
	containers map[string]*corev1.ContainerStatus
	pod        newer.PodLevelStatus
	infeasible bool
}

func (s *resizeStatus) read(status *corev1.PodStatus) {
	for _, list := range [...][]corev1.ContainerStatus{status.ContainerStatuses, status.InitContainerStatuses} {
		for i := range list {
			s.containers[list[i].Name] = &list[i]
		}
	}
	s.infeasible = ResizeInfeasible(status)
}

// ResizeInfeasible reports whether the node will never grant what the pod's spec wants. The names are
// spelt out, as k8s.io/api has them only from v0.33.
func ResizeInfeasible(status *corev1.PodStatus) bool {
	for i := 0; status != nil && i < len(status.Conditions); i++ {
		if c := &status.Conditions[i]; c.Type == "PodResizePending" {
			return c.Reason == "Infeasible"
		}
	}
	return false
}

// wanted returns the amounts of the spec, if they count.
func (s *resizeStatus) wanted(list corev1.ResourceList) corev1.ResourceList {
	if s.infeasible {
		return nil
	}
	return list
}

// states returns those of the three states that count. Limits are not allocated.
func (s *resizeStatus) states(side Side, spec, actuated, allocated corev1.ResourceList) states {
	if side == Limit {
		allocated = nil
	}
	return states{s.wanted(spec), actuated, allocated}
}

// held returns the most of each resource in the three states.
func (s *resizeStatus) held(side Side, spec, actuated, allocated corev1.ResourceList) corev1.ResourceList {
	lists := s.states(side, spec, actuated, allocated)
	return Max(lists[:]...)
}

func (t Totals) ofContainers(spec *corev1.PodSpec, side Side, status *resizeStatus) corev1.ResourceList {
	if t.Release.AtLeast(37) {
		return t.largestTotal(spec, side, status)
	}
	if status.containers == nil {
		return t.ofSpec(spec, side)
	}
	return t.aggregate(spec, func(c *corev1.Container, role Role) states {
		own := status.containers[c.Name]
		if role == Init || own == nil || own.Resources == nil {
			return states{side.Of(&c.Resources)}
		}
		return status.states(side, side.Of(&c.Resources), side.Of(own.Resources), own.AllocatedResources)
	})
}

// largestTotal totals each state by itself, so that moving cpu between containers needs no room.
func (t Totals) largestTotal(spec *corev1.PodSpec, side Side, status *resizeStatus) corev1.ResourceList {
	wanted := t.ofSpec(spec, side)
	actuated, allocated := side.Of(status.pod.Resources), status.pod.AllocatedResources
	if actuated != nil && (side == Limit || allocated != nil) {
		return status.held(side, wanted, actuated, allocated)
	}
	if status.containers == nil && !status.infeasible {
		return wanted
	}
	readAllocated := func(c *corev1.Container, _ Role) states {
		if own := status.containers[c.Name]; own != nil && side == Request && own.AllocatedResources != nil {
			return states{own.AllocatedResources}
		}
		return states{status.wanted(side.Of(&c.Resources))}
	}
	readActuated := func(c *corev1.Container, role Role) states {
		if own := status.containers[c.Name]; own != nil && side.Of(own.Resources) != nil {
			return states{side.Of(own.Resources)}
		}
		return readAllocated(c, role)
	}
	return status.held(side, wanted, t.aggregate(spec, readActuated), t.aggregate(spec, readAllocated))
}

// ofPodLevel returns the amounts that replace the containers' total.
func (t Totals) ofPodLevel(spec *corev1.PodSpec, side Side, status *resizeStatus) corev1.ResourceList {
	wanted := side.Of(spec.Resources)
	switch {
	case side == Request && !NamesPodLevel(wanted), !HasPodLevel(spec):
		return nil
	case status.pod.Resources == nil:
		return wanted
	}
	held := status.held(side, wanted, side.Of(status.pod.Resources), status.pod.AllocatedResources)
	if t.Release.AtLeast(37) {
		return held
	}
	// Until then the spec decides which resources are replaced.
	maps.DeleteFunc(held, func(name corev1.ResourceName, _ resource.Quantity) bool { return !Has(wanted, name) })
	for name := range wanted {
		Add(held, name, resource.Quantity{})
	}
	return held
}
