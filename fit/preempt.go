package fit

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/selector"
)

// Preemption is a node on which a pod fits once some pods of lower priority are gone.
type Preemption struct {
	Node string `json:"node"`
	// Victims are the pods to remove, sorted.
	Victims []types.NamespacedName `json:"victims"`
	// BudgetViolations is the number of victims that go over a PodDisruptionBudget. The scheduler
	// avoids such victims, but a budget never stops it.
	BudgetViolations int `json:"budgetViolations,omitempty"`
}

// Preempt returns the node that the scheduler would nominate for the pod, and its victims. It
// reports false if the pod fits as things are, if its preemptionPolicy is Never, if it still waits
// for victims on its nominated node, or if no victims would help.
//
// Budgets are read as stored, by status.disruptionsAllowed. Preempt compares all nodes and breaks
// ties by name; in a large cluster the scheduler compares a random sample of at least 100.
func (c *Cluster) Preempt(pod *corev1.Pod, budgets ...policyv1.PodDisruptionBudget) (p Preemption, ok bool) {
	c.read(pod, func(q *query) {
		if best := q.preempt(compileBudgets(budgets)); best != nil {
			p, ok = Preemption{Node: best.node, Victims: sortedNames(best.victims), BudgetViolations: best.violations}, true
		}
	})
	return p, ok
}

// eviction is the victims on one node, most important first.
type eviction struct {
	node       string
	victims    []*podRecord
	violations int
}

func (q *query) preempt(budgets budgetIndex) (best *eviction) {
	if policy := q.pod.Spec.PreemptionPolicy; policy != nil && *policy == corev1.PreemptNever {
		return nil
	}
	if q.check().count > 0 {
		return nil
	}
	suitable := q.fullSieve()
	if !q.keepSuitable(suitable) {
		return nil
	}
	if n := q.nodes.present(q.pod.Status.NominatedNodeName); n != nil && suitable.feasible.Has(n.slot) && q.awaitsVictims(n) {
		return nil
	}
	for slot := range suitable.feasible.All() {
		if e := q.evict(q.nodes.bySlot[slot], budgets); e != nil && (best == nil || e.compare(best) < 0) {
			best = e
		}
	}
	return best
}

func (q *query) awaitsVictims(n *nodeRecord) bool {
	return q.try(n).resolvable() &&
		slices.ContainsFunc(n.pods, func(p *podRecord) bool { return p.preempted && p.priority < priorityOf(q.pod) })
}

// resolvable reports whether the first filter that fails is one that preemption tries to help with.
func (t *trial) resolvable() bool {
	return !slices.ContainsFunc(t.firstFaults(), func(f fault) bool {
		if f.cause == insufficient {
			_, want := t.q.demand.At(f.index)
			return want > t.accounts[f.index].allocatable
		}
		return f.cause == spreadKeyMissing || f.cause == affinityUnmet
	})
}

// evict removes all pods of lower priority, then puts back as many as it can, one by one.
func (q *query) evict(n *nodeRecord, budgets budgetIndex) *eviction {
	lower := slices.DeleteFunc(slices.Clone(n.pods), func(p *podRecord) bool { return p.priority >= priorityOf(q.pod) })
	t := q.try(n)
	if len(lower) == 0 || !t.resolvable() {
		return nil
	}
	for _, p := range lower {
		t.change(p, -1)
	}
	if len(t.verdict()) > 0 {
		return nil
	}
	slices.SortFunc(lower, byImportance)
	protected, others := budgets.split(q, lower)
	e := &eviction{node: n.name}
	for i, p := range slices.Concat(protected, others) {
		if t.change(p, 1); len(t.verdict()) == 0 {
			continue
		}
		t.change(p, -1)
		e.victims = append(e.victims, p)
		if i < len(protected) {
			e.violations++
		}
	}
	slices.SortFunc(e.victims, byImportance)
	return e
}

func byImportance(a, b *podRecord) int {
	if order := cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.started, b.started)); order != 0 {
		return order
	}
	return byName(a, b)
}

// compare orders evictions from the least harmful.
func (e *eviction) compare(other *eviction) int {
	return cmp.Or(
		cmp.Compare(e.violations, other.violations),
		cmp.Compare(e.victims[0].priority, other.victims[0].priority),
		cmp.Compare(e.prioritySum(), other.prioritySum()),
		cmp.Compare(len(e.victims), len(other.victims)),
		cmp.Compare(other.victims[0].started, e.victims[0].started),
		cmp.Compare(e.node, other.node),
	)
}

// prioritySum shifts priorities so that none is negative, lest more victims count for less.
func (e *eviction) prioritySum() (total int64) {
	for _, p := range e.victims {
		total += int64(p.priority) - math.MinInt32
	}
	return total
}

// budgetIndex holds disruption budgets by namespace.
type budgetIndex map[string][]*budget

type budget struct {
	pods   constraint.Conjunction
	status *policyv1.PodDisruptionBudgetStatus
}

func compileBudgets(all []policyv1.PodDisruptionBudget) budgetIndex {
	index := budgetIndex{}
	for i := range all {
		// To the scheduler, unlike the eviction API, an empty selector matches no pod. Nor does an
		// invalid one, which compiles to the zero Selector.
		s, _ := selector.FromLabelSelector(all[i].Spec.Selector)
		if pods := constraint.Of(s); len(pods.Clauses()) > 0 {
			namespace := podKey(all[i].Namespace, "").Namespace
			index[namespace] = append(index[namespace], &budget{pods: pods, status: &all[i].Status})
		}
	}
	return index
}

// split lets the pods use up their budgets in order, and sets apart those that go over one.
func (x budgetIndex) split(q *query, pods []*podRecord) (protected, others []*podRecord) {
	used := map[*budget]int32{}
	for _, p := range pods {
		over, labels := false, q.cluster.pods.row(p)
		for _, b := range x[p.key().Namespace] {
			if _, counted := b.status.DisruptedPods[p.name.Name]; !counted && !labels.Empty() && labels.Matches(b.pods) {
				used[b]++
				over = over || used[b] > b.status.DisruptionsAllowed
			}
		}
		if over {
			protected = append(protected, p)
		} else {
			others = append(others, p)
		}
	}
	return protected, others
}
