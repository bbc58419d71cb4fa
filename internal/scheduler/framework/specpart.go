package framework

import (
	"encoding/binary"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// rules is what places a pod. The parts are apart because they vary apart: each pod of a DaemonSet has its
// own node affinity, and the same tolerations.
type rules struct {
	tolerations, placement SpecPart
	// Terms has the pod affinity and anti-affinity, with their label keys merged.
	Terms SpecPart
}

// SpecPart is some fields of a pod's spec, in the API's protobuf encoding, which is both their
// identity and their most compact form. Replicas share one copy. The zero value has no fields.
type SpecPart struct{ encoded unique.Handle[string] }

// AddTo sets the part's fields in a spec.
func (p SpecPart) AddTo(spec *corev1.PodSpec) {
	if p != (SpecPart{}) {
		_ = spec.Unmarshal([]byte(p.encoded.Value())) // cannot fail on what was encoded here
	}
}

// The numbers of fields in the API's generated.proto: those of a PodSpec, and of a map's entry.
const (
	nodeSelectorField = 7
	affinityField     = 18
	tolerationsField  = 22
	spreadField       = 33

	keyField   = 1
	valueField = 2
)

// tag starts a field that has a length.
func tag(field uint64) uint64 { return field<<3 | 2 }

// specEncoder writes single fields, as the encoder of a whole PodSpec spends most of its time on the others.
// The generated encoders fail only for want of room.
type specEncoder struct{ buffer []byte }

// encode returns the rules of a spec. They are likely to be those given.
func (e *specEncoder) encode(spec *corev1.PodSpec, likely rules) (r rules) {
	var onNodes, onPods corev1.Affinity
	if a := spec.Affinity; a != nil {
		onNodes.NodeAffinity, onPods.PodAffinity, onPods.PodAntiAffinity = a.NodeAffinity, a.PodAffinity, a.PodAntiAffinity
	}
	for i := range spec.Tolerations {
		t := &spec.Tolerations[i]
		_, _ = t.MarshalToSizedBuffer(e.room(tolerationsField, t.Size()))
	}
	r.tolerations = e.take(likely.tolerations)

	e.addNodeSelector(spec.NodeSelector)
	e.addAffinity(&onNodes)
	for i := range spec.TopologySpreadConstraints {
		c := &spec.TopologySpreadConstraints[i]
		_, _ = c.MarshalToSizedBuffer(e.room(spreadField, c.Size()))
	}
	r.placement = e.take(likely.placement)

	e.addAffinity(&onPods)
	r.Terms = e.take(likely.Terms)
	return r
}

func (e *specEncoder) addAffinity(a *corev1.Affinity) {
	if *a != (corev1.Affinity{}) {
		_, _ = a.MarshalToSizedBuffer(e.room(affinityField, a.Size()))
	}
}

func (e *specEncoder) addNodeSelector(labels map[string]string) {
	for _, key := range appendSortedKeys(make([]string, 0, 8), labels) {
		entry := AppendText(binary.AppendUvarint(make([]byte, 0, 128), tag(keyField)), key)
		entry = AppendText(binary.AppendUvarint(entry, tag(valueField)), labels[key])
		copy(e.room(nodeSelectorField, len(entry)), entry)
	}
}

// room starts a field, and returns the place of its value.
func (e *specEncoder) room(field uint64, size int) []byte {
	start := binary.AppendUvarint(binary.AppendUvarint(e.buffer, tag(field)), uint64(size))
	e.buffer = slices.Grow(start, size)[:len(start)+size]
	return e.buffer[len(start):]
}

// take returns the fields that were added since the last call.
func (e *specEncoder) take(likely SpecPart) SpecPart {
	encoded := e.buffer
	e.buffer = e.buffer[:0]
	switch {
	case len(encoded) == 0:
		return SpecPart{}
	case likely != SpecPart{} && likely.encoded.Value() == string(encoded):
		return likely
	}
	return SpecPart{unique.Make(string(encoded))}
}
