package plugins

import (
	"cmp"
	"slices"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// budgetLedger charges the pods of one node to their budgets. A nil one has no budgets.
type budgetLedger struct {
	budgetIndex
	// untilOver stops charging a pod at the first budget that it overdraws, as from 1.37.
	untilOver bool

	// A search meets few pods, so most of the given budgets are never compiled. The position of each waits
	// in byNamespace for a pod of its namespace, and then in byLabel for one with a label that it requires.
	given       []policyv1.PodDisruptionBudget
	byNamespace map[string][]int
	byLabel     map[labelIn][]int
	replaced    map[*budget]bool

	used   map[*budget]int32
	known  budgetsByLabels
	labels map[string]string
	others []*framework.PodInfo
}

type labelIn struct{ namespace, key, value string }

// ledger has the budgets that were set, and the given ones in place of those of the same name.
func (x *budgetIndex) ledger(c *framework.Cycle, given []policyv1.PodDisruptionBudget) *budgetLedger {
	if len(given)+x.byName.Len() == 0 {
		return nil
	}
	l := &budgetLedger{
		budgetIndex: x.fork(), untilOver: c.Release.AtLeast(37),
		used: map[*budget]int32{}, known: budgetsByLabels{}, labels: map[string]string{},
	}
	if len(given) > 0 {
		l.forget()
		l.given, l.byNamespace, l.byLabel, l.replaced = given, map[string][]int{}, map[labelIn][]int{}, map[*budget]bool{}
	}
	for i := range given {
		namespace := object.Namespace(given[i].Namespace)
		l.byNamespace[namespace] = append(l.byNamespace[namespace], i)
	}
	// Nothing takes out the labels of pods that have gone, so all are dropped once those are the most.
	if known := l.matched.Swap(nil); known != nil && len(*known) <= 2*c.GroupCount() {
		l.known = *known
	}
	return l
}

// fileFor adds the given budgets that could select a pod.
func (l *budgetLedger) fileFor(namespace string, labels map[string]string) {
	file := func(i int) { l.add(&l.given[i], podsOf(&l.given[i]), i) }
	for _, i := range l.byNamespace[namespace] {
		l.replaced[l.byName.Get(object.Name(namespace, l.given[i].Name))] = true
		required, pods := labelIn{namespace: namespace}, l.given[i].Spec.Selector
		if pods == nil || len(pods.MatchLabels) == 0 {
			file(i)
			continue
		}
		for required.key, required.value = range pods.MatchLabels {
			break // Any of them gives the same answers.
		}
		l.byLabel[required] = append(l.byLabel[required], i)
	}
	delete(l.byNamespace, namespace)
	for key, value := range labels {
		for _, i := range l.byLabel[labelIn{namespace, key, value}] {
			file(i)
		}
		delete(l.byLabel, labelIn{namespace, key, value})
	}
}

// close leaves what the ledger has looked up to the next one.
func (l *budgetLedger) close() {
	if l != nil {
		known := l.known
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
	budgets, known := l.known[&p.Labels[0]]
	if known || p.Labels.Empty() {
		return budgets
	}
	clear(l.labels)
	p.Labels.CopyTo(l.labels)
	if len(l.given) > 0 {
		l.fileFor(p.Namespace(), l.labels)
	}
	budgets = slices.DeleteFunc(l.byPods.AppendMatches(nil, p.Namespace(), l.labels), func(b *budget) bool { return l.replaced[b] })
	slices.SortFunc(budgets, func(a, b *budget) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.name, b.name))
	})
	l.known[&p.Labels[0]] = budgets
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
