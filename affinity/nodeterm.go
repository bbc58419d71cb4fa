package affinity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// NodeTerm is one compiled term of node affinity. An empty or invalid term, and so the zero value,
// matches no node.
type NodeTerm struct {
	expressions []constraint.Clause // in the order written
	fields      []fieldTest
	faults      field.ErrorList
	index       int
	weight      int32 // 0 for a required term
	usable      bool
}

// fieldTest is an entry of matchFields. It is no clause, as a node's name need not be a label value.
type fieldTest struct {
	key, value string
	negated    bool
}

func compileTerm(term *corev1.NodeSelectorTerm, index int, weight int32) NodeTerm {
	t := NodeTerm{index: index, weight: weight, expressions: make([]constraint.Clause, len(term.MatchExpressions))}
	for i, e := range term.MatchExpressions {
		var fault constraint.Fault
		if t.expressions[i], fault = constraint.Compile(e.Key, constraint.OperatorNamed(string(e.Operator)), e.Values); fault != constraint.NoFault {
			t.faults = append(t.faults, fault.Error(t.path().Child("matchExpressions").Index(i), e.Key, string(e.Operator), e.Values))
		}
	}
	for i, e := range term.MatchFields {
		switch {
		case e.Operator != corev1.NodeSelectorOpIn && e.Operator != corev1.NodeSelectorOpNotIn:
			t.faults = append(t.faults, field.NotSupported(t.path().Child("matchFields").Index(i).Child("operator"), string(e.Operator), []string{"In", "NotIn"}))
		case len(e.Values) != 1:
			t.faults = append(t.faults, constraint.NeedsOneValue.Error(t.path().Child("matchFields").Index(i), e.Key, string(e.Operator), e.Values))
		default:
			t.fields = append(t.fields, fieldTest{key: e.Key, value: e.Values[0], negated: e.Operator == corev1.NodeSelectorOpNotIn})
		}
	}
	t.usable = t.faults == nil && len(t.expressions)+len(t.fields) > 0
	return t
}

// Field returns the path of the term in its pod.
func (t NodeTerm) Field() string { return t.path().String() }

func (t NodeTerm) path() *field.Path {
	rules := field.NewPath("spec", "affinity", "nodeAffinity")
	if t.weight != 0 {
		return rules.Child("preferredDuringSchedulingIgnoredDuringExecution").Index(t.index).Child("preference")
	}
	return rules.Child("requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms").Index(t.index)
}

// Weight returns the weight of a preferred term, and 0 for a required one.
func (t NodeTerm) Weight() int32 { return t.weight }

// Err names what makes the term invalid, if anything.
func (t NodeTerm) Err() error {
	if t.faults == nil {
		return nil
	}
	faults := make(field.ErrorList, len(t.faults))
	for i, fault := range t.faults {
		own := *fault
		faults[i] = &own
	}
	return faults.ToAggregate()
}

// Labels returns the term's matchExpressions. It leaves out matchFields: see [NodeTerm.MatchesName].
func (t NodeTerm) Labels() selector.Selector {
	if !t.usable {
		return selector.Selector{}
	}
	return selector.Selector(constraint.All(slices.Clone(t.expressions)))
}

// MatchesName reports whether a node of this name meets the term's matchFields. As in the
// scheduler, a node without a name meets them all.
func (t NodeTerm) MatchesName(name string) bool { return t.usable && t.matchesName(name) }

// Matches reports whether the node meets the whole term.
func (t NodeTerm) Matches(node *corev1.Node) bool { return node != nil && t.matches(node) }

func (t *NodeTerm) matches(node *corev1.Node) bool {
	return t.usable && constraint.Hold(t.expressions, node.Labels) && t.matchesName(node.Name)
}

func (t *NodeTerm) matchesName(name string) bool {
	for _, f := range t.fields {
		if !f.passes(name) {
			return false
		}
	}
	return true
}

func (f fieldTest) passes(name string) bool {
	switch {
	case name == "":
		return true
	case f.key == metav1.ObjectNameField:
		return (name == f.value) != f.negated
	}
	return (f.value == "") != f.negated // the scheduler reads any other field as empty
}

func (f fieldTest) String() string {
	if f.negated {
		return f.key + "!=" + f.value
	}
	return f.key + "=" + f.value
}

// someNameMatches reports whether any named node can meet the term's matchFields.
func (t *NodeTerm) someNameMatches() bool {
	name := "x"
	for _, f := range t.fields {
		if f.key == metav1.ObjectNameField && !f.negated {
			return f.value != "" && t.matchesName(f.value)
		}
		if len(f.value) >= len(name) {
			name = f.value + "x" // longer than every excluded name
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
			refusal.Field = t.path().Child("matchExpressions").Index(i).String()
			reasons = append(reasons, refusal)
		}
	}
	for i, f := range t.fields {
		if !f.passes(node.Name) {
			reasons = append(reasons, reason.Reason{
				Code: reason.NodeNameMismatch, Field: t.path().Child("matchFields").Index(i).String(), Want: f.String(), Found: node.Name,
			})
		}
	}
	return reasons
}

// defects says why the term can match no node at all.
func (t *NodeTerm) defects() []reason.Reason {
	if t.faults == nil {
		return []reason.Reason{{Code: reason.MatchesNothing, Field: t.Field()}}
	}
	reasons := make([]reason.Reason, len(t.faults))
	for i, fault := range t.faults {
		reasons[i] = reason.Reason{Code: reason.InvalidTerm, Field: fault.Field, Want: fault.ErrorBody()}
	}
	return reasons
}
