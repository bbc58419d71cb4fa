package selector

import (
	"cmp"
	"slices"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/syntax"
	"github.com/kubematch/kubematch/reason"
)

// Satisfiable reports whether any valid labels match.
//
// Here and in the other comparisons of selectors, the answer is exact over the labels that the API
// server accepts. So a<0 is not satisfiable, as no value starts with a minus; and a>6,a<8,a!=7 is,
// by 07.
func (s Selector) Satisfiable() bool { return s.form().Satisfiable() }

// Contradictions names the clauses that clash, for each key that nothing can satisfy. It returns
// none exactly when [Selector.Satisfiable] is true.
func (s Selector) Contradictions() []reason.Reason { return s.form().Contradictions() }

// Overlaps reports whether some labels match both selectors. s.And(t).Witness() gives them.
func (s Selector) Overlaps(t Selector) bool {
	for key, needed := range t.form().ByKey() {
		if allowed := s.form().On(key); !allowed.Overlaps(&needed) {
			return false
		}
	}
	return s.Satisfiable() && t.Satisfiable()
}

// Implies reports whether t matches all labels that s matches.
func (s Selector) Implies(t Selector) bool {
	_, found := s.Counterexample(t)
	return !found
}

// Equivalent reports whether both selectors match the same labels.
func (s Selector) Equivalent(t Selector) bool { return s.Implies(t) && t.Implies(s) }

// Equal reports whether both selectors have the same [Selector.Requirements], whatever their order
// and repeats. So a=x equals a in (x), but not a,a=x, to which it is only equivalent.
func (s Selector) Equal(t Selector) bool {
	return slices.EqualFunc(distinct(s.clauses()), distinct(t.clauses()), sameClause)
}

// distinct returns the clauses in one fixed order, without repeats.
func distinct(clauses []constraint.Clause) []constraint.Clause {
	for i := 1; i < len(clauses); i++ {
		if clauses[i].Key == clauses[i-1].Key {
			return slices.CompactFunc(slices.SortedFunc(slices.Values(clauses), compareClauses), sameClause)
		}
	}
	return clauses
}

func sameClause(a, b constraint.Clause) bool { return compareClauses(a, b) == 0 }

func compareClauses(a, b constraint.Clause) int {
	return cmp.Or(
		cmp.Compare(a.Key, b.Key), cmp.Compare(a.Operator.Name(), b.Operator.Name()),
		slices.Compare(a.Values, b.Values), cmp.Compare(a.Min, b.Min), cmp.Compare(a.Max, b.Max))
}

// IsEverything reports whether s matches all labels, as [Everything] does.
func (s Selector) IsEverything() bool { return !s.form().IsZero() && len(s.form().Clauses()) == 0 }

// Simplify returns an equivalent selector with the fewest requirements. A range of integers stays
// a range, and is not spelt out as a list. What no labels can satisfy becomes the zero Selector.
func (s Selector) Simplify() Selector {
	switch {
	case !s.Satisfiable():
		return Selector{}
	case len(s.form().Clauses()) < 2:
		return s
	}
	return selectorOf(s.form().Simplify())
}

// Restrict cuts s down to the keys to keep. The result matches the labels that s would match, given
// suitable values for the other keys. So what matches nothing still matches nothing, which filtering
// [Selector.Requirements] would not ensure. A nil keep keeps every key.
func (s Selector) Restrict(keep func(key string) bool) Selector {
	if keep == nil {
		return s
	}
	kept, rest := s.form().Split(keep)
	if !rest.Satisfiable() {
		return Selector{}
	}
	return selectorOf(kept)
}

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
