package admission

import (
	"cmp"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// Object returns the server's refusal to create an object of any kind, typed or Unstructured, or nil.
// For a pod or a claim that is the error of [Chain.Pod] or [Chain.Claim]. Of other kinds it checks the
// namespace, the name and the quotas, and the spec of a LimitRange.
func (c *Chain) Object(submitted runtime.Object) error {
	kind, meta, err := object.Identify(submitted)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	c = c.orEmpty()
	var faults field.ErrorList
	switch kind {
	case podKind:
		return admitAs(submitted, c.Pod)
	case claimKind:
		return admitAs(submitted, c.Claim)
	case rangeKind:
		r, err := object.As[corev1.LimitRange](submitted)
		if err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		faults = labelcheck.For(c.config.Release).Reword(limits.ValidateRange(&corev1.LimitRange{Spec: r.Spec}))
	}
	if err := c.checkNamespace(kind, meta); err != nil {
		return err
	}
	if err := invalidFirst(kind, meta, append(validateNames(kind, meta), faults...), nil); err != nil {
		return err
	}
	return c.CheckQuota(submitted)
}

func admitAs[T any](o runtime.Object, admit func(*T) (*T, error)) error {
	typed, err := object.As[T](o)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	_, err = admit(typed)
	return err
}

// validateNames lets an object have no name, as one made from a template has none yet.
func validateNames(kind schema.GroupKind, meta metav1.Object) field.ErrorList {
	at, namespace := field.NewPath("metadata"), namespaceOf(meta)
	errs := labelcheck.Invalid(at.Child("namespace"), namespace, validation.IsDNS1123Label(namespace))
	anyName := kind.Group == "rbac.authorization.k8s.io" || kind.Group == "certificates.k8s.io" || kind.Kind == "Event" || kind.Kind == "IPAddress"
	if name := meta.GetName(); name != "" && !anyName {
		errs = append(labelcheck.Invalid(at.Child("name"), name, validation.IsDNS1123Subdomain(name)), errs...)
	}
	return errs
}

// invalidFirst returns the refusal of package limits, unless other fields have faults. The server
// validates an object as a whole, before any range can forbid it.
func invalidFirst(kind schema.GroupKind, meta metav1.Object, faults field.ErrorList, ofLimits error) error {
	if len(faults) == 0 {
		return ofLimits
	}
	var violations []reason.Reason
	for _, fault := range faults {
		violations = append(violations, reason.Of(fault)...)
	}
	var other *limits.Refusal
	if errors.As(ofLimits, &other) && len(other.FieldErrors) > 0 {
		faults, violations = append(faults, other.FieldErrors...), append(violations, other.Violations...)
	}
	refusal := limits.NewRefusal(apierrors.NewInvalid(kind, nameOf(meta), faults), violations...)
	refusal.FieldErrors = faults
	return refusal
}

func nameOf(meta metav1.Object) string {
	return cmp.Or(meta.GetName(), meta.GetGenerateName())
}
