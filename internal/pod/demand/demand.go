// Package demand totals a pod's requests as integers in the scheduler's units. It gives the results
// of resources.Totals on resources.Defaulted, and for ordinary pods does so without allocating.
package demand

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
)

// The positions of the resources that every node has.
const (
	CPU = iota
	Memory
	Storage
	StandardCount
)

// StandardName returns the name of the standard resource at a position.
func StandardName(i int) corev1.ResourceName {
	return [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}[i]
}

// Demand is a pod's total requests.
type Demand struct {
	Standard [StandardCount]int64
	// Scalars are the other resources that the scheduler counts: positive, and sorted by name.
	Scalars []Scalar
	// Scored is cpu and memory with missing requests assumed, as NodeResourcesFit scores them.
	Scored [2]int64
}

// Scalar is an amount of an extended resource, of huge pages or the like.
type Scalar struct {
	Name   corev1.ResourceName
	Amount int64
}

// Equal reports whether all amounts are the same.
func (d *Demand) Equal(other *Demand) bool {
	return d.Standard == other.Standard && d.Scored == other.Scored && slices.Equal(d.Scalars, other.Scalars)
}

// Len returns the number of positions: the standard resources, then the scalars.
func (d *Demand) Len() int { return StandardCount + len(d.Scalars) }

// At returns the resource at a position.
func (d *Demand) At(i int) (corev1.ResourceName, int64) {
	if i < StandardCount {
		return StandardName(i), d.Standard[i]
	}
	return d.Scalars[i-StandardCount].Name, d.Scalars[i-StandardCount].Amount
}

// Of returns the amount of one resource.
func (d *Demand) Of(name corev1.ResourceName) int64 {
	for i := range d.Len() {
		if at, units := d.At(i); at == name {
			return units
		}
	}
	return 0
}

// Pending returns the demand of a pod that is to be scheduled: that of its spec, as the server stores it.
func Pending(pod *corev1.Pod, r release.Release) Demand {
	total, ok := quick(&pod.Spec, nil, newer.PodLevelStatus{}, r)
	if ok {
		return total
	}
	return exact(pod, resources.Totals{Release: r, SkipStatus: true})
}

// Running returns the demand of a pod on a node, which counts a resize in progress.
func Running(pod *corev1.Pod, r release.Release, level newer.PodLevelStatus) Demand {
	total, ok := quick(&pod.Spec, &pod.Status, level, r)
	if ok {
		return total
	}
	return exact(pod, resources.Totals{Release: r, PodLevelStatus: level})
}

// FromList converts a list. It leaves out the names that the scheduler ignores, and Scored.
func FromList(list corev1.ResourceList) Demand {
	var d Demand
	for i := range d.Standard {
		d.Standard[i] = amount.Of(StandardName(i), list[StandardName(i)])
	}
	for name, q := range list {
		if q.Sign() > 0 && IsScalar(name) {
			d.Scalars = append(d.Scalars, Scalar{Name: name, Amount: amount.Of(name, q)})
		}
	}
	sortScalars(d.Scalars)
	return d
}

// IsScalar reports whether the scheduler counts a resource beside the standard ones.
func IsScalar(name corev1.ResourceName) bool {
	if !resources.HasDomain(name) {
		return resources.IsHugePages(name) || strings.HasPrefix(string(name), corev1.ResourceAttachableVolumesPrefix)
	}
	return resources.IsNative(name) || resources.IsHugePages(name) || resources.IsExtended(name)
}

// exact is the general path, on quantities.
func exact(pod *corev1.Pod, totals resources.Totals) Demand {
	pod = resources.Defaulted(pod, totals.Release)
	requests := totals.Of(pod, resources.Request)
	d := FromList(requests)
	totals.Assumed = corev1.ResourceList{
		corev1.ResourceCPU:    *amount.Quantity(corev1.ResourceCPU, resources.NominalMillicores),
		corev1.ResourceMemory: *amount.Quantity(corev1.ResourceMemory, resources.NominalBytes),
	}
	if !totals.SkipStatus && resources.NamesPodLevel(resources.Request.Of(pod.Spec.Resources)) {
		for name := range requests {
			delete(totals.Assumed, name)
		}
	}
	scored := totals.Of(pod, resources.Request)
	for i := range d.Scored {
		d.Scored[i] = amount.Of(StandardName(i), scored[StandardName(i)])
	}
	return d
}
