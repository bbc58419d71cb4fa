package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/demand"
)

// Resources is amounts of resources, in the scheduler's units. It is sorted by name and holds no zeros.
type Resources []Resource

// Resource is an amount of one resource.
type Resource struct {
	Name   corev1.ResourceName
	Amount int64
}

// RequestsOf returns a pod's requests as the API server stores them, with the one of pods that it takes.
func (s *Settings) RequestsOf(pod *corev1.Pod) Resources {
	d := demand.Pending(pod, s.Release)
	return ResourcesOf(&d)
}

// ResourcesOf is [Settings.RequestsOf] for a pod that the scheduler has read.
func ResourcesOf(d *demand.Demand) Resources {
	r := append(make(Resources, 0, d.Len()+1), Resource{corev1.ResourcePods, 1})
	for i := range d.Len() {
		if name, n := d.At(i); n > 0 {
			r = r.Add(Resources{{name, n}})
		}
	}
	return r
}

// Of returns the amount of one resource.
func (r Resources) Of(name corev1.ResourceName) int64 {
	for _, p := range r {
		if p.Name == name {
			return p.Amount
		}
	}
	return 0
}

// Add adds other amounts, in place where there is room, as append does.
func (r Resources) Add(other Resources) Resources {
	for _, p := range other {
		i := 0
		for i < len(r) && r[i].Name < p.Name {
			i++
		}
		if i == len(r) || r[i].Name != p.Name {
			r = slices.Insert(r, i, Resource{Name: p.Name})
		}
		r[i].Amount = amount.Add(r[i].Amount, p.Amount)
	}
	return r
}

// Less returns, in a new list, what is left after taking other amounts away.
func (r Resources) Less(other Resources) (left Resources) {
	for _, p := range r {
		if p.Amount > other.Of(p.Name) {
			left = append(left, Resource{p.Name, p.Amount - other.Of(p.Name)})
		}
	}
	return left
}

// List returns the amounts as quantities.
func (r Resources) List() corev1.ResourceList {
	list := make(corev1.ResourceList, len(r))
	for _, p := range r {
		list[p.Name] = *amount.Quantity(p.Name, p.Amount)
	}
	return list
}

// WithheldFrom returns a shallow copy of a node that has that much less room.
func (r Resources) WithheldFrom(node *corev1.Node) *corev1.Node {
	less, room := *node, node.Status.Allocatable
	if len(room) == 0 { // as the API server defaults it
		room = node.Status.Capacity
	}
	less.Status.Allocatable = make(corev1.ResourceList, len(room))
	for name, q := range room {
		less.Status.Allocatable[name] = *amount.Quantity(name, max(0, amount.Of(name, q)-r.Of(name)))
	}
	return &less
}

// ResourcesIn reads a list.
func ResourcesIn(list corev1.ResourceList) (r Resources) {
	for name, q := range list {
		if n := amount.Of(name, q); n > 0 {
			r = r.Add(Resources{{name, n}})
		}
	}
	return r
}
