package simulate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
	"github.com/kubematch/kubematch/taint"
)

// similarWarnings is how many of one code an assessment keeps, as there may be one for each pair of terms or workloads.
const similarWarnings = 8

func firstOfEach(warnings []reason.Reason) (kept []reason.Reason) {
	counts := map[reason.Code]int{}
	for _, w := range warnings {
		counts[w.Code]++
		if counts[w.Code] <= similarWarnings {
			kept = append(kept, w)
		}
	}
	return kept
}

func lint(pod *corev1.Pod) []reason.Reason {
	return firstOfEach(slices.Concat(affinity.Lint(pod), limits.Slips(pod)))
}

func lintSelectors(s *store.Store, ids []workload.ID) map[workload.ID][]reason.Reason {
	var linted []workload.ID
	var workloads []selector.Workload
	for _, id := range ids {
		spec := s.Workloads.Get(id).Subject()
		if compiled, err := selector.FromLabelSelector(spec.Selector); err == nil && spec.Selector != nil {
			linted = append(linted, id)
			workloads = append(workloads, selector.Workload{Kind: spec.Kind, Namespace: spec.Namespace, Name: spec.Name, Selector: compiled, Template: spec.Template.Labels})
		}
	}
	warnings := map[workload.ID][]reason.Reason{}
	for i, reasons := range selector.Lint(workloads) {
		warnings[linted[i]] = firstOfEach(reasons)
	}
	return warnings
}

// taintsInTheWay names the taints that keep a DaemonSet off nodes which it selects.
func taintsInTheWay(s *store.Store, w *store.Workload) (warnings []reason.Reason) {
	if w.Daemon == nil {
		return nil
	}
	selects, tolerations := affinity.CompileNode(&w.Template.Spec), taint.ForDaemon(&w.Template.Spec)
	for _, node := range s.Nodes.All() {
		if len(warnings) < similarWarnings && !w.Daemon.ShouldRun(node) && selects.Matches(node) {
			warnings = distinct.Append(warnings, taint.Explain(tolerations, node.Spec.Taints, taint.OptionFor(s.Release))...)
		}
	}
	return warnings
}
