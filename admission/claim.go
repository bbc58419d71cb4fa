package admission

import (
	"cmp"
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/server/defaults"
	"github.com/kubematch/kubematch/internal/server/validate"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/volume"
)

// Claim is [Chain.Pod] for a PersistentVolumeClaim. One that names no storage class gets the default class.
func (c *Chain) Claim(submitted *corev1.PersistentVolumeClaim) (stored *corev1.PersistentVolumeClaim, err error) {
	if submitted == nil {
		return nil, apierrors.NewBadRequest("the claim is nil")
	}
	return c.orEmpty().claim(submitted, &validate.Report{})
}

func (c *Chain) claim(submitted *corev1.PersistentVolumeClaim, report *validate.Report) (*corev1.PersistentVolumeClaim, error) {
	claim := submitted.DeepCopy()
	claim.Namespace, claim.Status = namespaceOf(claim), corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}
	defaults.Object(claim)
	if !c.config.Release.Enabled(release.VolumeAttributesClass) {
		claim.Spec.VolumeAttributesClassName = nil
	}
	if err := c.checkNamespace(kinds.PersistentVolumeClaim, claim); err != nil {
		return nil, err
	}
	if class := c.defaultStorageClass(); class != nil && !volume.NamesClass(claim) {
		name := class.Name
		claim.Spec.StorageClassName = &name
	}
	found := validate.Claim(claim, c.config.Release)
	report.Add(found)
	if err := cmp.Or(invalidFirst(kinds.PersistentVolumeClaim, claim, found.Errors, c.Ranges(claim.Namespace).AdmitClaim(claim)), c.CheckQuota(claim)); err != nil {
		return nil, err
	}
	return claim, nil
}

func (c *Chain) defaultStorageClass() *storagev1.StorageClass {
	classes := make([]*storagev1.StorageClass, 0, c.storageClasses.Len())
	for _, class := range c.storageClasses.All() {
		classes = append(classes, class)
	}
	return volume.DefaultClass(classes)
}

// checkExpansion is the plugin PersistentVolumeClaimResize. Validation has refused a claim that is not bound.
func (c *Chain) checkExpansion(s *submission, claim *corev1.PersistentVolumeClaim) error {
	const sizeField = "spec.resources.requests.storage"
	size := func(claim *corev1.PersistentVolumeClaim) resource.Quantity {
		return amount.Rounded(claim.Spec.Resources.Requests[corev1.ResourceStorage])
	}
	name := volume.ClassName(claim)
	class, why := c.storageClasses.Get(name), "only a claim whose storage class has allowVolumeExpansion may be resized"
	switch {
	case amount.Compare(size(claim), size(s.old.(*corev1.PersistentVolumeClaim))) <= 0:
	case class == nil && name != "" && !c.complete(kinds.StorageClass):
		s.doubt(sizeField, "whether the StorageClass "+name+", which was not given, allows expansion")
	case class == nil || class.AllowVolumeExpansion == nil || !*class.AllowVolumeExpansion:
		return forbid(kinds.PersistentVolumeClaim, claim, errors.New(why), reason.Reason{Code: reason.ExpansionNotAllowed, Field: sizeField, Want: why})
	}
	return nil
}
