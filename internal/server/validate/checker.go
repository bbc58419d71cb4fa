// Package validate is the API server's validation of what people write. Each error has the server's
// field and type, in words of our own.
//
// The table in package fields says which fields are checked here.
package validate

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Report is what validation finds.
type Report struct {
	Errors field.ErrorList
	// Corrections holds the plain remedies, for those errors that have one. They do not name the object.
	Corrections []reason.Edit
	// NotChecked names what only the cluster can judge.
	NotChecked []reason.Reason
}

// Add takes in the findings of another report.
func (r *Report) Add(other Report) {
	r.Errors, r.Corrections = append(r.Errors, other.Errors...), append(r.Corrections, other.Corrections...)
	r.NotChecked = append(r.NotChecked, other.NotChecked...)
}

type path = fieldpath.Path

type checker struct {
	Report
	release release.Release
	// isTaken tells whether another Service has a node port.
	isTaken func(port int32) bool
}

func (c *checker) add(errs ...*field.Error) { c.Errors = append(c.Errors, errs...) }

func (c *checker) required(at *path, detail string) { c.add(field.Required(at.Field(), detail)) }

func (c *checker) forbidden(at *path, detail string) { c.add(field.Forbidden(at.Field(), detail)) }

func (c *checker) invalid(at *path, value any, detail string) {
	c.add(field.Invalid(at.Field(), value, detail))
}

// invalidHere is for a value that is too large to print.
func (c *checker) invalidHere(at *path, detail string) { c.invalid(at, field.OmitValueType{}, detail) }

func (c *checker) notChecked(at *path, subject string) {
	c.NotChecked = append(c.NotChecked, reason.Reason{Code: reason.NotChecked, Field: at.String(), Subject: subject})
}

// correct offers a value for a field.
func (c *checker) correct(at *path, value any) {
	text, _ := json.Marshal(value) // It is text or a number.
	c.Corrections = append(c.Corrections, reason.Edit{
		Summary: fmt.Sprintf("set %s to %s", at.String(), text), Patch: []reason.Operation{{Op: "add", Path: at.Pointer(), Value: text}},
	})
}

// remove offers to take a field out.
func (c *checker) remove(at *path) {
	c.Corrections = append(c.Corrections, reason.Edit{Summary: "remove " + at.String(), Patch: []reason.Operation{{Op: "remove", Path: at.Pointer()}}})
}

// correctTypo offers the choice that a value is a typo of, if there is one.
func (c *checker) correctTypo(at *path, value string, choices []string) {
	if meant, near := spelling.Nearest(value, choices); near {
		c.correct(at, meant)
	}
}

// syntax adds an error for each fault that one of apimachinery's checks found.
func syntax[T any](c *checker, at *path, value T, faults []string) {
	for _, fault := range faults {
		c.invalid(at, value, fault)
	}
}

// isPlainName holds for most names, which are then valid as a DNS label, as a subdomain and as a key.
// It spares them apimachinery's regular expressions.
func isPlainName(name string) bool {
	for i := range len(name) {
		b := name[i]
		if (b < 'a' || b > 'z') && (b < '0' || b > '9') && (b != '-' || i == 0 || i == len(name)-1) {
			return false
		}
	}
	return name != "" && len(name) <= validation.DNS1123LabelMaxLength
}

func (c *checker) dnsLabel(at *path, name string) {
	if !isPlainName(name) {
		syntax(c, at, name, validation.IsDNS1123Label(name))
	}
}

func (c *checker) subdomain(at *path, name string) {
	if !isPlainName(name) {
		syntax(c, at, name, validation.IsDNS1123Subdomain(name))
	}
}

func (c *checker) qualifiedName(at *path, name string) {
	syntax(c, at, name, labelcheck.For(c.release).KeyFaults(name))
}

// given reports whether a text that is required is there.
func (c *checker) given(at *path, text string) bool {
	if text == "" {
		c.required(at, "")
	}
	return text != ""
}

func (c *checker) requiredLabel(at *path, name string) {
	if c.given(at, name) {
		c.dnsLabel(at, name)
	}
}

func (c *checker) requiredSubdomain(at *path, name string) {
	if c.given(at, name) {
		c.subdomain(at, name)
	}
}

func oneOf[T ~string](c *checker, at *path, value T, supported ...T) {
	if slices.Contains(supported, value) {
		return
	}
	choices := make([]string, len(supported))
	for i, choice := range supported {
		choices[i] = string(choice)
	}
	c.add(field.NotSupported(at.Field(), value, choices))
	c.correctTypo(at, string(value), choices)
}

// oneOfIfSet is for a field that has a default.
func oneOfIfSet[T ~string](c *checker, at *path, value T, supported ...T) {
	if value != "" {
		oneOf(c, at, value, supported...)
	}
}

// oneOfIfGiven is for a field that may be nil.
func oneOfIfGiven[T ~string](c *checker, at *path, value *T, supported ...T) {
	if value != nil {
		oneOf(c, at, *value, supported...)
	}
}

// oneOfRequired is for a field that has no default.
func oneOfRequired[T ~string](c *checker, at *path, value T, supported ...T) {
	if c.given(at, string(value)) {
		oneOf(c, at, value, supported...)
	}
}

// inRange checks a number, which may be absent.
func inRange[T int32 | int64](c *checker, at *path, n *T, least, most T) {
	if n != nil && (*n < least || *n > most) {
		c.invalid(at, *n, fmt.Sprintf("must be from %d to %d", least, most))
	}
}

func notNegative[T int32 | int64](c *checker, at *path, n *T) {
	if n != nil && *n < 0 {
		c.invalid(at, *n, "must not be negative")
	}
}

func (c *checker) atMost(at *path, length, most int) {
	if length > most {
		c.add(field.TooMany(at.Field(), length, most))
	}
}

func immutable[T any](c *checker, at *path, now, before T) {
	if !equality.Semantic.DeepEqual(now, before) {
		c.invalidHere(at, apivalidation.FieldImmutableErrorMsg)
	}
}

// is reports whether an optional field is set to the value.
func is[T comparable](field *T, value T) bool { return field != nil && *field == value }

// choice is one of several fields of which only one may be set.
type choice struct {
	name string
	set  bool
}

// forbidSet forbids those of the fields that are set.
func (c *checker) forbidSet(at *path, detail string, fields ...choice) {
	for _, f := range fields {
		if f.set {
			c.forbidden(at.Child(f.name), detail)
		}
	}
}

// forbidAndRemove is forbidSet with an offer to remove each.
func (c *checker) forbidAndRemove(at *path, detail string, fields ...choice) {
	for _, f := range fields {
		if f.set {
			c.forbidden(at.Child(f.name), detail)
			c.remove(at.Child(f.name))
		}
	}
}

// exactlyOne adds the errors for none and for several.
func (c *checker) exactlyOne(at *path, what string, choices ...choice) {
	found := false
	for _, next := range choices {
		if next.set && found {
			c.forbidden(at.Child(next.name), "only one "+what+" may be given")
		}
		found = found || next.set
	}
	if !found {
		c.required(at, "a "+what+" must be given")
	}
}

// firstTime reports whether a name is new, and notes it.
func firstTime[T comparable](seen sets.Set[T], name T) bool {
	repeated := seen.Has(name)
	seen.Insert(name)
	return !repeated
}

// unique refuses a value that was seen before.
func unique[T comparable](c *checker, at *path, seen sets.Set[T], value T) {
	if !firstTime(seen, value) {
		c.add(field.Duplicate(at.Field(), value))
	}
}
