package selector

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/constraint"
)

// Operator relates a key to values. Its constants have the text of corev1.NodeSelectorOperator and
// metav1.LabelSelectorOperator, so those convert directly.
type Operator string

// The operators of a [Requirement].
const (
	In           Operator = "In"           // the label has one of the values
	NotIn        Operator = "NotIn"        // the label is absent, or has none of the values
	Exists       Operator = "Exists"       // the label is present; takes no values
	DoesNotExist Operator = "DoesNotExist" // the label is absent; takes no values
	Gt           Operator = "Gt"           // the label is an integer above the one value
	Lt           Operator = "Lt"           // the label is an integer below the one value
)

// Requirement is a node selector requirement. It is declared here so that this package does not
// link k8s.io/api; package affinity converts to and from corev1.NodeSelectorRequirement.
type Requirement struct {
	Key      string   `json:"key"`
	Operator Operator `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

// FromRequirements returns the selector that needs all the requirements. With none it matches
// everything. The error names each invalid requirement, and the selector then matches nothing.
func FromRequirements(requirements ...Requirement) (Selector, error) {
	clauses := make([]constraint.Clause, len(requirements))
	var errs field.ErrorList
	for i, r := range requirements {
		var fault constraint.Fault
		if clauses[i], fault = constraint.Compile(r.Key, constraint.OperatorNamed(string(r.Operator)), r.Values); fault != constraint.NoFault {
			errs = append(errs, fault.Error(field.NewPath("requirements").Index(i), r.Key, string(r.Operator), r.Values))
		}
	}
	if errs != nil {
		return Selector{}, errs.ToAggregate()
	}
	return Selector(constraint.All(clauses)), nil
}

// Requirements returns the selector's requirements, ordered by key, with = and != as In and NotIn.
// For the zero Selector they are two that contradict each other.
func (s Selector) Requirements() []Requirement {
	clauses := s.clauses()
	requirements := make([]Requirement, len(clauses))
	for i, c := range clauses {
		requirements[i] = Requirement{Key: c.Key, Operator: Operator(c.Operator.Name()), Values: c.Operands()}
	}
	return requirements
}

// clauses spells out the zero Selector, so that no conversion can turn nothing into everything.
func (s Selector) clauses() []constraint.Clause {
	if s.form().IsZero() {
		s, _ = Parse(nothing)
	}
	return s.form().Clauses()
}
