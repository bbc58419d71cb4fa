package store

import (
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
)

// The API server's replies to an eviction that it refuses.
const (
	budgetViolated = "Cannot evict pod as it would violate the pod's disruption budget."
	severalBudgets = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
)

// Eviction is the API server's answer to a request to evict a pod.
type Eviction struct {
	// Budgets select the pod, and are sorted.
	Budgets []object.Key
	// Charged says that the pod needs one of the disruptions that its one budget allows.
	Charged bool
	Status  BudgetStatus
}

// Allowed reports whether the pod may go.
func (e Eviction) Allowed() bool {
	return len(e.Budgets) <= 1 && (!e.Charged || e.Status.Allowed > 0)
}

// CheckEviction asks whether a pod may be evicted now, and changes nothing.
func (bs *Budgets) CheckEviction(p *Pod) (e Eviction) {
	if !p.Running || p.Terminating {
		return e
	}
	names := bs.of(p)
	slices.SortFunc(names, func(a, b types.NamespacedName) int { return strings.Compare(a.Name, b.Name) })
	for _, name := range names {
		e.Budgets = append(e.Budgets, budgetKey(name))
	}
	if len(names) != 1 {
		return e
	}
	e.Status = bs.Status(names[0])
	policy := bs.all.Ref(names[0]).Spec.UnhealthyPodEvictionPolicy
	undisturbed := e.Status.Healthy >= e.Status.Desired && e.Status.Desired > 0
	e.Charged = p.Ready || !undisturbed && (policy == nil || *policy != policyv1.AlwaysAllow)
	return e
}

// Explain returns the server's message for an eviction that it refuses, and the causes.
func (bs *Budgets) Explain(p *Pod, e Eviction) (message string, reasons []reason.Reason) {
	if len(e.Budgets) > 1 {
		names := make([]string, len(e.Budgets))
		for i, key := range e.Budgets {
			names[i] = key.Name
		}
		return severalBudgets, []reason.Reason{{Code: reason.SeveralDisruptionBudgets, Object: p.Ref(), Found: strings.Join(names, ", ")}}
	}
	key := e.Budgets[0]
	reasons = []reason.Reason{{Code: reason.EvictionBlocked, Object: key.String(), Found: p.String()}}
	if r, never := bs.neverEvictable(types.NamespacedName{Namespace: key.Namespace, Name: key.Name}); never {
		reasons = append(reasons, r)
	}
	return budgetViolated, reasons
}
