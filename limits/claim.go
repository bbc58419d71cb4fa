package limits

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/limits/internal/bound"
)

// AdmitClaim returns a [*Refusal] if the claim requests no storage, or if its requests break the min
// or max of a PersistentVolumeClaim item. A nil claim is a bad request.
func (r Ranges) AdmitClaim(claim *corev1.PersistentVolumeClaim) error {
	if claim == nil {
		return errNil("claim")
	}
	set, err := r.in(claim.Namespace)
	if err != nil {
		return err
	}
	var requested holder
	requested.read(&corev1.ResourceRequirements{Requests: claim.Spec.Resources.Requests})
	requested.round()
	name := nameOf(&claim.ObjectMeta)
	if err := validateStorage(&requested.entry(corev1.ResourceStorage).request).refusal("PersistentVolumeClaim", name); err != nil {
		return err
	}
	var found objections
	found.gather(set.ranges, func(b *bound.Bound) {
		if b.Type != corev1.LimitTypePersistentVolumeClaim || b.Column == bound.Ratio {
			return
		}
		if broken, ok := found.judge(b, requested.entry(b.Name)); ok {
			found.add(broken, field.NewPath("spec", "resources", "requests").Key(string(b.Name)).String(), "")
		}
	})
	return found.refusal(corev1.ResourcePersistentVolumeClaims, name)
}

// AdmitClaim is [Ranges.AdmitClaim] for one use of the ranges.
func AdmitClaim(claim *corev1.PersistentVolumeClaim, ranges []corev1.LimitRange) error {
	if claim == nil {
		return errNil("claim")
	}
	return compileFor(claim.Namespace, ranges).AdmitClaim(claim)
}

func validateStorage(storage *value) faults {
	var found faults
	at := field.NewPath("spec", "resources").Key(string(corev1.ResourceStorage))
	switch {
	case !storage.present():
		found.addInvalid(corev1.ResourceStorage, "", field.Required(at, ""))
	case storage.milli.Sign() <= 0:
		found.addInvalid(corev1.ResourceStorage, "", field.Invalid(at, storage.text(), "must be greater than zero"))
	}
	return found
}
