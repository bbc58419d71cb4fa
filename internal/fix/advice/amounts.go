package advice

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/resources"
)

// LeastKept returns how far a request, in the scheduler's units, may be lowered: by half for cpu,
// memory and storage, and not at all for devices and huge pages.
func LeastKept(name corev1.ResourceName, requested int64) int64 {
	if !resources.IsBasic(name) {
		return requested
	}
	return requested - requested/2
}

// Slip is an amount that was most likely written in the wrong unit.
type Slip struct {
	// Field is its path, and Owner is "container app" or the like.
	Field, Owner   string
	Side           resources.Side
	Name           corev1.ResourceName
	Written, Meant resource.Quantity

	in *corev1.ResourceRequirements
}

// Slips returns the slips of a spec: cpu: 500 for 500m, memory: 512m or 512 for 512Mi, and 512Gi for
// 512Mi. A large amount passes if the other resource is in proportion to it.
func Slips(spec *corev1.PodSpec) []Slip {
	var slips []Slip
	for i := range spec.Containers {
		c := &spec.Containers[i]
		slips = appendSlips(slips, &c.Resources, "container "+c.Name, fmt.Sprintf("spec.containers[%d]", i))
	}
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		slips = appendSlips(slips, &c.Resources, "init container "+c.Name, fmt.Sprintf("spec.initContainers[%d]", i))
	}
	return appendSlips(slips, spec.Resources, "the pod", "spec")
}

func appendSlips(slips []Slip, r *corev1.ResourceRequirements, owner, at string) []Slip {
	for _, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		for _, side := range [...]resources.Side{resources.Request, resources.Limit} {
			written := side.Of(r)[name]
			meant, slipped := meantAmount(name, written, r, side)
			if slipped {
				slips = append(slips, Slip{fmt.Sprintf("%s.resources.%ss[%s]", at, side, name), owner, side, name, written, meant, r})
			}
		}
	}
	return slips
}

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

func meantAmount(name corev1.ResourceName, written resource.Quantity, r *corev1.ResourceRequirements, side resources.Side) (meant resource.Quantity, slipped bool) {
	milli, exact := amount.Milli(written)
	if !exact || milli < 0 {
		return meant, false
	}
	whole, isWhole := milli/1000, milli%1000 == 0
	// A high limit beside an ordinary request is a way to say "no limit".
	if request, ok := r.Requests[name]; side == resources.Limit && ok && whole >= 100 && (name == corev1.ResourceCPU || whole >= mebibyte) {
		if _, alike := meantAmount(name, request, r, resources.Request); !alike {
			return meant, false
		}
	}
	switch millicores, bytes := stated(r, corev1.ResourceCPU), stated(r, corev1.ResourceMemory); {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(whole, resource.DecimalSI), isWhole && (whole >= 100 && bytes > 0 && bytes/whole < 128*mebibyte || whole >= 200 && bytes == 0)
	case whole < 16:
		// 2000m reads as 2, which could as well be meant for 2Gi.
		return *resource.NewQuantity(milli*mebibyte, resource.BinarySI), !isWhole
	case isWhole && whole <= 16<<10 && written.Format == resource.DecimalSI:
		return *resource.NewQuantity(whole*mebibyte, resource.BinarySI), true
	case name != corev1.ResourceMemory || whole%gibibyte != 0:
		return meant, false
	default:
		gibibytes := whole / gibibyte
		return *resource.NewQuantity(gibibytes*mebibyte, resource.BinarySI), gibibytes >= 128 && millicores > 0 && millicores <= 1000 || gibibytes >= 512 && millicores == 0
	}
}

// stated returns the request, or else the limit, or else 0.
func stated(r *corev1.ResourceRequirements, name corev1.ResourceName) int64 {
	return cmp.Or(amount.Of(name, r.Requests[name]), amount.Of(name, r.Limits[name]))
}

// WithoutSlips returns a copy of the pod with the amounts that were meant and what was changed, or nil.
func WithoutSlips(pod *corev1.Pod) (corrected *corev1.Pod, summary string) {
	if len(Slips(&pod.Spec)) == 0 {
		return nil, ""
	}
	corrected = pod.DeepCopy()
	var texts []string
	for _, s := range Slips(&corrected.Spec) {
		s.Side.Set(s.in, s.Name, s.Meant)
		texts = append(texts, fmt.Sprintf("correct the %s %s of %s from %s to %s", s.Name, s.Side, s.Owner, amount.Text(s.Written), amount.Text(s.Meant)))
	}
	return corrected, strings.Join(texts, ", ")
}
