package device

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device/internal/expr"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
)

// slice is a ResourceSlice, with digests that leave out the names of its node, pool and devices.
type slice struct {
	// identity and columns cover what a selector can read.
	identity digest
	columns  columns
	// shape covers what the search reads, but for counters and the attributes of constraints.
	shape digest
	// unreadable has, by device, the error that any selector gives on it.
	unreadable map[int]error

	name string
	resourcev1.ResourceSliceSpec
}

func compileSlice(s *resourcev1.ResourceSlice) *slice {
	compiled := &slice{name: s.Name, ResourceSliceSpec: *s.Spec.DeepCopy()}
	var shape []byte
	identity := fmt.Appendf(nil, "%q", s.Spec.Driver)
	for i := range compiled.Devices {
		d := &compiled.Devices[i]
		tameCapacities(d.Capacity)
		shape = appendShape(shape, d)
		identity = append(identity, bit(isTrue(d.AllowMultipleAllocations)))
		if err := expr.CheckAttributes(d); err != nil {
			put(&compiled.unreadable, i, err)
			identity = fmt.Appendf(identity, "%q", err)
		}
	}
	compiled.identity, compiled.shape, compiled.columns = digestOf(identity), digestOf(shape), columnsOf(s.Spec.Driver, compiled.Devices)
	return compiled
}

func appendShape(b []byte, d *resourcev1.Device) []byte {
	b = fmt.Appendf(b, "{%t %t", isTrue(d.AllowMultipleAllocations), len(d.BindingConditions) > 0)
	for _, taint := range d.Taints {
		b = fmt.Appendf(b, " taint%q%q%q", taint.Key, taint.Value, taint.Effect)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Capacity)) {
		capacity := d.Capacity[name]
		encoded, _ := capacity.Marshal() // Quantities always encode.
		b = fmt.Appendf(b, " capacity%q%x", name, encoded)
	}
	return b
}

// nodeName returns the one node that the slice is for, or "".
func (s *slice) nodeName() string {
	if s.NodeName == nil {
		return ""
	}
	return *s.NodeName
}

// reaches reports whether the node can use the slice, or any device of it.
func reaches(s *resourcev1.ResourceSliceSpec, node *corev1.Node) bool {
	if !isTrue(s.PerDeviceNodeSelection) {
		return selectsNode(node, s.NodeName, s.AllNodes, s.NodeSelector)
	}
	for i := range s.Devices {
		if deviceReaches(s, &s.Devices[i], node) {
			return true
		}
	}
	return false
}

// deviceReaches reports whether a node that can use the slice can use this device of it.
func deviceReaches(s *resourcev1.ResourceSliceSpec, d *resourcev1.Device, node *corev1.Node) bool {
	return !isTrue(s.PerDeviceNodeSelection) || selectsNode(node, d.NodeName, d.AllNodes, d.NodeSelector)
}

func selectsNode(node *corev1.Node, name *string, all *bool, selector *corev1.NodeSelector) bool {
	if name != nil && *name != "" {
		return *name == node.Name
	}
	return isTrue(all) || selector != nil && nodeterm.MatchesAny(selector, node.Name, node.Labels)
}
