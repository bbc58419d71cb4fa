package limits

import (
	"cmp"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/reason"
)

// Refusal is the error for an object that is not admitted. It wraps the server's
// [*apierrors.StatusError], so [apierrors.IsForbidden] or [apierrors.IsInvalid] holds for it.
type Refusal struct {
	// Violations holds every rule that is broken at the step that refused. The server's message
	// stops at the first range or quota that objects; this list does not.
	Violations []reason.Reason

	status metav1.Status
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

// objections collects what ranges or quotas have against an object.
type objections struct {
	violations []reason.Reason
	// clauses is the message of the first range or quota that objected.
	clauses []error
	settled bool
}

func (o *objections) add(clause string, violations ...reason.Reason) {
	o.violations = append(o.violations, violations...)
	if !o.settled {
		o.clauses = append(o.clauses, errors.New(clause))
	}
}

// endPolicy marks the end of one range or quota.
func (o *objections) endPolicy() {
	o.settled = len(o.clauses) > 0
}

func (o *objections) refusal(resource corev1.ResourceName, name string) error {
	if len(o.clauses) == 0 {
		return nil
	}
	status := apierrors.NewForbidden(schema.GroupResource{Resource: string(resource)}, name, utilerrors.NewAggregate(o.clauses))
	return &Refusal{o.violations, status.ErrStatus}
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

func (f *faults) refusal(kind, name string) error {
	if len(f.errs) == 0 {
		return nil
	}
	return &Refusal{f.violations, apierrors.NewInvalid(schema.GroupKind{Kind: kind}, name, f.errs).ErrStatus}
}

func nameOf(meta *metav1.ObjectMeta) string {
	return cmp.Or(meta.Name, meta.GenerateName)
}

// errNil answers a nil argument, which the server never sees.
func errNil(what string) error {
	return apierrors.NewBadRequest("the " + what + " is nil")
}
