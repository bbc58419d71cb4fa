package constraint

import (
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/kubematch/kubematch/internal/label/syntax"
	"github.com/kubematch/kubematch/reason"
)

// Conjunction is clauses that must all hold. It is immutable, and its zero value matches nothing.
// [Of] returns that of a selector.Selector.
type Conjunction struct {
	clauses []Clause // sorted by key
	set     bool
	// A long conjunction settles at once whether it can be satisfied, which is asked for each key.
	settled, satisfiable bool
}

const longConjunction = 32

// All returns the conjunction of the clauses, which it keeps and reorders.
func All(clauses []Clause) Conjunction {
	if len(clauses) > shortList {
		slices.SortStableFunc(clauses, func(a, b Clause) int { return strings.Compare(a.Key, b.Key) })
		c := Conjunction{clauses: clauses, set: true}
		if len(clauses) > longConjunction {
			c.satisfiable, c.settled = c.MayMatch(nil), true
		}
		return c
	}
	// The library's sort would copy two clauses for each comparison.
	for i := 1; i < len(clauses); i++ {
		for j := i; j > 0 && clauses[j].Key < clauses[j-1].Key; j-- {
			clauses[j], clauses[j-1] = clauses[j-1], clauses[j]
		}
	}
	return Conjunction{clauses: clauses, set: true}
}

// IsZero reports whether c is the zero value, which has no clauses and yet matches nothing.
func (c Conjunction) IsZero() bool { return !c.set }

// Clauses returns the clauses, sorted by key. The caller must not change them.
func (c Conjunction) Clauses() []Clause { return c.clauses }

// Terms returns the number of clauses and of their values, which measures what matching may cost.
func (c Conjunction) Terms() (terms int) {
	for i := range c.clauses {
		terms += 1 + len(c.clauses[i].Values)
	}
	return terms
}

// And returns the conjunction of both.
func (c Conjunction) And(d Conjunction) Conjunction {
	switch {
	case !c.set || !d.set:
		return Conjunction{}
	case len(c.clauses) == 0:
		return d
	case len(d.clauses) == 0:
		return c
	}
	return All(slices.Concat(c.clauses, d.clauses))
}

// Matches reports whether the labels meet every clause.
func (c Conjunction) Matches(labels map[string]string) bool { return c.set && Hold(c.clauses, labels) }

// Hold reports whether the labels meet every clause.
func Hold(clauses []Clause, labels map[string]string) bool {
	for i := range clauses {
		clause := &clauses[i]
		if value, present := labels[clause.Key]; !clause.Allows(value, present) {
			return false
		}
	}
	return true
}

// MayMatch reports whether the known labels, with some choice for the other keys, can match.
func (c Conjunction) MayMatch(known map[string]string) bool {
	for run := range c.runs() {
		value, ok := known[run[0].Key]
		if ok && slices.ContainsFunc(run, func(clause Clause) bool { return !clause.Has(value) }) || !ok && impossible(run) {
			return false
		}
	}
	return c.set
}

// Satisfiable reports whether any valid labels match.
func (c Conjunction) Satisfiable() bool { return c.satisfiable || !c.settled && c.MayMatch(nil) }

// Keys yields each key, in order.
func (c Conjunction) Keys() iter.Seq[string] {
	return func(yield func(string) bool) {
		for run := range c.runs() {
			if !yield(run[0].Key) {
				return
			}
		}
	}
}

// Names reports whether some clause is on the key.
func (c Conjunction) Names(key string) bool {
	from := c.first(key)
	return from < len(c.clauses) && c.clauses[from].Key == key
}

func (c Conjunction) first(key string) int {
	return sort.Search(len(c.clauses), func(i int) bool { return c.clauses[i].Key >= key })
}

// Split returns the clauses on the keys to keep, and the others.
func (c Conjunction) Split(keep func(key string) bool) (kept, rest Conjunction) {
	if !c.set {
		return c, c
	}
	var in, out []Clause
	for run := range c.runs() {
		if keep(run[0].Key) {
			in = append(in, run...)
		} else {
			out = append(out, run...)
		}
	}
	return All(in), All(out)
}

// Simplify returns the fewest clauses that say the same. It needs a satisfiable conjunction.
func (c Conjunction) Simplify() Conjunction {
	var clauses []Clause
	for run := range c.runs() {
		if len(run) == 1 {
			clauses = append(clauses, run[0])
			continue
		}
		all := merge(run)
		if all.Complement {
			all = all.Canonical()
		}
		clauses = append(clauses, Spell(run[0].Key, all)...)
	}
	return All(clauses)
}

// On returns what the clauses together allow for one key. The caller must not change its values.
func (c Conjunction) On(key string) Constraint {
	if !c.set {
		return Constraint{}
	}
	from := c.first(key)
	to := sort.Search(len(c.clauses), func(i int) bool { return c.clauses[i].Key > key })
	if from == to {
		return Any()
	}
	return merge(c.clauses[from:to])
}

// ByKey yields each key, in order, with the result of [Conjunction.On].
func (c Conjunction) ByKey() iter.Seq2[string, Constraint] {
	return func(yield func(string, Constraint) bool) {
		for run := range c.runs() {
			if !yield(run[0].Key, merge(run)) {
				return
			}
		}
	}
}

// runs yields the clauses of each key.
func (c Conjunction) runs() iter.Seq[[]Clause] {
	return func(yield func([]Clause) bool) {
		for rest := c.clauses; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Key == rest[0].Key {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func merge(run []Clause) Constraint {
	if len(run) == 1 {
		return run[0].Constraint
	}
	constraints := make([]Constraint, len(run))
	for i := range run {
		constraints[i] = run[i].Constraint
	}
	return Intersect(constraints...)
}

// impossible reports whether no valid object meets these clauses of one key.
func impossible(run []Clause) bool {
	all := merge(run)
	return !all.Absent && (!syntax.IsKey(run[0].Key) || all.Empty())
}

// Contradictions names, for each key that nothing can satisfy, the clauses that clash.
func (c Conjunction) Contradictions() []reason.Reason {
	if !c.set {
		return []reason.Reason{{Code: reason.MatchesNothing}}
	}
	var found []reason.Reason
	for _, why := range c.Culprits {
		found = append(found, why)
	}
	return found
}

// Culprits yields each contradiction, with the first clause of its key that those before it rule out.
func (c Conjunction) Culprits(yield func(Clause, reason.Reason) bool) {
	for run := range c.runs() {
		if !impossible(run) {
			continue
		}
		last := sort.Search(len(run), func(i int) bool { return impossible(run[:i+1]) })
		why := reason.Reason{Code: reason.Contradiction, Subject: run[0].Key, Want: run[last].String(), Found: Join(opponents(run[last], run[:last]))}
		if !yield(run[last], why) {
			return
		}
	}
}

// opponents returns the one earlier clause that clashes with the culprit, or all if it takes several.
func opponents(culprit Clause, earlier []Clause) []Clause {
	if impossible([]Clause{culprit}) {
		return nil
	}
	// Each try may cost as much as the culprit is long, so their number is bounded.
	const tries = 64
	for i := range min(len(earlier), tries) {
		if impossible([]Clause{earlier[i], culprit}) {
			return earlier[i : i+1]
		}
	}
	return earlier
}

// Join prints clauses in the selector grammar.
func Join(clauses []Clause) string {
	text := make([]byte, 0, 256)
	for i := range clauses {
		if i > 0 {
			text = append(text, ',')
		}
		text = clauses[i].appendTo(text)
	}
	return string(text)
}
