package selector

import (
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/syntax"
	"github.com/kubematch/kubematch/reason"
)

// Satisfiable reports whether any valid labels match.
//
// Here and in the other comparisons of selectors, the answer is exact over the labels that the API
// server accepts. So a<0 is not satisfiable, as no value starts with a minus; and a>6,a<8,a!=7 is,
// by 07.
func (s Selector) Satisfiable() bool { return s.MayMatch(nil) }

// Contradictions names the clauses that clash, for each key that nothing can satisfy. It returns
// none exactly when [Selector.Satisfiable] is true.
func (s Selector) Contradictions() []reason.Reason { return s.form().Contradictions() }

// Overlaps reports whether some labels match both selectors. s.And(t).Witness() gives them.
func (s Selector) Overlaps(t Selector) bool { return s.And(t).Satisfiable() }

// Implies reports whether t matches all labels that s matches.
func (s Selector) Implies(t Selector) bool {
	_, found := s.Counterexample(t)
	return !found
}

// Equivalent reports whether both selectors match the same labels.
func (s Selector) Equivalent(t Selector) bool { return s.Implies(t) && t.Implies(s) }

// Witness returns valid labels that s matches, as few as can be, if there are any.
func (s Selector) Witness() (labels map[string]string, ok bool) {
	if !s.Satisfiable() {
		return nil, false
	}
	labels = map[string]string{}
	for key, allowed := range s.form().ByKey() {
		if !allowed.Absent {
			labels[key], _ = allowed.Example()
		}
	}
	return labels, true
}

// Counterexample returns valid labels that s matches and t does not. There are none exactly when s
// implies t.
func (s Selector) Counterexample(t Selector) (labels map[string]string, found bool) {
	labels, ok := s.Witness()
	if !ok || !t.Matches(labels) {
		return labels, ok
	}
	// The witness omits each key that s lets it omit, so only other values are left to try.
	for key, needed := range t.form().ByKey() {
		allowed := s.form().On(key)
		if value, found := allowed.ExampleOutside(&needed); found && syntax.IsKey(key) {
			labels[key] = value
			return labels, true
		}
	}
	return nil, false
}

// Canonical returns a text that two selectors share exactly when they are equivalent, which makes
// it safe as a map key. [Parse] reads it.
func (s Selector) Canonical() string {
	if !s.Satisfiable() {
		return nothing
	}
	var clauses []constraint.Clause
	for key, allowed := range s.form().ByKey() {
		// An invalid key is always absent, which a satisfiable selector allows.
		if syntax.IsKey(key) {
			clauses = append(clauses, constraint.Spell(key, allowed.Canonical())...)
		}
	}
	return constraint.Join(clauses)
}
