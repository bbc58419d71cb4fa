package affinity

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/selector"
)

// ownValues selects the pods that share (In), or do not share (NotIn), the labels' values for the
// keys. It leaves out the keys that the labels lack, and the tests that written makes already.
func ownValues(labels map[string]string, keys []string, operator constraint.Operator, written *metav1.LabelSelector) selector.Selector {
	var clauses []constraint.Clause
	for _, key := range keys {
		value, ok := labels[key]
		if !ok || slices.Contains(singleValues(written, key, operator), value) {
			continue
		}
		differs := operator == constraint.NotIn
		clauses = append(clauses, constraint.Clause{
			Key: key, Operator: operator, Constraint: constraint.Constraint{Values: []string{value}, Complement: differs, Absent: differs},
		})
	}
	if clauses == nil {
		return selector.Everything()
	}
	return constraint.Wrap[selector.Selector](constraint.All(clauses))
}

// unmerged returns the matchLabelKeys that were never merged into s. An author may not name such a
// key in the selector, so an expression for it is the server's, even if the label has since changed.
// No such rule holds for mismatchLabelKeys.
func unmerged(matchLabelKeys []string, s *metav1.LabelSelector) []string {
	return slices.DeleteFunc(slices.Clone(matchLabelKeys), func(key string) bool { return singleValues(s, key, constraint.In) != nil })
}

// singleValues returns the values of the expressions that look as merging writes them.
func singleValues(s *metav1.LabelSelector, key string, operator constraint.Operator) (values []string) {
	if s == nil {
		return nil
	}
	for _, e := range s.MatchExpressions {
		if e.Key == key && string(e.Operator) == operator.Name() && len(e.Values) == 1 {
			values = append(values, e.Values[0])
		}
	}
	return values
}
