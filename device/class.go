package device

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// Class is a compiled DeviceClass.
type Class struct {
	name      string
	selectors []selector
	config    []resourcev1.DeviceClassConfiguration
}

// CompileClass compiles a class. A selector that does not compile fails the allocations that reach it.
func CompileClass(class *resourcev1.DeviceClass) Class {
	if class == nil {
		return Class{}
	}
	spec := class.Spec.DeepCopy()
	return Class{class.Name, compileSelectors(spec.Selectors, "spec"), spec.Config}
}

// Count returns how many devices of the class a node has, and how many of those are wholly or partly
// in use, as the scheduler counts them to score an extended resource. Like it, Count takes every
// slice as it is, even an old one, and returns 0 if a selector fails.
func (c Class) Count(node *corev1.Node, pools ...*Pool) (devices, inUse int) {
	node = cmp.Or(node, &corev1.Node{})
	selections := selections{selectors: c.selectors}
	for _, p := range pools {
		for _, s := range p.reaching(node) {
			selected := selections.of(s)
			if len(selected.errs) > 0 {
				return 0, 0
			}
			for i, passed := range selected.passed {
				if d := &s.Devices[i]; int(passed) == len(c.selectors) && deviceReaches(&s.ResourceSliceSpec, d, node) {
					devices++
					inUse += int(bit(p.usage[d.Name].exclusive || p.usage[d.Name].shared))
				}
			}
		}
	}
	return devices, inUse
}
