package controller

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/workload"
	"github.com/kubematch/kubematch/volume"
)

// BindClaims does the work of the PV controller and of the provisioners for the claims that do not wait for a
// pod. A workload has just created them, unless its ID is zero.
func (m *Manager) BindClaims(id workload.ID) error {
	claims := m.Work.Claims
	m.Work.Claims = nil
	for _, claim := range claims {
		if err := cmp.Or(m.ctx.Err(), m.bindClaim(id, claim)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) bindClaim(id workload.ID, claim *corev1.PersistentVolumeClaim) error {
	var pv *corev1.PersistentVolume
	switch class := m.Claims.Class(claim); {
	case volume.IsBound(claim):
	case claim.Spec.VolumeName != "":
		if len(m.Claims.WhyNotNamed(claim)) == 0 {
			pv = m.Claims.Volume(claim.Spec.VolumeName)
		}
	case !volume.WaitsForConsumer(class):
		pv = m.Claims.Match(claim)
		if pv == nil && volume.Provisions(class) {
			pv = provisioned(claim, class)
			m.doubt(id, []reason.Reason{{
				Code: reason.NotChecked, Field: "volumeBindingMode", Object: object.Key{GroupKind: kinds.StorageClass, Name: class.Name}.String(),
				Subject: "the zone of a volume that is made before its pod has a node",
			}})
		}
	}
	if pv == nil {
		return nil
	}
	return m.bindVolume(claim, pv)
}

// provisioned returns the volume that a class makes, in any of the places that it allows.
func provisioned(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	name := "pvc-" + workload.Hash(claim.Namespace+"/"+claim.Name)
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode, StorageClassName: class.Name,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: volume.DriverName(class), VolumeHandle: name}},
	}}
	allowed := &corev1.NodeSelector{}
	for _, term := range volume.ClassRules(class).Required() {
		allowed.NodeSelectorTerms = append(allowed.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: affinity.ToRequirements(term.Labels())})
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: allowed}
	}
	return pv
}

func (m *Manager) bindVolume(unbound *corev1.PersistentVolumeClaim, available *corev1.PersistentVolume) error {
	claim, pv := *unbound, *available
	claim.Annotations = map[string]string{volume.BindCompleted: "yes"}
	maps.Copy(claim.Annotations, unbound.Annotations)
	claim.Spec.VolumeName, claim.Status.Phase, claim.Status.Capacity = pv.Name, corev1.ClaimBound, pv.Spec.Capacity
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	pv.Status.Phase = corev1.VolumeBound
	return cmp.Or(m.Claims.Put(&pv), m.Claims.Put(&claim))
}
