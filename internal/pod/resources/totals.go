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
	// Assumed is what a container counts as where it names no amount.
	Assumed corev1.ResourceList
}

// Of returns the pod's total requests or limits.
func (t Totals) Of(pod *corev1.Pod, side Side) corev1.ResourceList {
	var status resizeStatus
	if !t.SkipStatus {
		status = resizeStatusOf(&pod.Status)
		if t.Release.Enabled(release.InPlacePodLevelResourcesVerticalScaling) {
			status.pod = t.PodLevelStatus
		}
	}
	total := t.ofContainers(&pod.Spec, side, &status)
	if !t.SkipPodLevel {
		for name, q := range t.ofPodLevel(&pod.Spec, side, &status) {
			if IsPodLevel(name) {
				Put(&total, name, q)
			}
		}
	}
	if !t.SkipOverhead {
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
	return t.aggregate(spec, func(c *corev1.Container, _ Role) corev1.ResourceList { return side.Of(&c.Resources) })
}

// reading gives the amounts that count for a container.
type reading func(c *corev1.Container, role Role) corev1.ResourceList

func (t Totals) aggregate(spec *corev1.PodSpec, read reading) corev1.ResourceList {
	sums := map[corev1.ResourceName]*Sum[Quantity]{}
	sumOf := func(name corev1.ResourceName) *Sum[Quantity] {
		if sums[name] == nil {
			sums[name] = new(Sum[Quantity])
		}
		return sums[name]
	}
	for c, role := range Containers(spec) {
		list := read(c, role)
		for name, q := range list {
			sumOf(name).Add(role, Quantity(amount.Tame(q)))
		}
		for name, q := range t.Assumed {
			if !Has(list, name) {
				sumOf(name).Add(role, Quantity(amount.Tame(q)))
			}
		}
	}
	total := make(corev1.ResourceList, len(sums))
	for name, sum := range sums {
		q, _ := sum.Total()
		total[name] = resource.Quantity(q)
	}
	return total
}
