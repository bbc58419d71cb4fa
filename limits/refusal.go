package limits

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/reason"
)

// Refusal is the error for an object that is not admitted. It wraps the server's
// [*apierrors.StatusError], so [apierrors.IsForbidden] or [apierrors.IsInvalid] holds for it.
type Refusal struct {
	// Violations holds every rule that is broken at the step that refused. The server's message
	// stops at the first range or quota that objects; this list does not.
	Violations []reason.Reason
	// FieldErrors holds the errors of an object that is invalid.
	FieldErrors field.ErrorList

	status metav1.Status
}

// NewRefusal pairs a reply of the server with its reasons, for a further step of admission.
func NewRefusal(reply *apierrors.StatusError, violations ...reason.Reason) *Refusal {
	r := &Refusal{Violations: slices.Clone(violations)}
	if reply != nil {
		reply.ErrStatus.DeepCopyInto(&r.status)
	}
	return r
}

// Error returns the server's message.
func (r *Refusal) Error() string {
	return r.Status().Message
}

// Status returns the server's reply, as an admission webhook would pass it on.
func (r *Refusal) Status() metav1.Status {
	if r == nil {
		return metav1.Status{}
	}
	return *r.status.DeepCopy()
}

// Unwrap returns the reply as a [*apierrors.StatusError].
func (r *Refusal) Unwrap() error {
	return &apierrors.StatusError{ErrStatus: r.Status()}
}

// Reasons returns a copy of the violations.
func (r *Refusal) Reasons() []reason.Reason {
	if r == nil {
		return nil
	}
	return slices.Clone(r.Violations)
}

// As lets [errors.As] find the first of the field errors.
func (r *Refusal) As(target any) bool {
	return r != nil && len(r.FieldErrors) > 0 && errors.As(r.FieldErrors[0], target)
}

// faults collects what validation has against an object.
type faults struct {
	violations []reason.Reason
	errs       field.ErrorList
}

func (f *faults) add(err *field.Error, violation reason.Reason) {
	f.errs = append(f.errs, err)
	f.violations = append(f.violations, violation)
}

// addInvalid adds errors that have no code of their own.
func (f *faults) addInvalid(name corev1.ResourceName, source string, errs ...*field.Error) {
	for _, err := range errs {
		f.add(err, reason.Reason{Code: reason.InvalidResource, Field: err.Field, Subject: string(name), Want: err.ErrorBody(), Source: source})
	}
}

func (f faults) refusal(kind, name string) error {
	if len(f.errs) == 0 {
		return nil
	}
	return &Refusal{f.violations, f.errs, apierrors.NewInvalid(schema.GroupKind{Kind: kind}, name, f.errs).ErrStatus}
}

func nameOf(meta *metav1.ObjectMeta) string {
	return cmp.Or(meta.Name, meta.GenerateName)
}

// errNil answers a nil argument, which the server never sees.
func errNil(what string) error {
	return apierrors.NewBadRequest("the " + what + " is nil")
}

// errSeveralNamespaces answers an object without a namespace that would get every tenant's policies.
func errSeveralNamespaces(kinds string, namespaces []string) error {
	slices.Sort(namespaces)
	why := reason.Reason{Code: reason.NamespaceAmbiguous, Field: "metadata.namespace", Subject: kinds, Found: namespaces[0] + " and " + namespaces[1]}
	return NewRefusal(apierrors.NewBadRequest(why.String()), why)
}
