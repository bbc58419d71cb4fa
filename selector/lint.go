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

// maxOverlaps keeps the warnings from growing with the square of the workloads.
const maxOverlaps = 8

// Lint returns the warnings of each workload, in the order given: its selector misses its own
// template, or overlaps that of another workload in the namespace. Of those others it names at most eight.
//
// Two selectors on different keys always overlap in theory. Lint warns where that has an effect:
// when one of the two workloads makes pods that both select.
func Lint(workloads []Workload) [][]reason.Reason {
	warnings := make([][]reason.Reason, len(workloads))
	for i, w := range workloads {
		for _, miss := range w.Selector.Explain(w.Template) {
			if miss.Code != reason.MatchesNothing {
				miss.Code = reason.SelectorMissesTemplate
			}
			miss.Field = "spec.selector"
			warnings[i] = append(warnings[i], miss)
		}
	}
	named := make([][]int, len(workloads))
	full := func(i int) bool { return len(named[i]) == maxOverlaps }
	warn := func(i, other int, labels map[string]string) {
		if i != other && !full(i) && !slices.Contains(named[i], other) {
			named[i], warnings[i] = append(named[i], other), append(warnings[i], overlap(workloads[i], workloads[other], labels))
		}
	}
	groups := groupBySelector(workloads)
	for i, w := range workloads {
		if !w.Selector.Matches(w.Template) {
			continue
		}
		var others []int
		for _, g := range groups.AppendMatches(nil, w.namespace(), w.Template) {
			g.notFull = slices.DeleteFunc(g.notFull, full)
			others = append(append(others, g.first...), g.notFull...)
		}
		slices.Sort(others)
		for _, j := range others {
			warn(i, j, w.Template)
			warn(j, i, w.Template)
		}
	}
	return warnings
}

// workloadGroup has one namespace and one selector. Only some of its workloads can still be named
// in a warning, or get one.
type workloadGroup struct{ first, notFull []int }

func groupBySelector(workloads []Workload) *ReverseIndex[*workloadGroup] {
	index, groups := NewReverseIndex[*workloadGroup](), map[[2]string]*workloadGroup{}
	for i, w := range workloads {
		key := [2]string{w.namespace(), w.Selector.String()}
		g := groups[key]
		if g == nil {
			g = &workloadGroup{}
			groups[key] = g
			index.Set(g, w.namespace(), w.Selector)
		}
		if g.notFull = append(g.notFull, i); len(g.first) <= maxOverlaps { // one more, as none names itself
			g.first = append(g.first, i)
		}
	}
	return index
}

func overlap(w, other Workload, labels map[string]string) reason.Reason {
	return reason.Reason{
		Code: reason.SelectorOverlap, Field: "spec.selector", Object: other.Kind + "/" + other.namespace() + "/" + other.Name,
		Want: w.Selector.String(), Found: FromMap(labels).String(),
	}
}
