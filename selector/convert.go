package selector

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/syntax"
)

// FromLabelSelector validates and compiles s. A nil s matches nothing, and an empty one everything;
// where nil means something else, use [FromLabelSelectorOr]. The error names each invalid field, and the
// selector then matches nothing.
func FromLabelSelector(s *metav1.LabelSelector) (Selector, error) {
	if s == nil {
		return Selector{}, nil
	}
	count := len(s.MatchLabels)
	for i := range s.MatchExpressions {
		count += len(s.MatchExpressions[i].Values)
	}
	// One array holds the values of all clauses.
	clauses, values := constraint.Allocate(len(s.MatchLabels)+len(s.MatchExpressions), count)
	next := clauses
	for key, value := range s.MatchLabels {
		values[0] = value
		if next[0].Adopt(key, constraint.Equals, values[:1:1]) != constraint.NoFault {
			return Selector{}, faultsOf(s)
		}
		next, values = next[1:], values[1:]
	}
	for i := range s.MatchExpressions {
		e := &s.MatchExpressions[i]
		n := copy(values, e.Values)
		if next[i].Adopt(e.Key, labelOperator(e.Operator), values[:n:n]) != constraint.NoFault {
			return Selector{}, faultsOf(s)
		}
		values = values[n:]
	}
	return selectorOf(constraint.All(clauses)), nil
}

// FromLabelSelectorOr is [FromLabelSelector] for an API in which nil has a meaning of its own. To a webhook
// a nil namespaceSelector is [Everything], and to a NetworkPolicy it is [InNamespace] of the policy.
func FromLabelSelectorOr(s *metav1.LabelSelector, ifNil Selector) (Selector, error) {
	if s == nil {
		return ifNil, nil
	}
	return FromLabelSelector(s)
}

// labelOperator returns zero for Gt and Lt, which a LabelSelector does not have.
func labelOperator(name metav1.LabelSelectorOperator) constraint.Operator {
	if operator := constraint.OperatorNamed(string(name)); operator != constraint.Gt && operator != constraint.Lt {
		return operator
	}
	return 0
}

func faultsOf(s *metav1.LabelSelector) error {
	var errs field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		if !syntax.IsKey(key) {
			errs = append(errs, field.Invalid(field.NewPath("matchLabels"), key, syntax.KeyRule))
		} else if value := s.MatchLabels[key]; !syntax.IsValue(value) {
			errs = append(errs, field.Invalid(field.NewPath("matchLabels").Key(key), value, syntax.ValueRule))
		}
	}
	for i, e := range s.MatchExpressions {
		path := field.NewPath("matchExpressions").Index(i)
		switch _, fault := constraint.Compile(e.Key, labelOperator(e.Operator), e.Values); fault {
		case constraint.NoFault:
		case constraint.BadOperator:
			errs = append(errs, field.NotSupported(path.Child("operator"), string(e.Operator), []Operator{In, NotIn, Exists, DoesNotExist}))
		default:
			errs = append(errs, fault.Error(path, e.Key, string(e.Operator), e.Values))
		}
	}
	return constraint.Invalid(errs)
}

// ToLabelSelector returns s as an API object: nil for the zero Selector. It fails on Gt and Lt,
// which a LabelSelector cannot express.
func (s Selector) ToLabelSelector() (*metav1.LabelSelector, error) {
	if s.form().IsZero() {
		return nil, nil
	}
	out := &metav1.LabelSelector{}
	for _, c := range s.form().Clauses() {
		_, repeated := out.MatchLabels[c.Key]
		switch {
		case c.Bounded:
			return nil, fmt.Errorf("a LabelSelector cannot compare integers, as %s does", c.String())
		case (c.Operator == constraint.Equals || c.Operator == constraint.DoubleEquals) && !repeated:
			metav1.AddLabelToSelector(out, c.Key, c.Values[0])
		default:
			out.MatchExpressions = append(out.MatchExpressions, metav1.LabelSelectorRequirement{
				Key: c.Key, Operator: metav1.LabelSelectorOperator(c.Operator.Name()), Values: c.Operands(),
			})
		}
	}
	return out, nil
}

var selectionOperators = [...]selection.Operator{
	constraint.In: selection.In, constraint.NotIn: selection.NotIn,
	constraint.Exists: selection.Exists, constraint.DoesNotExist: selection.DoesNotExist,
	constraint.Gt: selection.GreaterThan, constraint.Lt: selection.LessThan,
	constraint.Equals: selection.Equals, constraint.DoubleEquals: selection.DoubleEquals, constraint.NotEquals: selection.NotEquals,
}

// FromAPIMachinery converts a selector of package labels. A nil one matches nothing. It fails on
// invalid keys and values, which that package's unvalidated constructors let in.
func FromAPIMachinery(s labels.Selector) (Selector, error) {
	if s == nil {
		return Selector{}, nil
	}
	requirements, selectable := s.Requirements()
	if !selectable {
		return Selector{}, nil
	}
	clauses := make([]constraint.Clause, len(requirements))
	for i, r := range requirements {
		operator := constraint.Operator(max(slices.Index(selectionOperators[:], r.Operator()), 0))
		var fault constraint.Fault
		if clauses[i], fault = constraint.Compile(r.Key(), operator, r.ValuesUnsorted()); fault != constraint.NoFault {
			return Selector{}, constraint.Invalid(field.ErrorList{fault.Error(field.NewPath("requirements").Index(i), r.Key(), string(r.Operator()), r.ValuesUnsorted())})
		}
	}
	return selectorOf(constraint.All(clauses)), nil
}

// ToAPIMachinery returns s for listers, clients and other users of package labels. The zero
// Selector becomes a contradiction, since labels.Nothing lists everything once it is sent as text.
// It fails on invalid keys and values, which only [FromMap] lets in, and on Gte 0.
func (s Selector) ToAPIMachinery() (labels.Selector, error) {
	var requirements []labels.Requirement
	for _, c := range s.clauses() {
		if c.Operator == constraint.Gte {
			return nil, fmt.Errorf("package labels cannot express %s", c.String())
		}
		r, err := labels.NewRequirement(c.Key, selectionOperators[c.Operator], c.Operands())
		if err != nil {
			return nil, err
		}
		requirements = append(requirements, *r)
	}
	return labels.NewSelector().Add(requirements...), nil
}
