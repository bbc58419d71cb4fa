package limits

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Origin is the kind of place that a request or limit came from.
type Origin string

// The origins of a value.
const (
	// FromAuthor is a value that the pod's spec states.
	FromAuthor Origin = "Author"
	// FromOwnLimit is a request copied from the limit beside it.
	FromOwnLimit Origin = "OwnLimit"
	// FromContainers is a pod-level value that is the total of the containers.
	FromContainers Origin = "Containers"
	// FromRange is a default of a LimitRange.
	FromRange Origin = "Range"
)

// Source says where a request or limit came from. The zero value reads as the author.
type Source struct {
	Origin Origin `json:"origin"`
	// Range and RangeField are set for [FromRange]. The field is defaultRequest, default, max or
	// min: a range that lacks a default takes it from its bounds.
	Range      string `json:"range,omitempty"`
	RangeField string `json:"rangeField,omitempty"`
}

// String returns a phrase that can follow "from".
func (s Source) String() string {
	switch s.Origin {
	case FromOwnLimit:
		return "its own limit"
	case FromContainers:
		return "the containers' total"
	case FromRange:
		return "the " + s.RangeField + " of LimitRange " + s.Range
	}
	return "the author"
}

// Value is one request or limit of a pod whose defaults are applied.
type Value struct {
	// Field is its path, such as spec.containers[0].resources.limits[cpu].
	Field string `json:"field"`
	// Container is empty for pod-level resources.
	Container string              `json:"container,omitempty"`
	Side      Side                `json:"side"`
	Resource  corev1.ResourceName `json:"resource"`
	Amount    resource.Quantity   `json:"amount"`
	Source    Source              `json:"source"`
}

// Trace returns each request and limit that the pod has once defaults are applied, and where it came
// from, whether or not the pod is then admitted. Containers come first, then init containers, then
// pod-level resources; within each, resources go by name. A nil pod has none. Like [Default], it
// takes no range from several namespaces for a pod that is in none.
func (r Ranges) Trace(pod *corev1.Pod) []Value {
	if pod == nil {
		return nil
	}
	d, _ := r.draftOf(pod)
	var values []Value
	for _, h := range d.store().holders {
		for _, e := range h.entries {
			for _, side := range bothSides {
				if v := e.on(side); v.present() {
					values = append(values, Value{h.pathOf(side, e.name).String(), h.name, side, e.name, v.quantity.DeepCopy(), v.source()})
				}
			}
		}
	}
	return values
}

// Trace is [Ranges.Trace] for one use of the ranges.
func Trace(pod *corev1.Pod, ranges []corev1.LimitRange) []Value {
	return compileFor(namespaceOf(pod), ranges).Trace(pod)
}

func (v *value) source() Source {
	if v.origin == nil {
		return Source{Origin: FromAuthor}
	}
	return v.origin.Source
}

// provenance says where the holders' values of a resource came from, for a reason's Source.
func provenance(holders []holder, name corev1.ResourceName, sides ...Side) string {
	var parts []string
	for _, side := range sides {
		var sources []string
		for _, h := range holders {
			v := h.entry(name).on(side)
			if s := v.source().String(); v.present() && !slices.Contains(sources, s) {
				sources = append(sources, s)
			}
		}
		if len(sources) == 0 {
			continue
		}
		what := string(side)
		if len(holders) > 1 {
			what = "total of " + side.fieldName()
		}
		parts = append(parts, what+" from "+strings.Join(sources, " and "))
	}
	return strings.Join(parts, ", ")
}
