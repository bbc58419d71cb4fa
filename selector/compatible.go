package selector

import (
	"github.com/kubematch/kubematch/reason"
)

// Compatible reports whether a node that is made to meet s, such as one of a NodePool, can also meet
// t. This is Karpenter's test. It is stricter than [Selector.Overlaps]: nobody would give the node a
// label that s does not name, so t may require such a label only if it is well known, which is to
// say that the cloud provider sets it. A nil wellKnown knows no label.
func (s Selector) Compatible(t Selector, wellKnown func(key string) bool) bool {
	clauses := t.form().Clauses()
	for i := range clauses {
		if !clauses[i].Absent && !s.defines(clauses[i].Key, wellKnown) {
			return false
		}
	}
	return s.Overlaps(t)
}

// Incompatibilities names the requirements of t on labels that s leaves undefined, and then those
// that clash. It returns none exactly when [Selector.Compatible] is true.
func (s Selector) Incompatibilities(t Selector, wellKnown func(key string) bool) []reason.Reason {
	var reasons []reason.Reason
	for _, clause := range t.form().Clauses() {
		if !clause.Absent && !s.defines(clause.Key, wellKnown) {
			reasons = append(reasons, clause.Refusal("", false))
		}
	}
	return append(reasons, s.And(t).Contradictions()...)
}

func (s Selector) defines(key string, wellKnown func(string) bool) bool {
	return s.form().Names(key) || wellKnown != nil && wellKnown(key)
}
