package controller

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
	"github.com/kubematch/kubematch/volume"
)

// BindClaims binds the claims that were created and do not wait for a pod. That takes no pod's
// place, so a question about one pod may be asked of the store afterwards.
func BindClaims(s *store.Store) error { return NewFocused(s).bindNewClaims(workload.ID{}) }

// bindNewClaims does the work of the PV controller and of the provisioners, for the workload that
// has just created the claims.
func (m *Manager) bindNewClaims(id workload.ID) error {
	claims := m.Work.Claims
	m.Work.Claims = nil
	for _, claim := range claims {
		class := typed[storagev1.StorageClass](m.Object(api.Key{GroupKind: store.StorageClass, Name: volume.ClassName(claim)}))
		if volume.IsBound(claim) || claim.Spec.VolumeName == "" && volume.WaitsForConsumer(class) {
			continue
		}
		pv := m.findVolume(claim)
		if pv == nil && claim.Spec.VolumeName == "" && volume.Provisions(class) {
			pv = provisioned(claim, class)
			m.doubt(id, []reason.Reason{{
				Code: reason.NotChecked, Field: "volumeBindingMode", Object: "StorageClass/" + class.Name,
				Subject: "the zone of a volume that is made before its pod has a node",
			}})
		}
		if pv == nil {
			continue
		}
		if err := m.bindVolume(claim, pv); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) findVolume(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	if claim.Spec.VolumeName != "" {
		pv := typed[corev1.PersistentVolume](m.Object(api.Key{GroupKind: store.PersistentVolume, Name: claim.Spec.VolumeName}))
		if pv == nil || pv.Spec.ClaimRef != nil && (pv.Spec.ClaimRef.Namespace != claim.Namespace || pv.Spec.ClaimRef.Name != claim.Name) {
			return nil
		}
		return pv
	}
	pv, _ := volume.Match(claim, m.AvailableVolumes(volume.ClassName(claim)), nil)
	return pv
}

// provisioned returns the volume that a class makes, in any of the places that it allows.
func provisioned(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	name := "pvc-" + workload.Hash(claim.Namespace+"/"+claim.Name)
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode, StorageClassName: class.Name,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: cmp.Or(volume.DriverName(class), class.Provisioner), VolumeHandle: name}},
	}}
	allowed := &corev1.NodeSelector{}
	for _, topology := range class.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, e := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpIn, Values: slices.Clone(e.Values)})
		}
		allowed.NodeSelectorTerms = append(allowed.NodeSelectorTerms, term)
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: allowed}
	}
	return pv
}

func (m *Manager) bindVolume(unbound *corev1.PersistentVolumeClaim, available *corev1.PersistentVolume) error {
	claim, pv := *unbound, *available
	claim.Annotations = map[string]string{volume.BindCompleted: "yes"}
	maps.Copy(claim.Annotations, unbound.Annotations)
	claim.Spec.VolumeName, claim.Status.Phase = pv.Name, corev1.ClaimBound
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	pv.Status.Phase = corev1.VolumeBound
	if err := m.Put(&pv); err != nil {
		return err
	}
	return m.Put(&claim)
}

// typed returns a stored object as a *T, or nil if there is none. It was read as one when it was stored.
func typed[T any](o api.Object) *T {
	if o == nil {
		return nil
	}
	t, _ := api.As[T](o)
	return t
}
