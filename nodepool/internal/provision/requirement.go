package provision

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/reason"
)

// Requirement is a clause on a stable label key, and where it was written.
type Requirement struct {
	constraint.Clause
	// The field is List, then [Index] unless that is negative, or else [Name] if that is set.
	List, Name string
	Index      int
	// Source names the claim and the volume or class, for a requirement that a volume brings.
	Source string
}

// Field returns the path of the requirement in its pod or pool.
func (r *Requirement) Field() string {
	switch path := field.NewPath(r.List); {
	case r.Index >= 0:
		return path.Index(r.Index).String()
	case r.Name != "":
		return path.Key(r.Name).String()
	}
	return r.List
}

// Equals requires one label. It is not validated, as a nodeSelector is not.
func Equals(key, value, list string) Requirement {
	clause := constraint.Clause{Key: StableKey(key), Operator: constraint.Equals, Constraint: constraint.Constraint{Values: []string{value}}}
	return Requirement{Clause: clause, List: list, Name: key, Index: -1}
}

func labelRequirements(labels map[string]string, list string) (requirements []Requirement) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		requirements = append(requirements, Equals(key, labels[key], list))
	}
	return requirements
}

// contradictions files each under the field of the later clause.
func contradictions(requirements []Requirement) []reason.Reason {
	clauses := make([]constraint.Clause, len(requirements))
	for i := range requirements {
		clauses[i] = requirements[i].Clause
	}
	found := constraint.All(clauses).Contradictions()
	for i := range found {
		for j := range requirements {
			if r := &requirements[j]; r.Key == found[i].Subject && r.String() == found[i].Want {
				found[i].Field, found[i].Source = r.Field(), r.Source
			}
		}
	}
	return found
}

// Expression is a requirement as a NodePool or a NodeClaim writes it.
type Expression struct {
	Key       string                      `json:"key"`
	Operator  corev1.NodeSelectorOperator `json:"operator"`
	Values    []string                    `json:"values,omitempty"`
	MinValues *int                        `json:"minValues,omitempty"`
}

// Normalized returns what Karpenter takes the expression to mean, in a form that a selector accepts.
func (e Expression) Normalized() Expression {
	e.Key = StableKey(e.Key)
	switch {
	case e.Operator == corev1.NodeSelectorOpExists, e.Operator == corev1.NodeSelectorOpDoesNotExist:
		e.Values = nil // the CRD lets them have some
	case e.Operator == corev1.NodeSelectorOpNotIn && len(e.Values) == 0:
		e.Operator = corev1.NodeSelectorOpExists
	}
	return e
}

// Compile returns the expression's clause. That of an invalid one allows nothing.
func (e Expression) Compile() (clause constraint.Clause, valid bool) {
	e = e.Normalized()
	clause, fault := constraint.Compile(e.Key, constraint.PoolOperatorNamed(string(e.Operator)), e.Values)
	if fault != constraint.NoFault {
		return constraint.Clause{Key: e.Key, Operator: constraint.In}, false
	}
	return clause, true
}

// Compile returns the requirements of the expressions in a list.
func Compile(expressions []Expression, list string) []Requirement {
	requirements := make([]Requirement, len(expressions))
	for i, e := range expressions {
		clause, _ := e.Compile()
		requirements[i] = Requirement{Clause: clause, List: list, Index: i}
	}
	return requirements
}

// Expressions merges the pool's requirements with the option's, key by key, into those of a NodeClaim.
func (o *Option) Expressions() []Expression {
	sorted := make([]*Requirement, 0, len(o.Pool.Requirements)+len(o.Requirements))
	for _, list := range [][]Requirement{o.Pool.Requirements, o.Requirements} {
		for i := range list {
			if key := list[i].Key; key != RegisteredLabel && key != InitializedLabel && key != corev1.LabelHostname {
				sorted = append(sorted, &list[i])
			}
		}
	}
	slices.SortFunc(sorted, func(a, b *Requirement) int { return strings.Compare(a.Key, b.Key) })
	expressions := make([]Expression, 0, len(sorted))
	for len(sorted) > 0 {
		key, all := sorted[0].Key, sorted[0].Constraint
		for sorted = sorted[1:]; len(sorted) > 0 && sorted[0].Key == key; sorted = sorted[1:] {
			all = constraint.Intersect(all, sorted[0].Constraint)
		}
		first := len(expressions)
		expressions = appendExpressions(expressions, key, all)
		expressions[first].MinValues = o.minValuesOf(key)
	}
	return expressions
}

// appendExpressions spells a constraint that something can meet, with bounds as Karpenter writes them.
func appendExpressions(expressions []Expression, key string, c constraint.Constraint) []Expression {
	add := func(operator corev1.NodeSelectorOperator, values ...string) {
		expressions = append(expressions, Expression{Key: key, Operator: operator, Values: values})
	}
	switch {
	case !c.Complement && len(c.Values) == 0:
		add(corev1.NodeSelectorOpDoesNotExist)
	case !c.Complement:
		add(corev1.NodeSelectorOpIn, slices.Clone(c.Values)...)
		return expressions
	case !c.Bounded && !c.Absent:
		add(corev1.NodeSelectorOpExists)
	}
	if c.Bounded && (c.Min > 0 || c.Max == math.MaxInt64) {
		add("Gte", strconv.FormatInt(max(c.Min, 0), 10))
	}
	if c.Bounded && c.Max < math.MaxInt64 {
		add("Lte", strconv.FormatInt(c.Max, 10))
	}
	if len(c.Values) > 0 {
		add(corev1.NodeSelectorOpNotIn, slices.Clone(c.Values)...)
	}
	return expressions
}
