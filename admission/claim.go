package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/internal/pod/podcheck"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/volume"
)

// Claim is [Chain.Pod] for a PersistentVolumeClaim. One that names no storage class gets the default class.
func (c *Chain) Claim(submitted *corev1.PersistentVolumeClaim) (stored *corev1.PersistentVolumeClaim, err error) {
	if submitted == nil {
		return nil, apierrors.NewBadRequest("the claim is nil")
	}
	c = c.orEmpty()
	claim := submitted.DeepCopy()
	claim.Namespace, claim.Status = namespaceOf(claim), corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}
	resources.Round(claim.Spec.Resources.Requests, claim.Spec.Resources.Limits)
	filesystem := corev1.PersistentVolumeFilesystem
	claim.Spec.VolumeMode = cmp.Or(claim.Spec.VolumeMode, &filesystem)
	if !c.config.Release.Enabled(release.VolumeAttributesClass) {
		claim.Spec.VolumeAttributesClassName = nil
	}
	if err := c.checkNamespace(claimKind, claim); err != nil {
		return nil, err
	}
	if class := c.defaultStorageClass(); class != nil && !volume.NamesClass(claim) {
		name := class.Name
		claim.Spec.StorageClassName = &name
	}
	faults := append(validateNames(claimKind, claim), podcheck.VolumeClaim(claim, c.config.Release)...)
	if err := invalidFirst(claimKind, claim, faults, c.Ranges(claim.Namespace).AdmitClaim(claim)); err != nil {
		return nil, err
	}
	if err := c.CheckQuota(claim); err != nil {
		return nil, err
	}
	return claim, nil
}

func (c *Chain) defaultStorageClass() *storagev1.StorageClass {
	return volume.DefaultClass(slices.Collect(valuesOf(&c.storageClasses)))
}
