package storage

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/volume"
)

// Bind binds a claim to a volume, as the PV controller does once the scheduler has chosen.
func (s *Store) Bind(claim *Claim, pv *corev1.PersistentVolume) {
	taken := *pv
	taken.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Object.Namespace, Name: claim.Object.Name, UID: claim.Object.UID}
	taken.Status.Phase = corev1.VolumeBound
	s.putVolume(taken.Name, newVolume(&taken))

	object := claim.Object.DeepCopy()
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, volume.BindCompleted, "yes")
	object.Spec.VolumeName, object.Status.Phase = taken.Name, corev1.ClaimBound
	bound := newClaim(object)
	bound.Assumed = claim.Assumed
	s.putClaim(claim.Key(), bound)
}

// Provision binds a claim to the volume that its class would make for a node. It takes the size out
// of the capacity, which is nil if the driver publishes none.
func (s *Store) Provision(claim *Claim, node *corev1.Node, capacity *Capacity) {
	// No real volume has a slash in its name.
	name, driver := "provisioned/"+claim.Key().String(), volume.DriverName(s.Class(claim.Class).Object)
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: claim.Class, Capacity: claim.Object.Spec.Resources.Requests, AccessModes: claim.Object.Spec.AccessModes,
		VolumeMode: claim.Object.Spec.VolumeMode, VolumeAttributesClassName: claim.Object.Spec.VolumeAttributesClassName,
	}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}
	if place := affinity.ToRequirements(s.placeOf(driver, node, capacity)); place != nil {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: place}}}}
	}
	s.Bind(claim, pv)
	if capacity == nil {
		return
	}
	left := *capacity.Object
	total := max(capacity.Total-claim.Size, 0)
	left.Capacity = resource.NewQuantity(total, resource.BinarySI)
	left.MaximumVolumeSize = resource.NewQuantity(min(capacity.Largest, total), resource.BinarySI)
	s.putCapacity(key(left.Namespace, left.Name), newCapacity(&left))
}

// placeOf says where a new volume will be: where its capacity is, or else with the node in the
// topology that its driver reports, or else in the node's zone.
func (s *Store) placeOf(driver string, node *corev1.Node, capacity *Capacity) selector.Selector {
	if capacity != nil {
		return capacity.topology()
	}
	keys := []string{corev1.LabelTopologyZone}
	if d := s.CSINode(node.Name).Driver(driver); d != nil && len(d.TopologyKeys) > 0 {
		keys = d.TopologyKeys
	}
	place := maps.Clone(node.Labels)
	maps.DeleteFunc(place, func(key, _ string) bool { return !slices.Contains(keys, key) })
	return selector.FromMap(place)
}
