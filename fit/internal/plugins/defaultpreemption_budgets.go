package plugins

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/selector"
)

// budgetIndex finds the PodDisruptionBudgets of a pod. A status changes far more often than a selector, so
// the two are kept apart.
type budgetIndex struct {
	byName   cow.Map[types.NamespacedName, *budget]
	byPods   postings.Reverse[*budget]
	statuses cow.Map[*budget, budgetStatus]
	// matched holds what byPods has said of stored pods, while no ledger uses that. Forks share it until a
	// selector changes. It is nil before the first budget.
	matched *atomic.Pointer[budgetsByLabels]
}

// budgetsByLabels has the budgets of pods, by the address of their labels, which replicas share.
type budgetsByLabels map[**postings.Label][]*budget

type budget struct {
	// Budgets are charged in the order in which they were given, and then by name.
	position int
	name     string
	pods     selector.Selector
	entry    *postings.Entry[*budget]
}

type budgetStatus struct {
	allowed   int32
	disrupted map[string]metav1.Time
}

// counts reports whether the status already counts a pod as gone.
func (s *budgetStatus) counts(p *framework.PodInfo) bool {
	_, counted := s.disrupted[p.Name.Name]
	return counted
}

func (x *budgetIndex) fork() budgetIndex {
	return budgetIndex{x.byName.Fork(), x.byPods.Fork(), x.statuses.Fork(), x.matched}
}

func (*budgetIndex) Kinds() []schema.GroupKind {
	return []schema.GroupKind{kinds.PodDisruptionBudget}
}

func (x *budgetIndex) Set(kind schema.GroupKind, given runtime.Object) error {
	return object.With(given, func(pdb *policyv1.PodDisruptionBudget) {
		key, pods := object.Name(pdb.Namespace, pdb.Name), podsOf(pdb)
		if old := x.byName.Get(key); old != nil && old.pods.Equal(pods) {
			x.setStatus(old, pdb)
			return
		}
		x.Delete(kind, pdb.Namespace, pdb.Name)
		x.byName.Set(key, x.add(pdb, pods, math.MaxInt))
	})
}

// podsOf returns a budget's selector. To the scheduler, unlike the eviction API, an empty one matches no pod.
// Nor does an invalid one, which compiles to the zero Selector.
func podsOf(pdb *policyv1.PodDisruptionBudget) selector.Selector {
	pods, _ := selector.FromLabelSelector(pdb.Spec.Selector)
	if len(constraint.Of(pods).Clauses()) == 0 {
		return selector.Selector{}
	}
	return pods
}

func (x *budgetIndex) add(pdb *policyv1.PodDisruptionBudget, pods selector.Selector, position int) *budget {
	b := &budget{position: position, name: pdb.Name, pods: pods}
	b.entry = x.byPods.Add(b, object.Namespace(pdb.Namespace), constraint.Of(pods))
	x.setStatus(b, pdb)
	x.matched = new(atomic.Pointer[budgetsByLabels])
	return b
}

func (x *budgetIndex) setStatus(b *budget, pdb *policyv1.PodDisruptionBudget) {
	x.statuses.Set(b, budgetStatus{pdb.Status.DisruptionsAllowed, maps.Clone(pdb.Status.DisruptedPods)})
}

func (x *budgetIndex) Delete(_ schema.GroupKind, namespace, name string) {
	if b := x.byName.Get(object.Name(namespace, name)); b != nil {
		x.byName.Delete(object.Name(namespace, name))
		x.byPods.Remove(b.entry)
		x.statuses.Delete(b)
		x.matched = new(atomic.Pointer[budgetsByLabels])
	}
}

// budgetLedger charges the pods of one node to their budgets. A nil one has no budgets.
type budgetLedger struct {
	budgetIndex
	// untilOver stops charging a pod at the first budget that it overdraws, as from 1.37.
	untilOver bool

	used     map[*budget]int32
	byLabels budgetsByLabels
	labels   map[string]string
	others   []*framework.PodInfo
}

// ledger has the budgets that were set, and the given ones in place of those of the same name.
func (x *budgetIndex) ledger(c *framework.Cycle, given []policyv1.PodDisruptionBudget) *budgetLedger {
	if len(given)+x.byName.Len() == 0 {
		return nil
	}
	l := &budgetLedger{
		budgetIndex: x.fork(), untilOver: c.Release.AtLeast(37),
		used: map[*budget]int32{}, byLabels: budgetsByLabels{}, labels: map[string]string{},
	}
	for i := range given {
		l.Delete(schema.GroupKind{}, given[i].Namespace, given[i].Name)
		l.add(&given[i], podsOf(&given[i]), i)
	}
	// Nothing takes out the labels of pods that have gone, so all are dropped once those are the most.
	if known := l.matched.Swap(nil); known != nil && len(*known) <= 2*c.GroupCount() {
		l.byLabels = *known
	}
	return l
}

// close leaves what the ledger has looked up to the next one.
func (l *budgetLedger) close() {
	if l != nil {
		known := l.byLabels
		l.matched.Store(&known)
	}
}

// protectsAll reports whether each pod below a priority has a budget that is used up.
func (l *budgetLedger) protectsAll(pods []*framework.PodInfo, below int32) bool {
	return l != nil && !slices.ContainsFunc(pods, func(p *framework.PodInfo) bool {
		return p.Priority < below && !slices.ContainsFunc(l.budgetsOf(p), func(b *budget) bool {
			status := l.statuses.Ref(b)
			return status.allowed <= 0 && !status.counts(p)
		})
	})
}

// protectFirst lets the pods use up their budgets in order. It moves those that go over one to the
// front, and returns their number.
func (l *budgetLedger) protectFirst(pods []*framework.PodInfo) (protected int) {
	if l == nil {
		return 0
	}
	clear(l.used)
	l.others = l.others[:0]
	for _, p := range pods {
		if l.charge(p) {
			pods[protected] = p
			protected++
		} else {
			l.others = append(l.others, p)
		}
	}
	copy(pods[protected:], l.others)
	return protected
}

// budgetsOf returns a pod's budgets in the order in which they are charged.
func (l *budgetLedger) budgetsOf(p *framework.PodInfo) []*budget {
	budgets, known := l.byLabels[&p.Labels[0]]
	if known || p.Labels.Empty() {
		return budgets
	}
	clear(l.labels)
	p.Labels.CopyTo(l.labels)
	budgets = l.byPods.AppendMatches(nil, p.Namespace(), l.labels)
	slices.SortFunc(budgets, func(a, b *budget) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.name, b.name))
	})
	l.byLabels[&p.Labels[0]] = budgets
	return budgets
}

func (l *budgetLedger) charge(p *framework.PodInfo) (over bool) {
	for _, b := range l.budgetsOf(p) {
		status := l.statuses.Ref(b)
		if status.counts(p) {
			continue
		}
		l.used[b]++
		over = over || l.used[b] > status.allowed
		if over && l.untilOver {
			break
		}
	}
	return over
}
