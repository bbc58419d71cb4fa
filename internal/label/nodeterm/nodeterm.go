// Package nodeterm reads node selector terms as the scheduler does, in place and without allocating.
// A term that is empty, or has an entry that cannot be read, matches no node.
package nodeterm

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Required returns a pod's required node affinity, or nil.
func Required(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// Preferred returns a pod's preferred node affinity.
func Preferred(spec *corev1.PodSpec) []corev1.PreferredSchedulingTerm {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
}

// Empty reports whether the term has no entries.
func Empty(term *corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

// Borrow reads an entry of matchExpressions into clause, and reports whether it is valid. The
// clause is good for matching only, and only while the entry stays unchanged.
func Borrow(clause *constraint.Clause, e *corev1.NodeSelectorRequirement) bool {
	return clause.Borrow(e.Key, constraint.OperatorNamed(string(e.Operator)), e.Values) == constraint.NoFault
}

// Compile is [Borrow] for a clause that is kept.
func Compile(e *corev1.NodeSelectorRequirement) (clause constraint.Clause, valid bool) {
	clause, fault := constraint.Compile(e.Key, constraint.OperatorNamed(string(e.Operator)), e.Values)
	return clause, fault == constraint.NoFault
}

// CompileAll is [Compile] for a whole term, in fewer allocations. It returns no clause unless all are valid.
func CompileAll(entries []corev1.NodeSelectorRequirement) (clauses []constraint.Clause, valid bool) {
	count := 0
	for i := range entries {
		count += len(entries[i].Values)
	}
	clauses, values := constraint.Allocate(len(entries), count)
	for i := range entries {
		e := &entries[i]
		n := copy(values, e.Values)
		if clauses[i].Adopt(e.Key, constraint.OperatorNamed(string(e.Operator)), values[:n:n]) != constraint.NoFault {
			return nil, false
		}
		values = values[n:]
	}
	return clauses, true
}

// Field is an entry of matchFields. It is no clause, as a node's name need not be a label value.
type Field struct {
	Key, Value string
	Negated    bool
}

// ReadField reads an entry of matchFields.
func ReadField(e *corev1.NodeSelectorRequirement) (f Field, valid bool) {
	if !isFieldOperator(e.Operator) || len(e.Values) != 1 {
		return Field{}, false
	}
	return Field{Key: e.Key, Value: e.Values[0], Negated: e.Operator == corev1.NodeSelectorOpNotIn}, true
}

func isFieldOperator(operator corev1.NodeSelectorOperator) bool {
	return operator == corev1.NodeSelectorOpIn || operator == corev1.NodeSelectorOpNotIn
}

// OnName reports whether the entry tests the node's name.
func (f Field) OnName() bool { return f.Key == metav1.ObjectNameField }

// Passes reports whether a node of this name meets the entry. As in the scheduler, a node without a
// name meets every entry, and any field but the name is empty.
func (f Field) Passes(name string) bool {
	switch {
	case name == "":
		return true
	case f.OnName():
		return (name == f.Value) != f.Negated
	}
	return (f.Value == "") != f.Negated
}

func (f Field) String() string {
	if f.Negated {
		return f.Key + "!=" + f.Value
	}
	return f.Key + "=" + f.Value
}

// Matches reports whether a node meets the term.
func Matches(term *corev1.NodeSelectorTerm, name string, labels map[string]string) bool {
	var clause constraint.Clause
	for i := range term.MatchExpressions {
		e := &term.MatchExpressions[i]
		value, present := labels[e.Key]
		if !Borrow(&clause, e) || !clause.Allows(value, present) {
			return false
		}
	}
	for i := range term.MatchFields {
		if f, valid := ReadField(&term.MatchFields[i]); !valid || !f.Passes(name) {
			return false
		}
	}
	return !Empty(term)
}

// MatchesAny reports whether a node meets one of the selector's terms. A nil selector allows all.
func MatchesAny(selector *corev1.NodeSelector, name string, labels map[string]string) bool {
	if selector == nil {
		return true
	}
	for i := range selector.NodeSelectorTerms {
		if Matches(&selector.NodeSelectorTerms[i], name, labels) {
			return true
		}
	}
	return false
}

// Errors names the entries of the term at path that cannot be read.
func Errors(term *corev1.NodeSelectorTerm, path *field.Path) (errs field.ErrorList) {
	var clause constraint.Clause
	for i, e := range term.MatchExpressions {
		fault := clause.Borrow(e.Key, constraint.OperatorNamed(string(e.Operator)), e.Values)
		if fault != constraint.NoFault {
			errs = append(errs, fault.Error(path.Child("matchExpressions").Index(i), e.Key, string(e.Operator), e.Values))
		}
	}
	for i, e := range term.MatchFields {
		switch {
		case !isFieldOperator(e.Operator):
			errs = append(errs, field.NotSupported(path.Child("matchFields").Index(i).Child("operator"), string(e.Operator), []string{"In", "NotIn"}))
		case len(e.Values) != 1:
			errs = append(errs, constraint.NeedsOneValue.Error(path.Child("matchFields").Index(i), e.Key, string(e.Operator), e.Values))
		}
	}
	return errs
}
