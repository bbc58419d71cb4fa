// Package resources holds Kubernetes' rules for a pod's requests and limits: the kinds of resource
// name, the server's defaults, arithmetic on lists, a pod's totals, and its QoS class.
package resources

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// Side tells a request from a limit.
type Side string

// The two sides of a container's resources.
const (
	Request Side = "request"
	Limit   Side = "limit"
)

// Of returns the side's list. Nil resources have none.
func (s Side) Of(r *corev1.ResourceRequirements) corev1.ResourceList {
	switch {
	case r == nil:
		return nil
	case s == Limit:
		return r.Limits
	}
	return r.Requests
}

// Set puts a copy of q on this side.
func (s Side) Set(r *corev1.ResourceRequirements, name corev1.ResourceName, q resource.Quantity) {
	list := &r.Requests
	if s == Limit {
		list = &r.Limits
	}
	Put(list, name, q)
}

// Names returns the sorted names that appear in any of the lists.
func Names(lists ...corev1.ResourceList) []corev1.ResourceName {
	var names []corev1.ResourceName
	for _, list := range lists {
		names = slices.AppendSeq(names, maps.Keys(list))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Has reports whether the list names the resource, even with an amount of zero.
func Has(list corev1.ResourceList, name corev1.ResourceName) bool {
	_, ok := list[name]
	return ok
}

// Put sets a copy of q in a list that may be nil.
func Put(list *corev1.ResourceList, name corev1.ResourceName, q resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = amount.Tame(q)
}

// Round rounds the lists in place, as the API server does.
func Round(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, q := range list {
			list[name] = amount.Rounded(q)
		}
	}
}

// Add adds q to its entry in sum, which must own its amounts.
func Add(sum corev1.ResourceList, name corev1.ResourceName, q resource.Quantity) {
	q = amount.Tame(q)
	if total, ok := sum[name]; ok {
		total.Add(q)
		q = total
	}
	sum[name] = q
}
