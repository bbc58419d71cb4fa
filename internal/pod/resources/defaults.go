package resources

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/release"
)

// Defaulted returns the pod with the requests and limits that the API server would store in a namespace
// without LimitRanges: a missing request is its limit, spec.resources is completed or dropped, and amounts
// are rounded up to a thousandth. A stored pod's amounts stay as they are.
//
// The result is for reading: it is the pod itself or a shallow copy.
func Defaulted(pod *corev1.Pod, r release.Release) *corev1.Pod {
	if pod == nil || pod.Spec.Resources == nil && !needsDefaults(&pod.Spec) {
		return pod
	}
	stored := *pod
	spec := &stored.Spec
	spec.Containers, spec.InitContainers = slices.Clone(spec.Containers), slices.Clone(spec.InitContainers)
	spec.Resources, spec.Overhead = PodLevel(spec, r).DeepCopy(), spec.Overhead.DeepCopy()
	for c := range Containers(spec) {
		c.Resources = *c.Resources.DeepCopy()
		for name := range c.Resources.Limits {
			requestLimit(&c.Resources, name)
		}
	}
	// With the fix, the server completes spec.resources after rounding, and only when it creates the pod.
	last := r.Enabled(release.PodLevelResourcesFixDefaulting)
	if !last {
		DefaultPodLevel(spec, r)
	}
	for c := range Containers(spec) {
		Round(c.Resources.Requests, c.Resources.Limits)
	}
	Round(spec.Overhead, Request.Of(spec.Resources), Limit.Of(spec.Resources))
	if last && !podspec.Admitted(pod) {
		DefaultPodLevel(spec, r)
	}
	return &stored
}

func needsDefaults(spec *corev1.PodSpec) bool {
	for c := range Containers(spec) {
		for name := range c.Resources.Limits {
			if !Has(c.Resources.Requests, name) {
				return true
			}
		}
		if !isRounded(c.Resources.Requests) || !isRounded(c.Resources.Limits) {
			return true
		}
	}
	return !isRounded(spec.Overhead)
}

func isRounded(list corev1.ResourceList) bool {
	for _, q := range list {
		if _, exact := amount.Milli(q); !exact && !q.IsZero() {
			return false
		}
	}
	return true
}

// requestLimit lets a missing request be the limit.
func requestLimit(r *corev1.ResourceRequirements, name corev1.ResourceName) {
	if limit, ok := r.Limits[name]; ok && !Has(r.Requests, name) {
		Put(&r.Requests, name, limit)
	}
}

// DefaultPodLevel completes spec.resources in place, from its own limits and the containers' totals.
func DefaultPodLevel(spec *corev1.PodSpec, r release.Release) {
	pod, fixed := spec.Resources, r.Enabled(release.PodLevelResourcesFixDefaulting)
	if len(Request.Of(pod))+len(Limit.Of(pod)) == 0 {
		return
	}
	requests, limits := Totals{}.ofSpec(spec, Request), Totals{}.ofSpec(spec, Limit)
	for name, q := range limits {
		if IsHugePages(name) && !Has(pod.Requests, name) && !Has(pod.Limits, name) {
			Put(&pod.Limits, name, q)
		}
	}
	if !fixed && len(pod.Limits) == 0 {
		return
	}
	for name, q := range requests {
		if IsCompute(name) && !Has(pod.Requests, name) {
			Put(&pod.Requests, name, q)
		}
	}
	for name := range pod.Limits {
		if IsPodLevel(name) {
			requestLimit(pod, name)
		}
	}
	for name, request := range pod.Requests {
		if fixed && IsPodLevel(name) && !Has(pod.Limits, name) && Has(limits, name) && allLimit(spec, name) {
			Put(&pod.Limits, name, larger(limits[name], amount.Tame(request)))
		}
	}
}

func allLimit(spec *corev1.PodSpec, name corev1.ResourceName) bool {
	for c := range Containers(spec) {
		if !Has(c.Resources.Limits, name) {
			return false
		}
	}
	return true
}
