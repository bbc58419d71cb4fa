package plugins

import (
	"maps"
	"math"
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

// forget stops sharing matched with the forks that have other selectors.
func (x *budgetIndex) forget() { x.matched = new(atomic.Pointer[budgetsByLabels]) }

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
	x.forget()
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
		x.forget()
	}
}
