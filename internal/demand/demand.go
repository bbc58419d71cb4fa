// Package demand totals a pod's requests as integers in the scheduler's units. It gives the results
// of limits.PodRequests, and for ordinary pods does so without allocating.
package demand

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/podspec"
	"github.com/kubematch/kubematch/internal/syntax"
	"github.com/kubematch/kubematch/limits"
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

// What a container without a request counts as when nodes are scored.
const (
	assumedMillicores = 100
	assumedBytes      = 200 << 20
)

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

// Incoming returns the demand of a pod that is to be scheduled: that of its spec.
func Incoming(pod *corev1.Pod) Demand {
	if d, ok := quick(&pod.Spec, nil); ok {
		return d
	}
	return exact(&corev1.Pod{Spec: pod.Spec}, false)
}

// Running returns the demand of a pod on a node, which counts a resize in progress.
func Running(pod *corev1.Pod) Demand {
	if d, ok := quick(&pod.Spec, &pod.Status); ok {
		return d
	}
	return exact(pod, true)
}

// FromList converts a list. It leaves out the names that the scheduler ignores, and Scored.
func FromList(list corev1.ResourceList) Demand {
	var d Demand
	for i := range d.Standard {
		d.Standard[i] = amount.Of(StandardName(i), list[StandardName(i)])
	}
	for name, q := range list {
		if q.Sign() > 0 && isScalar(string(name)) {
			d.Scalars = append(d.Scalars, Scalar{Name: name, Amount: amount.Of(name, q)})
		}
	}
	slices.SortFunc(d.Scalars, func(a, b Scalar) int { return cmp.Compare(a.Name, b.Name) })
	return d
}

func isScalar(name string) bool {
	if !strings.Contains(name, "/") {
		return strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) || strings.HasPrefix(name, corev1.ResourceAttachableVolumesPrefix)
	}
	return strings.Contains(name, corev1.ResourceDefaultNamespacePrefix) || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) ||
		!strings.HasPrefix(name, corev1.DefaultResourceRequestsPrefix) && syntax.IsKey(corev1.DefaultResourceRequestsPrefix+name)
}

// exact is the general path, on quantities.
func exact(pod *corev1.Pod, running bool) Demand {
	requests := limits.PodRequests(pod)
	d := FromList(requests)
	assumed := corev1.ResourceList{
		corev1.ResourceCPU:    *amount.Quantity(corev1.ResourceCPU, assumedMillicores),
		corev1.ResourceMemory: *amount.Quantity(corev1.ResourceMemory, assumedBytes),
	}
	if running && hasPodLevelRequests(&pod.Spec) {
		for name := range requests {
			delete(assumed, name)
		}
	}
	scored := limits.PodRequests(withAssumed(pod, assumed))
	for i := range d.Scored {
		d.Scored[i] = amount.Of(StandardName(i), scored[StandardName(i)])
	}
	return d
}

func hasPodLevelRequests(spec *corev1.PodSpec) bool {
	if spec.Resources == nil {
		return false
	}
	for name := range spec.Resources.Requests {
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			return true
		}
	}
	return false
}

// withAssumed returns a pod without a status, whose containers request what those of pod hold, or
// else the assumed amounts.
func withAssumed(pod *corev1.Pod, assumed corev1.ResourceList) *corev1.Pod {
	fill := func(containers []corev1.Container, init bool) []corev1.Container {
		filled := make([]corev1.Container, len(containers))
		for i := range containers {
			alone := &corev1.Pod{Spec: corev1.PodSpec{Containers: containers[i : i+1]}}
			if !init || podspec.IsSidecar(&containers[i]) {
				alone.Status = pod.Status
			}
			held := limits.PodRequests(alone)
			for name, q := range assumed {
				if _, ok := held[name]; !ok {
					held[name] = q
				}
			}
			filled[i] = corev1.Container{RestartPolicy: containers[i].RestartPolicy, Resources: corev1.ResourceRequirements{Requests: held}}
		}
		return filled
	}
	return &corev1.Pod{Spec: corev1.PodSpec{
		Containers: fill(pod.Spec.Containers, false), InitContainers: fill(pod.Spec.InitContainers, true),
		Resources: pod.Spec.Resources, Overhead: pod.Spec.Overhead,
	}}
}
