package device

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device/internal/expr"
	"github.com/kubematch/kubematch/internal/nodeterm"
)

// digest stands for a description, so that like things are found without comparing them.
type digest [16]byte

func digestOf(description []byte) digest {
	sum := sha256.Sum256(description)
	return digest(sum[:len(digest{})])
}

// slice is a ResourceSlice, with digests that leave out the names of its node, pool and devices.
type slice struct {
	name string
	resourcev1.ResourceSliceSpec

	// identity and columns cover what a selector can read. A column is one name on every device.
	identity digest
	columns  map[expr.Name]digest
	// shape covers what the search reads, but for counters and the attributes of constraints.
	shape digest
	// names are those of the columns, in the order that they appear.
	names []expr.Name
}

func compileSlice(s *resourcev1.ResourceSlice) *slice {
	compiled := &slice{name: s.Name, ResourceSliceSpec: *s.Spec.DeepCopy(), columns: map[expr.Name]digest{}}
	var identity, shape []byte
	columns := map[expr.Name][]byte{}
	for i := range compiled.Devices {
		d := &compiled.Devices[i]
		tameCapacities(d.Capacity)
		identity = fmt.Appendf(identity, "%q", expr.Identity(s.Spec.Driver, d))
		shape = appendShape(shape, d)
		for _, name := range expr.Names(s.Spec.Driver, d) {
			if columns[name] == nil {
				compiled.names = append(compiled.names, name)
			}
			value := describeValue(s.Spec.Driver, d, name)
			columns[name] = fmt.Appendf(columns[name], "%d%q", i, value)
			columns[expr.Name{}] = fmt.Appendf(columns[expr.Name{}], "%d%t%q%q%q", i, name.Capacity, name.Domain, name.ID, value)
		}
	}
	compiled.identity, compiled.shape = digestOf(identity), digestOf(shape)
	for name, column := range columns {
		compiled.columns[name] = digestOf(column)
	}
	return compiled
}

func describeValue(driver string, d *resourcev1.Device, name expr.Name) string {
	if name.Capacity {
		capacity, _ := expr.Lookup(d.Capacity, driver, name)
		// Whether a quantity counts as an integer depends on how it was written.
		_, isInteger := capacity.Value.AsInt64()
		return fmt.Sprint(capacity.Value.String(), isInteger)
	}
	attribute, _ := expr.Lookup(d.Attributes, driver, name)
	value := valueOf(attribute)
	return fmt.Sprint(value.kind, value.number, ":", value.text)
}

func appendShape(b []byte, d *resourcev1.Device) []byte {
	b = fmt.Appendf(b, "{%t %t", isTrue(d.AllowMultipleAllocations), len(d.BindingConditions) > 0)
	for _, taint := range d.Taints {
		b = fmt.Appendf(b, " taint%q%q%q", taint.Key, taint.Value, taint.Effect)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Capacity)) {
		capacity := d.Capacity[name]
		b = fmt.Appendf(b, " capacity%q%v", name, &capacity.Value)
		if policy := capacity.RequestPolicy; policy != nil {
			b = fmt.Appendf(b, " default%v", policy.Default)
			for _, value := range policy.ValidValues {
				b = fmt.Appendf(b, " value%v", &value)
			}
			if r := policy.ValidRange; r != nil {
				b = fmt.Appendf(b, " range%v %v %v", r.Min, r.Max, r.Step)
			}
		}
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
func (s *slice) reaches(node *corev1.Node) bool {
	if !isTrue(s.PerDeviceNodeSelection) {
		return selectsNode(node, s.NodeName, s.AllNodes, s.NodeSelector)
	}
	for i := range s.Devices {
		if s.deviceReaches(&s.Devices[i], node) {
			return true
		}
	}
	return false
}

// deviceReaches reports whether a node that can use the slice can use this device of it.
func (s *slice) deviceReaches(d *resourcev1.Device, node *corev1.Node) bool {
	return !isTrue(s.PerDeviceNodeSelection) || selectsNode(node, d.NodeName, d.AllNodes, d.NodeSelector)
}

func selectsNode(node *corev1.Node, name *string, all *bool, selector *corev1.NodeSelector) bool {
	if name != nil && *name != "" {
		return *name == node.Name
	}
	return isTrue(all) || selector != nil && nodeterm.MatchesAny(selector, node.Name, node.Labels)
}
