// Package podedit makes the small changes to a pod that fixes are built from. Each function edits
// the spec in place, and returns what it did as steps, with the risk that package advice gives them.
package podedit

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// request is one container's request for the resource being lowered, or that of the pod as a whole.
type request struct {
	owner     string
	resources *corev1.ResourceRequirements
	was       resource.Quantity // which may be the limit
	// units is what it is, and least what it may become.
	units, least int64
	// lasting is false for an init container that ends before the next one starts.
	lasting bool
}

// LowerRequest brings the pod's total request for a resource down to most, in one step, by trimming the
// largest requests. If one of them would lose more than it may, nothing changes.
func LowerRequest(spec *corev1.PodSpec, name corev1.ResourceName, most int64) []advice.Step {
	budget := most - amount.Of(name, spec.Overhead[name])
	requests := requestsOf(spec, name)
	ceiling := highestCeiling(requests, budget)
	lowered, sidecars := make([]int64, len(requests)), int64(0)
	for i, r := range requests {
		room := budget - sidecars
		if r.lasting {
			room = min(room, max(ceiling, r.least))
		}
		if room < r.least {
			return nil
		}
		lowered[i] = r.units
		if r.units > room {
			lowered[i] = max(roundDown(name, room), r.least)
		}
		if r.lasting {
			sidecars += lowered[i]
		}
	}
	var texts []string
	for i, r := range requests {
		if lowered[i] < r.units {
			texts = append(texts, r.lower(name, lowered[i]))
		}
	}
	if texts == nil {
		return nil
	}
	return []advice.Step{{Text: strings.Join(texts, ", "), Risk: advice.Risk{Kind: reason.SmallerRequest}}}
}

// requestsOf lists the positive requests: the pod's own, then the containers' in the order they start.
func requestsOf(spec *corev1.PodSpec, name corev1.ResourceName) (requests []request) {
	stored := &resources.Defaulted(&corev1.Pod{Spec: *spec}, release.Release{}).Spec
	add := func(owner string, written, stored *corev1.ResourceRequirements, lasting bool) {
		if units := amount.Of(name, stored.Requests[name]); units > 0 {
			requests = append(requests, request{owner: owner, resources: written, was: stored.Requests[name], units: units, least: advice.LeastKept(name, units), lasting: lasting})
		}
	}
	if spec.Resources != nil {
		add("the pod", spec.Resources, stored.Resources, false)
	}
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		add("init container "+c.Name, &c.Resources, &stored.InitContainers[i].Resources, podspec.IsSidecar(c))
	}
	for i := range spec.Containers {
		add("container "+spec.Containers[i].Name, &spec.Containers[i].Resources, &stored.Containers[i].Resources, true)
	}
	return requests
}

// highestCeiling returns the most that each request may be for the pod to fit the budget.
func highestCeiling(requests []request, budget int64) int64 {
	fits := func(ceiling int64) bool {
		left := budget
		for _, r := range requests {
			kept := max(min(r.units, ceiling), r.least)
			if kept > left {
				return false
			}
			if r.lasting {
				left -= kept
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

// roundDown gives whole mebibytes, as a person would write them.
func roundDown(name corev1.ResourceName, units int64) int64 {
	if amount.InBytes(name) {
		return units - units%(1<<20)
	}
	return units
}

func (r request) lower(name corev1.ResourceName, units int64) string {
	was, now := amount.Tame(r.was), amount.Quantity(name, units)
	resources.Request.Set(r.resources, name, *now)
	return fmt.Sprintf("lower the %s request of %s from %s to %s", name, r.owner, &was, now)
}
