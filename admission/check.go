package admission

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/unchecked"
	"github.com/kubematch/kubematch/internal/server/defaults"
	"github.com/kubematch/kubematch/internal/server/validate"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/volume"
)

// Check says whether the server would create an object of any kind, typed or Unstructured.
//
// It answers for the object alone. The server takes a Deployment whose pods it will refuse, and package
// simulate tells the rest. An object without a name is taken to get one, as one made from a template does.
func (c *Chain) Check(submitted runtime.Object) Result { return c.orEmpty().check(submitted, nil) }

// CheckUpdate is [Chain.Check] for an object that is to replace a stored one. It must be whole, as for
// a client's Update.
func (c *Chain) CheckUpdate(stored, updated runtime.Object) Result {
	if _, _, err := object.Identify(stored); err != nil {
		return unreadable(err)
	}
	return c.orEmpty().check(updated, stored)
}

// Object returns the Err of [Chain.Check]. Nil does not mean that the object is sure to be admitted.
func (c *Chain) Object(submitted runtime.Object) error { return c.Check(submitted).Err() }

// NotChecked returns the NotChecked of [Chain.Check].
func (c *Chain) NotChecked(submitted runtime.Object) []reason.Reason {
	return c.Check(submitted).notChecked
}

func (c *Chain) check(submitted, stored runtime.Object) Result {
	s, err := c.read(submitted, stored)
	if err != nil {
		return unreadable(err)
	}
	r := Result{err: c.admit(s)}
	ofRelease := unchecked.Release(c.config.Release, release.Admission)
	ofHooks, mayChange := c.dynamicFor(s)
	r.notChecked = slices.Concat(ofRelease, s.NotChecked, ofHooks)
	switch {
	case r.err != nil && len(ofRelease) == 0 && (!mayChange || !mutationMayHelp(r.err)):
		r.verdict = reason.No
	case len(r.notChecked) == 0:
		r.verdict = reason.Yes
	}
	if r.err != nil {
		r.fixes = c.fixesFor(s)
	}
	return r
}

// unreadable is the result for an object that is nil, or has a value of the wrong type.
func unreadable(err error) Result {
	return Result{
		verdict: reason.No, err: apierrors.NewBadRequest(err.Error()),
		notChecked: []reason.Reason{notChecked("", "", "the rest of an object that cannot be read")},
	}
}

// mutationMayHelp is false for the refusals that come before any webhook, and for a quota that is full,
// since webhooks add to a pod.
func mutationMayHelp(refusal error) bool {
	return !slices.ContainsFunc(reason.Of(refusal), func(r reason.Reason) bool {
		return slices.Contains([]reason.Code{
			reason.KindNotServed, reason.UnknownField, reason.NamespaceMissing, reason.NamespaceTerminating, reason.ServiceAccountMissing,
			reason.PriorityClassMissing, reason.PriorityConflict, reason.RuntimeClassMissing, reason.ExpansionNotAllowed, reason.QuotaExceeded,
		}, r.Code)
	})
}

// admit takes a submission through the chain, and returns the first refusal.
func (c *Chain) admit(s *submission) error {
	if err := cmp.Or(c.checkKind(s), s.checkFields()); err != nil {
		return err
	}
	if s.old != nil {
		return c.admitUpdate(s)
	}
	switch o := s.object.(type) {
	case *corev1.Pod:
		s.NotChecked = append(s.NotChecked, c.notCheckedOfPod(o)...)
		stored, err := c.podBeforeQuota(o, &s.Report)
		if err != nil {
			return err
		}
		return c.CheckQuota(stored)
	case *corev1.PersistentVolumeClaim:
		if !volume.NamesClass(o) && !c.complete(kinds.StorageClass) && c.defaultStorageClass() == nil {
			s.doubt("spec.storageClassName", "the default StorageClass, which was not given")
		}
		_, err := c.claim(o, &s.Report)
		return err
	}
	if s.namespace != "" {
		if err := c.checkNamespace(s.kind.GroupKind(), s.object); err != nil {
			return err
		}
	}
	return cmp.Or(c.validate(s), c.checkAdminAccess(s), c.checkDefaultPriority(s), c.CheckQuota(s.object))
}

func (c *Chain) admitUpdate(s *submission) error {
	switch o := s.object.(type) {
	case *corev1.Pod:
		return c.updatePod(s, o)
	case *corev1.PersistentVolumeClaim:
		return cmp.Or(c.validate(s), c.Ranges(s.namespace).AdmitClaim(o), c.checkExpansion(s, o), c.checkGrowth(s))
	}
	return cmp.Or(c.validate(s), c.checkDefaultPriority(s), c.checkGrowth(s))
}

// validate makes the checks of the object's own kind, on copies that have the server's defaults.
func (c *Chain) validate(s *submission) error {
	o, isTaken := withDefaults(s.object), c.nodePorts.takenFrom(types.NamespacedName{Namespace: s.namespace, Name: s.object.GetName()})
	report := validate.Object(s.kind.GroupKind(), o, withDefaults(s.old), c.config.Release, isTaken)
	s.Add(report)
	return invalidFirst(s.kind.GroupKind(), o, report.Errors, nil)
}

func withDefaults(o object.Object) object.Object {
	if _, untyped := o.(*unstructured.Unstructured); untyped || o == nil {
		return o
	}
	o, _ = o.DeepCopyObject().(object.Object) // It is of the same type.
	defaults.Object(o)
	return o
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
		faults, violations = slices.Concat(faults, other.FieldErrors), append(violations, other.Violations...)
	}
	// The server's message has every fault, and takes the square of their number to build.
	const mostPrinted = 200
	refusal := limits.NewRefusal(apierrors.NewInvalid(kind, nameOf(meta), faults[:min(len(faults), mostPrinted)]), violations...)
	refusal.FieldErrors = faults
	return refusal
}

// forbid returns the refusal of a plugin.
func forbid(kind schema.GroupKind, meta metav1.Object, words error, why ...reason.Reason) error {
	return limits.NewRefusal(apierrors.NewForbidden(kinds.Resource(kind), nameOf(meta), words), why...)
}

func nameOf(meta metav1.Object) string {
	return cmp.Or(meta.GetName(), meta.GetGenerateName())
}

func notChecked(field, object, subject string) reason.Reason {
	return reason.Reason{Code: reason.NotChecked, Field: field, Object: object, Subject: subject}
}
