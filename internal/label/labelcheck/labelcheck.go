// Package labelcheck gives apimachinery's errors for label keys, values and selectors in the words
// of a Kubernetes release, whichever version of apimachinery is linked.
package labelcheck

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/syntax"
	"github.com/kubematch/kubematch/release"
)

// Wording says whether errors are worded as they are from Kubernetes 1.35.
type Wording bool

// Original is the wording of Kubernetes 1.34.
const Original Wording = false

// For returns the wording of a release.
func For(r release.Release) Wording {
	return Wording(r.AtLeast(35))
}

// KeyFaults says what is wrong with a label key, or with any other qualified name.
func (w Wording) KeyFaults(key string) []string {
	if syntax.IsKey(key) {
		return nil
	}
	return w.rewordAll(validation.IsQualifiedName(key))
}

// ValueFaults says what is wrong with a label value.
func (w Wording) ValueFaults(value string) []string {
	if syntax.IsValue(value) {
		return nil
	}
	return w.rewordAll(validation.IsValidLabelValue(value))
}

// Key returns an error for each of the key's faults.
func (w Wording) Key(key string, at *field.Path) field.ErrorList {
	return Invalid(at, key, w.KeyFaults(key))
}

// Labels checks keys and values. It goes by sorted key, where the server goes in map order.
func (w Wording) Labels(labels map[string]string, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		errs = append(errs, w.Key(key, at)...)
		errs = append(errs, Invalid(at, labels[key], w.ValueFaults(labels[key]))...)
	}
	return errs
}

// Selector checks a label selector, which may be nil.
func (w Wording) Selector(s *metav1.LabelSelector, at *field.Path) field.ErrorList {
	if s == nil {
		return nil
	}
	errs := metavalidation.ValidateLabelSelector(&metav1.LabelSelector{MatchExpressions: s.MatchExpressions}, metavalidation.LabelSelectorValidationOptions{}, at)
	return append(w.Labels(s.MatchLabels, at.Child("matchLabels")), w.Reword(errs)...)
}

// Reword changes errors about labels, and no others, in place.
func (w Wording) Reword(errs field.ErrorList) field.ErrorList {
	for _, err := range errs {
		err.Detail = w.reword(err.Detail)
	}
	return errs
}

// Invalid returns an error for each fault that a check of syntax found in the value.
func Invalid[T any](at *field.Path, value T, faults []string) field.ErrorList {
	var errs field.ErrorList
	for _, fault := range faults {
		errs = append(errs, field.Invalid(at, value, fault))
	}
	return errs
}

func (w Wording) rewordAll(faults []string) []string {
	for i := range faults {
		faults[i] = w.reword(faults[i])
	}
	return faults
}

func (w Wording) reword(fault string) string {
	for _, change := range [...]struct{ from, to string }{
		{"a qualified name must", "a valid label key must"},
		{"no more than 63 characters", "no more than 63 bytes"},
		{"no more than 253 characters", "no more than 253 bytes"},
	} {
		if w == Original {
			change.from, change.to = change.to, change.from
		}
		fault = strings.Replace(fault, change.from, change.to, 1)
	}
	return fault
}
