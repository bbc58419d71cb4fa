package selector

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/reason"
)

// Workload is an object that owns the pods its selector matches, such as a Deployment. Leave out
// those that another in the list owns, like that Deployment's ReplicaSets: they overlap by design.
type Workload struct {
	// An empty Namespace is "default".
	Kind, Namespace, Name string
	Selector              Selector
	// Template is the labels of the pod template.
	Template map[string]string
}

func (w Workload) namespace() string { return cmp.Or(w.Namespace, metav1.NamespaceDefault) }

// Lint returns the warnings of each workload, in the order given: its selector misses its own
// template, or overlaps that of another workload in the namespace.
//
// Two selectors on different keys always overlap in theory. Lint warns where that has an effect:
// when one of the two workloads makes pods that both select.
func Lint(workloads []Workload) [][]reason.Reason {
	warnings := make([][]reason.Reason, len(workloads))
	selectors := NewReverseIndex[int]()
	for i, w := range workloads {
		selectors.Set(i, w.namespace(), w.Selector)
		for _, miss := range w.Selector.Explain(w.Template) {
			if miss.Code != reason.MatchesNothing {
				miss.Code = reason.SelectorMissesTemplate
			}
			miss.Field = "spec.selector"
			warnings[i] = append(warnings[i], miss)
		}
	}
	warned := map[[2]int]bool{}
	for i, w := range workloads {
		if !w.Selector.Matches(w.Template) {
			continue
		}
		others := selectors.AppendMatches(nil, w.namespace(), w.Template)
		slices.Sort(others)
		for _, j := range others {
			if pair := [2]int{min(i, j), max(i, j)}; i != j && !warned[pair] {
				warned[pair] = true
				warnings[i] = append(warnings[i], overlap(w, workloads[j], w.Template))
				warnings[j] = append(warnings[j], overlap(workloads[j], w, w.Template))
			}
		}
	}
	return warnings
}

func overlap(w, other Workload, labels map[string]string) reason.Reason {
	return reason.Reason{
		Code: reason.SelectorOverlap, Field: "spec.selector", Object: other.Kind + "/" + other.namespace() + "/" + other.Name,
		Want: w.Selector.String(), Found: FromMap(labels).String(),
	}
}
