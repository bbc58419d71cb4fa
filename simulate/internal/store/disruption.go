package store

import (
	"errors"
	"slices"
	"strconv"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// budget is a PodDisruptionBudget with the counts from which the disruption controller writes its status.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector    selector.Selector
	pods, ready int
	owners      cow.Map[workload.ID, int] // how many of the pods each has
}

// Fork returns a copy to change.
func (b *budget) Fork() budget {
	forked := *b
	forked.owners = b.owners.Fork()
	return forked
}

func (b *budget) count(p *Pod, sign int) {
	b.pods += sign
	if p.Ready {
		b.ready += sign
	}
	if p.Owner == (workload.ID{}) || p.Owner.GroupKind == workload.Pod {
		return
	}
	if n := b.owners.Get(p.Owner) + sign; n > 0 {
		b.owners.Set(p.Owner, n)
	} else {
		b.owners.Delete(p.Owner)
	}
}

// setBudget adds a budget that counts no pods until [Store.indexBudgets] has run.
func (s *Store) setBudget(o api.Object) error {
	pdb, err := api.As[policyv1.PodDisruptionBudget](o)
	if err != nil {
		return err
	}
	pods, err := selector.FromLabelSelector(pdb.Spec.Selector)
	if err != nil {
		return err
	}
	path := field.NewPath("spec")
	faults := slices.Concat(workload.ValidateShare(pdb.Spec.MinAvailable, path.Child("minAvailable")), workload.ValidateShare(pdb.Spec.MaxUnavailable, path.Child("maxUnavailable")))
	if len(faults) > 0 {
		return faults.ToAggregate()
	}
	if pdb.Spec.MinAvailable != nil && pdb.Spec.MaxUnavailable != nil {
		return errors.New("spec: minAvailable and maxUnavailable cannot be both set")
	}
	s.budgets.Set(types.NamespacedName{Namespace: pdb.Namespace, Name: pdb.Name}, budget{PodDisruptionBudget: pdb, selector: pods})
	s.staleBudgets = append(s.staleBudgets, pdb.Namespace)
	return nil
}

// indexBudgets counts the pods again in the namespaces whose budgets have changed.
func (s *Store) indexBudgets() {
	if len(s.staleBudgets) == 0 {
		return
	}
	indexes := map[string]*selector.ReverseIndex[string]{}
	for _, namespace := range s.staleBudgets {
		indexes[namespace] = selector.NewReverseIndex[string]()
		s.budgetIndex.Set(namespace, indexes[namespace])
	}
	s.staleBudgets = nil
	for i := range s.budgets.Len() {
		if name := s.budgets.KeyAt(i); indexes[name.Namespace] != nil {
			b := s.budgets.EditAt(i)
			*b = budget{PodDisruptionBudget: b.PodDisruptionBudget, selector: b.selector}
			indexes[name.Namespace].Set(name.Name, name.Namespace, b.selector)
		}
	}
	for _, p := range s.pods.All() {
		if indexes[p.Namespace] == nil {
			continue
		}
		for _, name := range s.budgetsOf(p) {
			s.budgets.Edit(name).count(p, 1)
		}
	}
}

// budgetsOf returns the budgets that select a pod.
func (s *Store) budgetsOf(p *Pod) (names []types.NamespacedName) {
	for _, name := range s.budgetIndex.Get(p.Namespace).AppendMatches(nil, p.Namespace, p.Admitted.Labels) {
		names = append(names, types.NamespacedName{Namespace: p.Namespace, Name: name})
	}
	return names
}

// BudgetStatus is what the disruption controller writes.
type BudgetStatus struct {
	Expected, Healthy, Desired, Allowed int
	// Guessed says that Expected counts the pods of an owner that may have no scale.
	Guessed bool
}

// BudgetStatus returns the status of a budget that exists.
func (s *Store) BudgetStatus(name types.NamespacedName) BudgetStatus {
	b := s.budgets.Ref(name)
	status := BudgetStatus{Healthy: b.ready}
	switch least, most := b.Spec.MinAvailable, b.Spec.MaxUnavailable; {
	case most != nil:
		status.Expected, status.Guessed = s.expectedScale(b)
		status.Desired = max(status.Expected-workload.Scaled(*most, status.Expected, true), 0)
	case least != nil && least.Type == intstr.Int:
		status.Expected, status.Desired = b.pods, int(least.IntVal)
	case least != nil:
		status.Expected, status.Guessed = s.expectedScale(b)
		status.Desired = workload.Scaled(*least, status.Expected, true)
	}
	if status.Expected > 0 {
		status.Allowed = max(status.Healthy-status.Desired, 0)
	}
	return status
}

// expectedScale sums the replicas of the owners of a budget's pods. It is 0 if one has no scale.
func (s *Store) expectedScale(b *budget) (expected int, guessed bool) {
	implied := false
	for id := range b.owners.All() {
		has, known := hasScale(id.GroupKind)
		if known && !has {
			return 0, false
		}
		expected += s.Set(id).Desired
		guessed, implied = guessed || !known, implied || !known || s.Set(id).IsImplied()
	}
	// The real controller has seen the owners that we have not.
	if observed := b.Status.ObservedGeneration > 0 || b.Status.ExpectedPods > 0; implied && observed {
		if guessed {
			return int(b.Status.ExpectedPods), false
		}
		return max(expected, int(b.Status.ExpectedPods)), false
	}
	return expected, guessed
}

// Budgets returns every budget, with the status that its controller would write now.
func (s *Store) Budgets() []policyv1.PodDisruptionBudget {
	budgets := make([]policyv1.PodDisruptionBudget, 0, s.budgets.Len())
	for name, b := range s.budgets.All() {
		pdb, status := *b.PodDisruptionBudget, s.BudgetStatus(name)
		// Without any of its pods, the dumped status is all that is known.
		if b.pods > 0 {
			pdb.Status = policyv1.PodDisruptionBudgetStatus{
				ObservedGeneration: pdb.Generation, DisruptionsAllowed: int32(status.Allowed),
				CurrentHealthy: int32(status.Healthy), DesiredHealthy: int32(status.Desired), ExpectedPods: int32(status.Expected),
			}
		}
		budgets = append(budgets, pdb)
	}
	return budgets
}

// LintBudgets warns of the budgets that have pods, and would allow no eviction if all were ready.
// It names one pod for each group of budgets that overlap.
func (s *Store) LintBudgets() (warnings []reason.Reason) {
	for name := range s.budgets.All() {
		if r, never := s.neverEvictable(name); never {
			warnings = append(warnings, r)
		}
	}
	overlaps := map[[2]string]bool{}
	for _, p := range s.pods.All() {
		if len(s.budgetsOf(p)) < 2 || !p.Running {
			continue
		}
		_, reasons := s.Explain(p, s.CheckEviction(p))
		if group := [2]string{p.Namespace, reasons[0].Found}; !overlaps[group] {
			overlaps[group], warnings = true, append(warnings, reasons...)
		}
	}
	return warnings
}

func (s *Store) neverEvictable(name types.NamespacedName) (r reason.Reason, never bool) {
	b, status := s.budgets.Ref(name), s.BudgetStatus(name)
	wanted := 0
	for id := range b.owners.All() {
		wanted += s.Set(id).Desired - s.Set(id).Len()
	}
	full := b.pods + max(wanted, 0)
	if b.pods == 0 || status.Expected > 0 && full > status.Desired {
		return r, false
	}
	r = reason.Reason{Code: reason.NeverEvictable, Object: budgetKey(name).String(), Field: "spec", Found: strconv.Itoa(full)}
	switch spec := b.Spec; {
	case spec.MaxUnavailable != nil:
		r.Field, r.Want = "spec.maxUnavailable", "maxUnavailable "+spec.MaxUnavailable.String()
	case spec.MinAvailable != nil:
		r.Field, r.Want = "spec.minAvailable", "minAvailable "+spec.MinAvailable.String()
	default:
		r.Want = "neither minAvailable nor maxUnavailable"
		return r, true
	}
	if status.Expected == 0 {
		r.Source = "which needs pods whose owners have replicas"
	}
	return r, true
}

func budgetKey(name types.NamespacedName) api.Key {
	return api.Key{GroupKind: PodDisruptionBudget, Namespace: name.Namespace, Name: name.Name}
}
