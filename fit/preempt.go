package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/fit/internal/plugins"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// Preemption is a node on which a pod fits once some pods of lower priority are gone, or why there is none.
type Preemption struct {
	Node string `json:"node"`
	// Victims are the pods to remove, sorted.
	Victims []types.NamespacedName `json:"victims"`
	// BudgetViolations is the number of victims that go over a PodDisruptionBudget. The scheduler
	// avoids such victims, but a budget never stops it.
	BudgetViolations int `json:"budgetViolations,omitempty"`
	// Reason says why there is no node: PreemptionNotNeeded, PreemptionNotAllowed, PreemptionUnderWay or
	// PreemptionNotHelpful, or why the scheduler does not try the pod at all.
	Reason reason.Reason `json:"reason,omitzero"`
	// NotChecked is that of [Result.NotChecked].
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
}

// Preempt returns the node that the scheduler would nominate for the pod, and its victims. It reports
// false if there is none, and [Preemption.Reason] then says why.
//
// The budgets count beside those that were set, and in place of those of the same name. They are read as
// stored, by status.disruptionsAllowed. Preempt compares all nodes and breaks ties by name; in a large
// cluster the scheduler compares a random sample of at least 100.
func (c *Cluster) Preempt(pod *corev1.Pod, budgets ...policyv1.PodDisruptionBudget) (p Preemption, ok bool) {
	var best *plugins.Candidate
	r := c.ask(pod, func(cycle *framework.Cycle) {
		best, p.Reason = framework.PluginOf[*plugins.DefaultPreemption](cycle).Preempt(cycle, budgets)
	})
	p.NotChecked = r.NotChecked()
	if best != nil {
		slices.SortFunc(best.Victims, (*framework.PodInfo).Compare)
		p.Node, p.Victims, p.BudgetViolations = best.Node, namesOf(best.Victims), best.Violations
	}
	return p, best != nil
}
