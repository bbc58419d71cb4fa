package podcheck

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/release"
)

// VolumeClaim returns what is wrong with the fields by which a claim finds its volume, but for its size.
func VolumeClaim(claim *corev1.PersistentVolumeClaim, r release.Release) field.ErrorList {
	c, spec := &checker{words: labelcheck.For(r)}, field.NewPath("spec")
	c.labels(claim.Labels, field.NewPath("metadata", "labels"))
	c.accessModes(claim.Spec.AccessModes, spec.Child("accessModes"))
	c.add(c.words.Selector(claim.Spec.Selector, spec.Child("selector"))...)
	if class := claim.Spec.StorageClassName; class != nil && *class != "" {
		c.objectName(*class, spec.Child("storageClassName"))
	}
	if mode := claim.Spec.VolumeMode; mode != nil {
		oneOf(c, spec.Child("volumeMode"), *mode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
	}
	if class := claim.Spec.VolumeAttributesClassName; class != nil && *class != "" {
		c.objectName(*class, spec.Child("volumeAttributesClassName"))
	}
	return c.errs
}

func (c *checker) accessModes(modes []corev1.PersistentVolumeAccessMode, at *field.Path) {
	if len(modes) == 0 {
		c.add(field.Required(at, "at least 1 access mode is required"))
	}
	for _, mode := range modes {
		oneOf(c, at, mode, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
	}
	if named := sets.New(modes...); named.Has(corev1.ReadWriteOncePod) && named.HasAny(corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce) {
		c.add(field.Forbidden(at, "may not use ReadWriteOncePod with other access modes"))
	}
}
