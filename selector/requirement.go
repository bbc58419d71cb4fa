package selector

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/constraint"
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
	Gte          Operator = "Gte"          // Karpenter's: the label is an integer, at least the one value
	Lte          Operator = "Lte"          // Karpenter's: the label is an integer, at most the one value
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
		switch clause, fault := constraint.Compile(r.Key, constraint.PoolOperatorNamed(string(r.Operator)), r.Values); fault {
		case constraint.NoFault:
			clause.Strict()
			clauses[i] = clause
		case constraint.BadOperator:
			path := field.NewPath("requirements").Index(i).Child("operator")
			errs = append(errs, field.NotSupported(path, string(r.Operator), []Operator{In, NotIn, Exists, DoesNotExist, Gt, Lt, Gte, Lte}))
		default:
			errs = append(errs, fault.Error(field.NewPath("requirements").Index(i), r.Key, string(r.Operator), r.Values))
		}
	}
	if errs != nil {
		return Selector{}, constraint.Invalid(errs)
	}
	return selectorOf(constraint.All(clauses)), nil
}

// Requirements returns the selector's requirements, ordered by key, with = and != as In and NotIn.
// Gte and Lte come back as Gt and Lt, which node affinity takes too, but for Gte 0, which has no such
// form. For the zero Selector they are two that contradict each other.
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
