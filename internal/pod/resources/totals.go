package resources

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/release"
)

// Totals says how to total a pod. The zero value counts everything, as Kubernetes 1.34 does.
type Totals struct {
	Release                                release.Release
	SkipStatus, SkipOverhead, SkipPodLevel bool
	// PodLevelStatus is the pod's own, for the scheduler. Quota passes none.
	PodLevelStatus newer.PodLevelStatus
	// Assumed is what a container counts as where it names no cpu or no memory.
	Assumed corev1.ResourceList
}

// Of returns the pod's total requests or limits.
func (t Totals) Of(pod *corev1.Pod, side Side) corev1.ResourceList {
	var status resizeStatus
	if !t.SkipStatus && t.Release.Enabled(release.InPlacePodVerticalScaling) {
		if len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) > 0 {
			status.containers = map[string]*corev1.ContainerStatus{} // Made here, it stays on the stack.
		}
		status.read(&pod.Status)
		if t.Release.Enabled(release.InPlacePodLevelResourcesVerticalScaling) {
			status.pod = t.PodLevelStatus
		}
	}
	total := t.ofContainers(&pod.Spec, side, &status)
	if !t.SkipPodLevel && PodLevel(&pod.Spec, t.Release) != nil {
		for name, q := range t.ofPodLevel(&pod.Spec, side, &status) {
			if IsPodLevel(name) {
				Put(&total, name, q)
			}
		}
	}
	if !t.SkipOverhead && len(pod.Spec.Overhead) > 0 {
		for name, q := range pod.Spec.Overhead {
			// A limit that is absent or zero is no limit, and stays none.
			if base := total[name]; side == Request || !base.IsZero() {
				Add(total, name, q)
			}
		}
	}
	return total
}

// ofSpec totals the containers as they are written.
func (t Totals) ofSpec(spec *corev1.PodSpec, side Side) corev1.ResourceList {
	return t.aggregate(spec, func(c *corev1.Container, _ Role) states { return states{side.Of(&c.Resources)} })
}

// states holds the lists that count for a container. Of each resource it holds the largest amount.
type states [3]corev1.ResourceList

// largest finds the amount of a resource, and returns how many of the lists name it.
func (s *states) largest(name corev1.ResourceName, most *resource.Quantity) (named int) {
	for _, list := range s {
		if len(list) == 0 {
			continue
		}
		switch q, ok := list[name]; {
		case !ok:
			continue
		case named == 0:
			*most = amount.Tame(q)
		case q != *most:
			*most = larger(*most, amount.Tame(q))
		}
		named++
	}
	return named
}

// aggregate looks the basic resources up, which is far quicker than ranging over each list.
func (t Totals) aggregate(spec *corev1.PodSpec, read func(*corev1.Container, Role) states) corev1.ResourceList {
	var basic [len(basicNames)]Sum
	var others otherSums
	var q resource.Quantity
	for c, role := range Containers(spec) {
		lists := read(c, role)
		unread := len(lists[0]) + len(lists[1]) + len(lists[2])
		for i := 0; i < len(basic) && (unread > 0 || t.Assumed != nil); i++ {
			named := lists.largest(basicNames[i], &q)
			unread -= named
			if named > 0 {
				basic[i].Add(role, &q)
			} else if assumed, ok := t.Assumed[basicNames[i]]; ok {
				basic[i].Add(role, &assumed)
			}
		}
		if unread > 0 {
			others.add(role, Max(lists[:]...))
		}
	}
	total := corev1.ResourceList{}
	for i := range basic {
		if sum := basic[i].Total(); sum != nil {
			total[basicNames[i]] = *sum
		}
	}
	for name, sum := range others {
		total[name] = *sum.Total()
	}
	return total
}

// otherSums totals the resources that are not basic.
type otherSums map[corev1.ResourceName]Sum

func (o *otherSums) add(role Role, list corev1.ResourceList) {
	if *o == nil {
		*o = otherSums{}
	}
	for name, q := range list {
		if sum := (*o)[name]; !IsBasic(name) {
			sum.Add(role, &q)
			(*o)[name] = sum
		}
	}
}
