package plugins

import (
	"cmp"
	"maps"
	"math"
	"slices"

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

// budgetIndex finds the PodDisruptionBudgets of a pod.
type budgetIndex struct {
	byName cow.Map[types.NamespacedName, *postings.Entry[*budget]]
	byPods postings.Reverse[*budget]
}

type budget struct {
	// Budgets are charged in the order in which they were given, and then by name.
	position  int
	name      string
	allowed   int32
	disrupted map[string]metav1.Time
}

func (x *budgetIndex) fork() budgetIndex { return budgetIndex{x.byName.Fork(), x.byPods.Fork()} }

func (*budgetIndex) Kinds() []schema.GroupKind {
	return []schema.GroupKind{kinds.PodDisruptionBudget}
}

func (x *budgetIndex) Set(kind schema.GroupKind, given runtime.Object) error {
	return object.With(given, func(b *policyv1.PodDisruptionBudget) {
		x.Delete(kind, b.Namespace, b.Name)
		x.byName.Set(framework.Key(b.Namespace, b.Name), x.file(b, math.MaxInt))
	})
}

func (x *budgetIndex) file(b *policyv1.PodDisruptionBudget, position int) *postings.Entry[*budget] {
	// To the scheduler, unlike the eviction API, an empty selector matches no pod. Nor does an invalid
	// one, which compiles to the zero Selector.
	pods, _ := selector.FromLabelSelector(b.Spec.Selector)
	if len(constraint.Of(pods).Clauses()) == 0 {
		pods = selector.Selector{}
	}
	kept := &budget{position, b.Name, b.Status.DisruptionsAllowed, maps.Clone(b.Status.DisruptedPods)}
	return x.byPods.Add(kept, object.Namespace(b.Namespace), constraint.Of(pods))
}

func (x *budgetIndex) Delete(_ schema.GroupKind, namespace, name string) {
	if entry := x.byName.Get(framework.Key(namespace, name)); entry != nil {
		x.byPods.Remove(entry)
		x.byName.Delete(framework.Key(namespace, name))
	}
}

// budgetLedger charges the pods of one node to their budgets.
type budgetLedger struct {
	budgetIndex
	empty bool
	// untilOver stops charging a pod at the first budget that it overdraws, as from 1.37.
	untilOver bool

	used    map[*budget]int32
	byGroup map[framework.GroupID][]*budget
	labels  map[string]string
	others  []*framework.PodInfo
}

// ledger has the budgets that were set, and the given ones in place of those of the same name.
func (x *budgetIndex) ledger(c *framework.Cycle, given []policyv1.PodDisruptionBudget) *budgetLedger {
	l := &budgetLedger{
		budgetIndex: x.fork(), empty: len(given)+x.byName.Len() == 0, untilOver: c.Release.AtLeast(37),
		used: map[*budget]int32{}, byGroup: map[framework.GroupID][]*budget{}, labels: map[string]string{},
	}
	for i := range given {
		l.Delete(schema.GroupKind{}, given[i].Namespace, given[i].Name)
		l.file(&given[i], i)
	}
	return l
}

// protectFirst lets the pods use up their budgets in order. It moves those that go over one to the
// front, and returns their number.
func (l *budgetLedger) protectFirst(pods []*framework.PodInfo) (protected int) {
	if l.empty {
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
	budgets, known := l.byGroup[p.Group]
	if known || p.Labels.Empty() {
		return budgets
	}
	clear(l.labels)
	p.Labels.CopyTo(l.labels)
	budgets = l.byPods.AppendMatches(nil, p.Namespace(), l.labels)
	slices.SortFunc(budgets, func(a, b *budget) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.name, b.name))
	})
	l.byGroup[p.Group] = budgets
	return budgets
}

func (l *budgetLedger) charge(p *framework.PodInfo) (over bool) {
	for _, b := range l.budgetsOf(p) {
		if _, counted := b.disrupted[p.Name.Name]; counted {
			continue
		}
		l.used[b]++
		over = over || l.used[b] > b.allowed
		if over && l.untilOver {
			break
		}
	}
	return over
}
