package storage

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/volume"
)

// lease is what a claim took when it was bound. The claim of an ephemeral volume that was only assumed
// gives it back when the pod goes. What the caller has set since then stays as it was set.
type lease struct {
	// free is the volume without the claim, or nil if it was provisioned.
	free, bound *Volume
	capacity    *Capacity // that it was provisioned from, or nil
}

func leaseOf(claim *Claim) *lease {
	if claim == nil {
		return nil
	}
	return claim.lease
}

func (s *Store) take(l *lease) {
	if l != nil && s.Volume(l.bound.Object.Name) == l.free {
		s.putVolume(l.bound.Object.Name, l.bound)
		s.draw(l.capacity, l.bound.Size)
	}
}

func (s *Store) giveBack(l *lease) {
	if l != nil && s.Volume(l.bound.Object.Name) == l.bound {
		s.putVolume(l.bound.Object.Name, l.free)
		s.draw(l.capacity, -l.bound.Size)
	}
}

func (s *Store) draw(from *Capacity, bytes int64) {
	if from == nil {
		return
	}
	key := object.Name(from.Object.Namespace, from.Object.Name)
	if now := s.capacities.Get(key); now != nil && now.Object == from.Object {
		s.putCapacity(key, capacityAfter(now.Object, now.drawn+bytes))
	}
}

// Bind binds a claim to a volume, as the PV controller does once the scheduler has chosen, and returns it
// as bound. capacity is the one that the volume is made from, or nil.
func (s *Store) Bind(claim *Claim, pv *corev1.PersistentVolume, capacity *Capacity) *Claim {
	taken := *pv
	taken.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Object.Namespace, Name: claim.Object.Name, UID: claim.Object.UID}
	taken.Status.Phase = corev1.VolumeBound
	l := &lease{s.Volume(pv.Name), s.newVolume(&taken), capacity}
	s.take(l)
	if l.free != nil && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		retained := *l.free
		retained.retainedFor, l.free = claim.Key(), &retained
	}

	object := claim.Object.DeepCopy()
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, volume.BindCompleted, "yes")
	object.Spec.VolumeName, object.Status.Phase = taken.Name, corev1.ClaimBound
	bound := s.newClaim(object)
	if claim.Assumed {
		bound.Assumed, bound.pod, bound.lease = true, claim.pod, l
	}
	s.putClaim(claim.Key(), bound)
	return bound
}

// PutAssumed takes out a bound claim when its pod goes, and puts it back with the pod, if it is an assumed one.
func (s *Store) PutAssumed(claim *Claim, present bool) {
	switch now := s.claims.Get(claim.Key()); {
	case !claim.Assumed:
	case present && now == nil:
		s.putClaim(claim.Key(), claim)
	case !present && leaseOf(now) == claim.lease:
		s.putClaim(claim.Key(), nil)
	}
}

// Provision binds a claim to the volume that its class would make for a node. It takes the size out
// of the capacity, which is nil if the driver publishes none.
func (s *Store) Provision(claim *Claim, node *corev1.Node, capacity *Capacity) *Claim {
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
	return s.Bind(claim, pv, capacity)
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
