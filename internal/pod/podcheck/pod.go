// Package podcheck makes the API server's checks of the fields by which a pod is placed.
package podcheck

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/taint"
)

// checker collects errors, in the server's order.
type checker struct {
	errs    field.ErrorList
	release release.Release
	words   labelcheck.Wording
	// merged holds the labels whose values the server merges into selectors before it validates.
	merged map[string]string
}

// Pod returns what is wrong with a pod's labels and scheduling fields.
func Pod(pod *corev1.Pod, r release.Release, options ...taint.Option) field.ErrorList {
	if pod == nil {
		return field.ErrorList{field.Required(field.NewPath("spec"), "the pod is nil")}
	}
	return append(labelcheck.For(r).Labels(pod.Labels, field.NewPath("metadata", "labels")), Placement(pod, r, options...)...)
}

// Placement is [Pod] without the labels.
func Placement(pod *corev1.Pod, r release.Release, options ...taint.Option) field.ErrorList {
	c := &checker{release: r, words: labelcheck.For(r)}
	if !podspec.Admitted(pod) {
		c.merged = pod.Labels
	}
	c.spec(&pod.Spec, options)
	if pod.Spec.NodeName != "" && len(pod.Spec.SchedulingGates) > 0 {
		c.add(field.Forbidden(field.NewPath("spec", "nodeName"), "cannot be set until all schedulingGates have been cleared"))
	}
	return c.errs
}

// Template is [Placement] for the spec of a pod template, into which the server merges no labels.
func Template(spec *corev1.PodSpec, r release.Release) field.ErrorList {
	c := &checker{release: r, words: labelcheck.For(r)}
	c.spec(spec, nil)
	return c.errs
}

func (c *checker) spec(spec *corev1.PodSpec, options []taint.Option) {
	at := field.NewPath("spec")
	c.ports(spec, at)
	// Before 1.34 the server drops resource claims.
	if c.release.AtLeast(34) {
		c.resourceClaims(spec, at)
	}
	c.add(c.words.Labels(spec.NodeSelector, at.Child("nodeSelector"))...)
	if a := spec.Affinity; a != nil {
		here := at.Child("affinity")
		c.nodeAffinity(a.NodeAffinity, here.Child("nodeAffinity"))
		c.podAffinity(a.PodAffinity, here.Child("podAffinity"))
		c.podAffinity((*corev1.PodAffinity)(a.PodAntiAffinity), here.Child("podAntiAffinity"))
	}
	c.gates(spec.SchedulingGates, at.Child("schedulingGates"))
	c.spread(spec.TopologySpreadConstraints, at.Child("topologySpreadConstraints"))
	if spec.NodeName != "" {
		c.objectName(spec.NodeName, at.Child("nodeName"))
	}
	c.add(taint.ValidateTolerations(spec.Tolerations, at.Child("tolerations"), append([]taint.Option{taint.OptionFor(c.release)}, options...)...)...)
	c.classes(spec, at)
}

func (c *checker) add(errs ...*field.Error) {
	c.errs = append(c.errs, errs...)
}

// invalid adds an error for each fault that one of apimachinery's syntax checks found.
func (c *checker) invalid(at *field.Path, value any, faults []string) {
	c.add(labelcheck.Invalid(at, value, faults)...)
}

func (c *checker) objectName(name string, at *field.Path) {
	c.invalid(at, name, validation.IsDNS1123Subdomain(name))
}

func (c *checker) labelKey(key string, at *field.Path) {
	c.add(c.words.Key(key, at)...)
}

func (c *checker) weight(weight int32, at *field.Path) {
	if weight < 1 || weight > 100 {
		c.add(field.Invalid(at.Child("weight"), weight, "must be in the range 1-100"))
	}
}

func (c *checker) gates(gates []corev1.PodSchedulingGate, at *field.Path) {
	seen := map[string]bool{}
	for i, gate := range gates {
		c.invalid(at.Index(i), gate.Name, c.words.KeyFaults(gate.Name))
		if seen[gate.Name] {
			c.add(field.Duplicate(at.Index(i), gate.Name))
		}
		seen[gate.Name] = true
	}
}

func (c *checker) classes(spec *corev1.PodSpec, at *field.Path) {
	if spec.PriorityClassName != "" {
		c.objectName(spec.PriorityClassName, at.Child("priorityClassName"))
	}
	if spec.RuntimeClassName != nil {
		c.objectName(*spec.RuntimeClassName, at.Child("runtimeClassName"))
	}
	if policy := spec.PreemptionPolicy; policy != nil && *policy == "" {
		c.add(field.Required(at.Child("preemptionPolicy"), ""))
	} else if policy != nil {
		oneOf(c, at.Child("preemptionPolicy"), *policy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	}
}

func oneOf[T ~string](c *checker, at *field.Path, value T, supported ...T) {
	if !slices.Contains(supported, value) {
		c.add(field.NotSupported(at, value, supported))
	}
}
