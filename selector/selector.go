// Package selector parses, matches, explains, compares and indexes Kubernetes label selectors.
//
// A [Selector] is immutable and safe to share, and gives the answers of apimachinery's labels
// package. No function changes or keeps its arguments.
//
// Absent, empty and unknown labels are three different things: a= needs the key with an empty
// value, a!=b also matches when the key is absent, and [Selector.MayMatch] treats the keys that it
// is not given as unknown.
//
// To match one selector against many objects use an [Index]; for many selectors against one
// object, a [ReverseIndex]; and to follow all matches between many of both, a [Join].
//
// A Selector also serves as a set of requirements, like Karpenter's: see [Selector.Values] and
// [Selector.Compatible].
//
// An error is a [ParseError], or holds a *field.Error for each invalid field. [reason.Of] returns
// its reasons.
package selector

import (
	"errors"
	"slices"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/reason"
)

// Selector is a set of requirements on labels, all of which must hold. The zero value matches
// nothing, like a nil LabelSelector.
type Selector struct{ opaque }

type opaque = constraint.Opaque

// nothing is how the zero Selector prints. The grammar has no word for it, and the empty text that
// apimachinery prints would read back as everything.
const nothing = "nothing,!nothing"

func (s Selector) form() constraint.Conjunction { return constraint.Conjunction(s.opaque) }

func selectorOf(c constraint.Conjunction) Selector { return Selector{opaque(c)} }

// Everything returns the selector without requirements, which matches all labels.
func Everything() Selector { return selectorOf(constraint.All(nil)) }

// FromMap returns the selector that needs each of the labels. Like a pod's nodeSelector, it is not
// validated. A nil or empty map matches everything: for a Service, use [FromServiceSelector].
func FromMap(labels map[string]string) Selector {
	return selectorOf(constraint.OfLabels(labels))
}

// FromServiceSelector is [FromMap] for the spec.selector of a Service, where a nil or empty map
// selects no pod.
func FromServiceSelector(labels map[string]string) Selector {
	if len(labels) == 0 {
		return Selector{}
	}
	return FromMap(labels)
}

// InNamespace selects the namespaces with these names, by the label kubernetes.io/metadata.name that the
// API server gives each. The names are not validated. With none it matches nothing.
func InNamespace(names ...string) Selector {
	if len(names) == 0 {
		return Selector{}
	}
	values := slices.Compact(slices.Sorted(slices.Values(names)))
	return selectorOf(constraint.All([]constraint.Clause{{Key: namespaceNameLabel, Operator: constraint.In, Constraint: constraint.Constraint{Values: values}}}))
}

// Matches reports whether the labels meet every requirement. It does not allocate.
func (s Selector) Matches(labels map[string]string) bool { return s.form().Matches(labels) }

// MayMatch reports whether an object of which only some labels are known can still match, as a
// node that is yet to be created. Keys that are not in known may have any valid value, or none.
func (s Selector) MayMatch(known map[string]string) bool { return s.form().MayMatch(known) }

// And returns the selector that matches what both match.
func (s Selector) And(t Selector) Selector { return selectorOf(s.form().And(t.form())) }

// Explain returns one reason for each requirement that the labels fail, ordered by key. It returns
// none exactly when [Selector.Matches] is true.
func (s Selector) Explain(labels map[string]string) []reason.Reason {
	if s.form().IsZero() {
		return []reason.Reason{{Code: reason.MatchesNothing}}
	}
	var reasons []reason.Reason
	for _, clause := range s.form().Clauses() {
		if value, present := labels[clause.Key]; !clause.Allows(value, present) {
			reasons = append(reasons, clause.Refusal(value, present))
		}
	}
	return reasons
}

// String prints the selector, ordered by key, so that [Parse] reads it back. The zero Selector
// prints as the contradiction "nothing,!nothing". An invalid key or value, which only [FromMap]
// lets in, is printed in quotes and does not parse.
func (s Selector) String() string {
	if s.form().IsZero() {
		return nothing
	}
	return constraint.Join(s.form().Clauses())
}

// MarshalText returns the result of [Selector.String].
func (s Selector) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText sets s to the result of [Parse], for JSON and for flag.TextVar.
func (s *Selector) UnmarshalText(text []byte) error {
	if s == nil {
		return errors.New("cannot unmarshal into a nil *Selector")
	}
	parsed, err := Parse(string(text))
	if err == nil {
		*s = parsed
	}
	return err
}
