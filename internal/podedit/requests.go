// Package podedit makes the small changes to a pod that fixes are built from. Each function edits
// the spec in place, and returns what it did as instructions for a person.
package podedit

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/podspec"
)

// request is one container's request for the resource being lowered, or that of the pod as a whole.
type request struct {
	owner     string
	resources *corev1.ResourceRequirements
	units     int64
	// lasting is false for an init container that ends before the next one starts.
	lasting bool
}

// LowerRequest brings the pod's total request for a resource down to most, by trimming the largest
// requests. A pod can do without a device or huge pages, but not without cpu, memory or
// storage: if such a request would have to be zero, nothing changes.
func LowerRequest(spec *corev1.PodSpec, name corev1.ResourceName, most int64) (steps []string) {
	budget := most - amount.Of(name, spec.Overhead[name])
	requests := requestsOf(spec, name)
	ceiling := highestCeiling(requests, budget)
	lowered, sidecars := make([]int64, len(requests)), int64(0)
	for i, r := range requests {
		room := budget - sidecars
		if r.lasting {
			room = ceiling
		}
		if lowered[i] = r.units; r.units > room {
			lowered[i] = roundDown(name, max(room, 0))
		}
		if lowered[i] == 0 && overcommits(name) {
			return nil
		}
		if r.lasting {
			sidecars += lowered[i]
		}
	}
	for i, r := range requests {
		if lowered[i] < r.units {
			steps = append(steps, r.lower(name, lowered[i]))
		}
	}
	return steps
}

// requestsOf lists the positive requests: the pod's own, then the containers' in the order they start.
func requestsOf(spec *corev1.PodSpec, name corev1.ResourceName) (requests []request) {
	add := func(owner string, resources *corev1.ResourceRequirements, lasting bool) {
		if units := amount.Of(name, resources.Requests[name]); units > 0 {
			requests = append(requests, request{owner: owner, resources: resources, units: units, lasting: lasting})
		}
	}
	if spec.Resources != nil {
		add("the pod", spec.Resources, false)
	}
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		add("init container "+c.Name, &c.Resources, podspec.IsSidecar(c))
	}
	for i := range spec.Containers {
		add("container "+spec.Containers[i].Name, &spec.Containers[i].Resources, true)
	}
	return requests
}

// highestCeiling returns the most that each request may be for the pod to fit the budget.
func highestCeiling(requests []request, budget int64) int64 {
	fits := func(ceiling int64) bool {
		left := budget
		for _, r := range requests {
			if min(r.units, ceiling) > left {
				return false
			}
			if r.lasting {
				left -= min(r.units, ceiling)
			}
		}
		return true
	}
	var ceiling int64
	for bit := int64(1) << 62; bit > 0; bit >>= 1 {
		if fits(ceiling + bit) {
			ceiling += bit
		}
	}
	return ceiling
}

// roundDown gives whole pages, or whole mebibytes, as a person would write them.
func roundDown(name corev1.ResourceName, units int64) int64 {
	grain := int64(1)
	if size, huge := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix); huge {
		if page, err := amount.Parse(size); err == nil {
			grain = max(amount.Of(name, page), 1)
		}
	} else if amount.InBytes(name) {
		grain = 1 << 20
	}
	return units - units%grain
}

func overcommits(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
}

func (r request) lower(name corev1.ResourceName, units int64) string {
	was, now, what := amount.Tame(r.resources.Requests[name]), amount.Quantity(name, units), "request"
	r.resources.Requests[name] = *now
	if _, limited := r.resources.Limits[name]; limited && !overcommits(name) {
		// The API server wants the two equal for such resources.
		r.resources.Limits[name], what = *now, "request and limit"
	}
	return fmt.Sprintf("lower the %s %s of %s from %s to %s", name, what, r.owner, &was, now)
}
