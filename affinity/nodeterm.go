package affinity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// NodeTerm is one compiled term of node affinity. An empty or invalid term, and so the zero value,
// matches no node.
type NodeTerm struct {
	expressions    []constraint.Clause // in the order written
	positions      []int               // of the expressions in matchExpressions, once some were dropped
	fields         []nodeterm.Field
	faults         field.ErrorList
	invalid        []string        // the entries of a term with faults, for comparing
	contradictions []reason.Reason // among the entries that were dropped
	list           *field.Path     // where the terms were written; nil for those of a pod
	index          int
	weight         int32 // 0 for a required term
	usable         bool
}

// compile fills in a term that knows its place.
func (t *NodeTerm) compile(term *corev1.NodeSelectorTerm) {
	t.expressions, t.usable = nodeterm.CompileAll(term.MatchExpressions)
	t.fields, t.usable = make([]nodeterm.Field, len(term.MatchFields)), t.usable && !nodeterm.Empty(term)
	for i := 0; i < len(t.fields) && t.usable; i++ {
		t.fields[i], t.usable = nodeterm.ReadField(&term.MatchFields[i])
	}
	if !t.usable {
		t.expressions, t.fields, t.faults = nil, nil, nodeterm.Errors(term, t.path())
		t.invalid = entryKeys(slices.Concat(term.MatchExpressions, term.MatchFields))
	}
}

// Field returns the path of the term in its object.
func (t NodeTerm) Field() string { return t.path().String() }

func (t NodeTerm) path() *field.Path {
	if t.list != nil {
		return t.list.Index(t.index)
	}
	rules := field.NewPath("spec", "affinity", "nodeAffinity")
	if t.weight != 0 {
		return rules.Child("preferredDuringSchedulingIgnoredDuringExecution").Index(t.index).Child("preference")
	}
	return rules.Child("requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms").Index(t.index)
}

func (t *NodeTerm) expressionField(i int) string {
	return t.path().Child("matchExpressions").Index(t.position(i)).String()
}

func (t *NodeTerm) position(i int) int {
	if t.positions == nil {
		return i
	}
	return t.positions[i]
}

// Weight returns the weight of a preferred term, and 0 for a required one.
func (t NodeTerm) Weight() int32 { return t.weight }

// Err names what makes the term invalid, if anything.
func (t NodeTerm) Err() error { return constraint.Invalid(t.faults) }

// Labels returns the term's matchExpressions. It leaves out matchFields: see [NodeTerm.MatchesName].
func (t NodeTerm) Labels() selector.Selector {
	if !t.usable {
		return selector.Selector{}
	}
	return constraint.Wrap[selector.Selector](constraint.All(slices.Clone(t.expressions)))
}

// MatchesName reports whether a node of this name meets the term's matchFields. As in the
// scheduler, a node without a name meets them all.
func (t NodeTerm) MatchesName(name string) bool { return t.usable && t.matchesName(name) }

// Matches reports whether the node meets the whole term.
func (t NodeTerm) Matches(node *corev1.Node) bool {
	return node != nil && t.matches(node.Name, node.Labels)
}

func (t *NodeTerm) matches(name string, labels map[string]string) bool {
	return t.usable && constraint.Hold(t.expressions, labels) && t.matchesName(name)
}

func (t *NodeTerm) matchesName(name string) bool {
	for _, f := range t.fields {
		if !f.Passes(name) {
			return false
		}
	}
	return true
}

// someNameMatches reports whether any named node can meet the term's matchFields.
func (t *NodeTerm) someNameMatches() bool {
	name := "x"
	for _, f := range t.fields {
		if f.OnName() && !f.Negated {
			return f.Value != "" && t.matchesName(f.Value)
		}
		if len(f.Value) >= len(name) {
			name = f.Value + "x" // longer than every excluded name
		}
	}
	return t.matchesName(name)
}

// Explain says what the node fails on. An invalid term is reported as such, not as a mismatch.
func (t NodeTerm) Explain(node *corev1.Node) []reason.Reason {
	if !t.usable || node == nil {
		return t.defects()
	}
	var reasons []reason.Reason
	for i, clause := range t.expressions {
		if value, present := node.Labels[clause.Key]; !clause.Allows(value, present) {
			refusal := clause.Refusal(value, present)
			refusal.Field = t.expressionField(i)
			reasons = append(reasons, refusal)
		}
	}
	for i, f := range t.fields {
		if !f.Passes(node.Name) {
			reasons = append(reasons, reason.Reason{
				Code: reason.NodeNameMismatch, Field: t.path().Child("matchFields").Index(i).String(), Want: f.String(), Found: node.Name,
			})
		}
	}
	return reasons
}

// defects says why the term can match no node at all.
func (t *NodeTerm) defects() []reason.Reason {
	switch {
	case t.faults != nil:
		return constraint.Reasons(t.faults)
	case t.contradictions != nil:
		return slices.Clone(t.contradictions)
	}
	return []reason.Reason{{Code: reason.MatchesNothing, Field: t.Field()}}
}
