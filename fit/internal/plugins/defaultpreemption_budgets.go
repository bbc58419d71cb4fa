package plugins

import (
	"maps"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/cow"
	"github.com/kubematch/kubematch/internal/framework"
	"github.com/kubematch/kubematch/internal/object"
	"github.com/kubematch/kubematch/selector"
)

// budgetIndex holds the PodDisruptionBudgets that were set.
type budgetIndex struct {
	budgets cow.Map[types.NamespacedName, *budget]
}

type budget struct {
	name      types.NamespacedName
	pods      constraint.Conjunction
	allowed   int32
	disrupted map[string]metav1.Time
}

func newBudget(b *policyv1.PodDisruptionBudget) *budget {
	// An invalid selector compiles to one that matches no pod.
	pods, _ := selector.FromLabelSelector(b.Spec.Selector)
	return &budget{framework.Key(b.Namespace, b.Name), constraint.Of(pods), b.Status.DisruptionsAllowed, maps.Clone(b.Status.DisruptedPods)}
}

func (x *budgetIndex) fork() budgetIndex { return budgetIndex{x.budgets.Fork()} }

func (*budgetIndex) Kinds() []schema.GroupKind {
	return []schema.GroupKind{{Group: policyv1.GroupName, Kind: "PodDisruptionBudget"}}
}

func (x *budgetIndex) Set(_ schema.GroupKind, given runtime.Object) error {
	return object.With(given, func(b *policyv1.PodDisruptionBudget) { x.budgets.Set(framework.Key(b.Namespace, b.Name), newBudget(b)) })
}

func (x *budgetIndex) Delete(_ schema.GroupKind, namespace, name string) {
	x.budgets.Delete(framework.Key(namespace, name))
}

// budgetLedger charges the pods of one node to their budgets.
type budgetLedger struct {
	budgets []*budget
	// covering has the positions of each pod's budgets, as a chain through links from the first.
	covering map[*framework.PodInfo]int32
	links    []budgetLink
	// untilOver stops charging a pod at the first budget that it overdraws, as from 1.37.
	untilOver bool

	used    []int32
	charged []int32
	others  []*framework.PodInfo
}

type budgetLink struct{ budget, next int32 }

// with returns a ledger of the given budgets in their order, then of the others by name.
func (x *budgetIndex) with(c *framework.Cycle, given []policyv1.PodDisruptionBudget) *budgetLedger {
	l := &budgetLedger{untilOver: c.Release.AtLeast(37), links: make([]budgetLink, 1), covering: map[*framework.PodInfo]int32{}}
	replaced := map[types.NamespacedName]bool{}
	for i := range given {
		l.budgets = append(l.budgets, newBudget(&given[i]))
		replaced[l.budgets[i].name] = true
	}
	for name, b := range x.budgets.All() {
		if !replaced[name] {
			l.budgets = append(l.budgets, b)
		}
	}
	slices.SortFunc(l.budgets[len(given):], func(a, b *budget) int { return strings.Compare(a.name.Name, b.name.Name) })
	l.used = make([]int32, len(l.budgets))
	for i, b := range slices.Backward(l.budgets) {
		// To the scheduler, unlike the eviction API, an empty selector matches no pod.
		if len(b.pods.Clauses()) == 0 {
			continue
		}
		for p := range c.Matching(b.name.Namespace, b.pods) {
			if _, counted := b.disrupted[p.Name.Name]; !counted && p.Priority < c.Priority && !p.Labels.Empty() {
				l.links = append(l.links, budgetLink{int32(i), l.covering[p]})
				l.covering[p] = int32(len(l.links) - 1)
			}
		}
	}
	return l
}

// protectFirst lets the pods use up their budgets in order. It moves those that go over one to the
// front, and returns their number.
func (l *budgetLedger) protectFirst(pods []*framework.PodInfo) (protected int) {
	if len(l.covering) == 0 {
		return 0
	}
	l.charged, l.others = l.charged[:0], l.others[:0]
	for _, p := range pods {
		over := false
		for at := l.covering[p]; at != 0 && (!over || !l.untilOver); at = l.links[at].next {
			b := l.links[at].budget
			l.used[b]++
			l.charged, over = append(l.charged, b), over || l.used[b] > l.budgets[b].allowed
		}
		if over {
			pods[protected] = p
			protected++
		} else {
			l.others = append(l.others, p)
		}
	}
	copy(pods[protected:], l.others)
	for _, b := range l.charged {
		l.used[b] = 0
	}
	return protected
}
