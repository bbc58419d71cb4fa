package store

import (
	"fmt"
	"strconv"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Budgets holds the PodDisruptionBudgets, and does the disruption controller's work.
type Budgets struct {
	store *Store

	all   cow.Map[types.NamespacedName, budget]
	index cow.Map[string, *selector.ReverseIndex[string]] // by namespace; each is immutable
	// stale holds the namespaces whose budgets are being applied.
	stale []string
	// unpublished holds the budgets whose status has changed since the scheduler was told. Nil stands for all.
	unpublished map[types.NamespacedName]bool
}

func (bs *Budgets) fork() Budgets { return Budgets{all: bs.all.Fork(), index: bs.index.Fork()} }

// budget is a PodDisruptionBudget with the counts from which the disruption controller writes its status.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector selector.Selector
	// pods counts those that have ended too, and active does not.
	pods, active, ready int
	owners              cow.Map[workload.ID, int] // how many of the pods each has
}

// Fork returns a copy to change.
func (b *budget) Fork() budget {
	forked := *b
	forked.owners = b.owners.Fork()
	return forked
}

func (b *budget) count(p *Pod, sign int) {
	b.pods += sign
	if !p.Terminating && !podspec.Finished(p.Admitted) {
		b.active += sign
	}
	if p.Ready {
		b.ready += sign
	}
	if !p.Owner.IsZero() && p.Owner.GroupKind != kinds.Pod {
		cow.Count(&b.owners, p.Owner, sign > 0)
	}
}

func (bs *Budgets) count(p *Pod, sign int) {
	for _, name := range bs.of(p) {
		bs.all.Edit(name).count(p, sign)
		if bs.unpublished != nil {
			bs.unpublished[name] = true
		}
	}
}

// set adds a budget that counts no pods until recount has run.
func (bs *Budgets) set(o object.Object) error {
	pdb, err := manifest.As[policyv1.PodDisruptionBudget](o)
	if err != nil {
		return err
	}
	pods, err := selector.FromLabelSelector(pdb.Spec.Selector)
	if err != nil {
		return err
	}
	bs.all.Set(types.NamespacedName{Namespace: pdb.Namespace, Name: pdb.Name}, budget{PodDisruptionBudget: pdb, selector: pods})
	bs.stale = append(bs.stale, pdb.Namespace)
	return nil
}

// recount counts the pods again in the namespaces whose budgets have changed.
func (bs *Budgets) recount() {
	if len(bs.stale) == 0 {
		return
	}
	indexes := map[string]*selector.ReverseIndex[string]{}
	for _, namespace := range bs.stale {
		indexes[namespace] = selector.NewReverseIndex[string]()
		bs.index.Set(namespace, indexes[namespace])
	}
	bs.stale, bs.unpublished = nil, nil
	for i := range bs.all.Len() {
		if name := bs.all.KeyAt(i); indexes[name.Namespace] != nil {
			b := bs.all.EditAt(i)
			*b = budget{PodDisruptionBudget: b.PodDisruptionBudget, selector: b.selector}
			indexes[name.Namespace].Set(name.Name, name.Namespace, b.selector)
		}
	}
	for p := range bs.store.Pods.withEnded() {
		if indexes[p.Namespace] != nil {
			bs.count(p, 1)
		}
	}
}

// of returns the budgets that select a pod.
func (bs *Budgets) of(p *Pod) (names []types.NamespacedName) {
	for _, name := range bs.index.Get(p.Namespace).AppendMatches(nil, p.Namespace, p.Admitted.Labels) {
		names = append(names, types.NamespacedName{Namespace: p.Namespace, Name: name})
	}
	return names
}

// BudgetStatus is what the disruption controller writes.
type BudgetStatus struct {
	Expected, Healthy, Desired, Allowed int
	// Guessed says that Expected counts the pods of an owner that may have no scale.
	Guessed bool
	// Unscalable is an owner that has no scale, for which the controller fails and allows nothing.
	Unscalable workload.ID
}

// Status returns that of a budget that exists.
func (bs *Budgets) Status(name types.NamespacedName) (status BudgetStatus) {
	b := bs.all.Ref(name)
	switch least, most := b.Spec.MinAvailable, b.Spec.MaxUnavailable; {
	case most != nil:
		status = bs.expectedScale(b)
		status.Desired = max(status.Expected-workload.Scaled(*most, status.Expected, true), 0)
	case least != nil && least.Type == intstr.Int:
		status.Expected, status.Desired = b.pods, int(least.IntVal)
	case least != nil:
		status = bs.expectedScale(b)
		status.Desired = workload.Scaled(*least, status.Expected, true)
	}
	status.Healthy = b.ready
	if status.Expected > 0 {
		status.Allowed = max(status.Healthy-status.Desired, 0)
	}
	return status
}

// expectedScale sums the replicas of the owners of a budget's pods.
func (bs *Budgets) expectedScale(b *budget) (status BudgetStatus) {
	implied := false
	for id := range b.owners.All() {
		has, known := workload.HasScale(id.GroupKind)
		if known && !has {
			return BudgetStatus{Unscalable: id}
		}
		// An owner is not known at all if its pods have ended.
		w := bs.store.Workloads.Get(id)
		if w != nil {
			status.Expected += w.Desired
		}
		status.Guessed, implied = status.Guessed || !known, implied || !known || w == nil || w.IsImplied()
	}
	// The real controller has seen the owners that we have not.
	switch observed := b.Status.ObservedGeneration > 0 || b.Status.ExpectedPods > 0; {
	case !implied || !observed:
		return status
	case status.Guessed:
		return BudgetStatus{Expected: int(b.Status.ExpectedPods)}
	}
	return BudgetStatus{Expected: max(status.Expected, int(b.Status.ExpectedPods))}
}

// Owners returns the workloads of the pods that a budget selects, sorted.
func (bs *Budgets) Owners(key object.Key) []workload.ID {
	return sortedIDs(&bs.all.Ref(nameOf(key)).owners)
}

// All returns every budget, with the status that its controller would write now.
func (bs *Budgets) All() []policyv1.PodDisruptionBudget {
	budgets := make([]policyv1.PodDisruptionBudget, 0, bs.all.Len())
	for name := range bs.all.All() {
		budgets = append(budgets, bs.current(name))
	}
	return budgets
}

// Publish tells the scheduler the status that each budget has now, at the cost of those that have changed.
func (bs *Budgets) Publish() {
	if bs.unpublished == nil {
		bs.unpublished = map[types.NamespacedName]bool{}
		for name := range bs.all.All() {
			bs.unpublished[name] = true
		}
	}
	for name := range bs.unpublished {
		pdb := bs.current(name)
		_ = bs.store.Cluster.Set(&pdb) // It is typed, and has a name.
	}
	bs.unpublished = map[types.NamespacedName]bool{}
}

func (bs *Budgets) current(name types.NamespacedName) policyv1.PodDisruptionBudget {
	b := bs.all.Ref(name)
	pdb := *b.PodDisruptionBudget
	// Without any of its pods, the dumped status is all that is known.
	if b.pods > 0 {
		status := bs.Status(name)
		pdb.Status = policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: pdb.Generation, DisruptionsAllowed: int32(status.Allowed),
			CurrentHealthy: int32(status.Healthy), DesiredHealthy: int32(status.Desired), ExpectedPods: int32(status.Expected),
		}
	}
	return pdb
}

// Lint warns of the budgets that have pods, and would allow no eviction if all were ready. It names one
// pod for each group of budgets that overlap.
func (bs *Budgets) Lint() (warnings []reason.Reason) {
	for name := range bs.all.All() {
		if r, never := bs.neverEvictable(name); never {
			warnings = append(warnings, r)
		}
	}
	overlaps := map[string]bool{}
	for _, p := range bs.store.Pods.all.All() {
		if len(bs.of(p)) < 2 || !p.Running || p.Terminating {
			continue
		}
		e := bs.CheckEviction(p)
		if group := fmt.Sprint(e.Budgets); !overlaps[group] {
			_, reasons := bs.Explain(p, e)
			overlaps[group], warnings = true, append(warnings, reasons...)
		}
	}
	return warnings
}

func (bs *Budgets) neverEvictable(name types.NamespacedName) (r reason.Reason, never bool) {
	b, status := bs.all.Ref(name), bs.Status(name)
	missing := 0
	for id := range b.owners.All() {
		if w := bs.store.Workloads.Get(id); w != nil {
			missing += w.Desired - w.Len()
		}
	}
	full := b.active + max(missing, 0)
	if full == 0 || status.Expected > 0 && full > status.Desired {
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
	switch {
	case !status.Unscalable.IsZero():
		r.Source = "it selects a pod of " + status.Unscalable.String() + ", which has no scale subresource"
	case status.Expected == 0:
		r.Source = "which needs pods whose owners have replicas"
	}
	return r, true
}

func budgetKey(name types.NamespacedName) object.Key {
	return object.Key{GroupKind: kinds.PodDisruptionBudget, Namespace: name.Namespace, Name: name.Name}
}
