package nodepool

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/reason"
)

// maxMerged is the most nodes that one replaces.
const maxMerged = 64

// open reports whether a candidate is still one, and notes it if its pool's budget is spent.
func (c *consolidator) open(n *standingNode, cause string) bool {
	if len(n.stays) == 0 {
		n.keep(n.fleet.overBudget(cause, 1))
	}
	return len(n.stays) == 0 && c.ctx.Err() == nil
}

// deleteEmptyNodes returns the candidates that are not empty.
func (c *consolidator) deleteEmptyNodes(candidates []*standingNode) (rest []*standingNode) {
	for _, n := range candidates {
		if !n.empty() {
			rest = append(rest, n)
		} else if c.open(n, causeEmpty) {
			c.commit(c.stage.begin([]*standingNode{n}), nil)
		}
	}
	return rest
}

// deleteNodes removes those whose pods fit elsewhere, and returns those that need a replacement.
func (c *consolidator) deleteNodes(candidates []*standingNode) (rest []*standingNode) {
	for _, n := range candidates {
		if !c.open(n, causeUnderutilized) {
			continue
		}
		// No replacement saves more than a deletion.
		if n.keep(n.fleet.notWorth(n.price, n.upset)); len(n.stays) > 0 {
			continue
		}
		if d := c.stage.begin([]*standingNode{n}); d.movePods(false) {
			c.commit(d, nil)
		} else {
			d.undo()
			rest = append(rest, n)
		}
	}
	return rest
}

// replaceNodes takes each candidate alone, then with 1, 3, 7 and so on of those after it, for as
// long as merging saves more than replacing them one by one would.
func (c *consolidator) replaceNodes(candidates []*standingNode) {
	for i, n := range candidates {
		if n.removed || !c.open(n, causeUnderutilized) {
			continue
		}
		best := c.propose([]*standingNode{n})
		for size := 2; size <= maxMerged; size *= 2 {
			group := mergeable(candidates[i:], size)
			if len(group) <= size/2 {
				break
			}
			merged := c.propose(group)
			if merged.refusal == nil && merged.saving > best.saving+c.savingApart(group[len(best.nodes):]) {
				best = merged
			} else if size > 2 { // sizes come in steps, so three or four may merge where two do not
				break
			}
		}
		if best.refusal != nil {
			n.keep(best.refusal)
			continue
		}
		// The cluster is as it was for the proposal, so the same moves succeed.
		if d, ok := c.rehearse(best); ok {
			c.commit(d, best.launch)
		}
	}
}

// mergeable returns the first candidate and those after it, up to a number, that the budgets allow.
func mergeable(candidates []*standingNode, size int) (group []*standingNode) {
	taken := map[*fleet]int{}
	for _, n := range candidates[:min(len(candidates), 2*maxMerged)] {
		if len(group) < size && !n.removed && len(n.stays) == 0 && n.fleet.overBudget(causeUnderutilized, taken[n.fleet]+1) == nil {
			group = append(group, n)
			taken[n.fleet]++
		}
	}
	return group
}

func (c *consolidator) savingApart(nodes []*standingNode) (saving float64) {
	for _, n := range nodes {
		saving += c.propose([]*standingNode{n}).saving
	}
	return saving
}

func priceOfNodes(nodes []*standingNode) (price float64) {
	for _, n := range nodes {
		price += n.price
	}
	return price
}

// notWorth asks each Balanced pool, which is credited with its share of the saving.
func notWorth(nodes []*standingNode, saving float64) *reason.Reason {
	total := priceOfNodes(nodes)
	for _, first := range nodes {
		var price, upset float64
		for _, n := range nodes {
			if n.fleet == first.fleet {
				price, upset = price+n.price, upset+n.upset
			}
		}
		share := saving
		if price < total {
			share *= price / total
		}
		if why := first.fleet.notWorth(share, upset); why != nil {
			return why
		}
	}
	return nil
}

// commit makes a drain an action of the plan.
func (c *consolidator) commit(d *drain, l *nodeLaunch) {
	d.settle()
	action := Action{Empty: d.nodes[0].empty(), Savings: priceOfNodes(d.nodes)}
	for _, n := range d.nodes {
		n.removed = true
		n.fleet.disrupted++
		n.fleet.headroom = n.fleet.headroomWithout([]*standingNode{n})
		action.Nodes, action.PriceUnknown = append(action.Nodes, n.Name), action.PriceUnknown || n.unpriced != nil
		if l != nil && len(c.planner.daemons) == 0 && slices.ContainsFunc(n.pods, ofDaemonSet) {
			action.NotChecked = append(action.NotChecked, reason.Reason{
				Code: reason.NotChecked, Object: reason.KindNode + "/" + n.Name, Subject: "room for the node's DaemonSets, as the planner was given none",
			})
		}
	}
	slices.Sort(action.Nodes)
	if action.Empty {
		for _, pod := range d.nodes[0].movers {
			action.Evicted = append(action.Evicted, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
		}
	}
	for _, m := range d.moves {
		action.Moves = append(action.Moves, Move{types.NamespacedName{Namespace: m.pod.Namespace, Name: m.pod.Name}, m.pod.Spec.NodeName, m.to})
		action.NotChecked = append(action.NotChecked, uncheckedInMove(m.pod)...)
	}
	if l != nil {
		action.Replacement, action.Savings = &l.Replacement, action.Savings-l.Offering.Price
		for i := range l.fleet.headroom {
			l.fleet.headroom[i].left -= l.fleet.headroom[i].cost(l.machine)
		}
		c.launched++
	}
	c.result.Actions, c.result.Savings = append(c.result.Actions, action), c.result.Savings+action.Savings
}

func uncheckedInMove(pod *corev1.Pod) []reason.Reason {
	o := uncheckedFields(&pod.Spec)
	o.addIf(metav1.GetControllerOfNoCopy(pod) == nil, "metadata.ownerReferences", "whether anything makes the pod again, as it has no controller")
	o.addIf(hasPreferences(&pod.Spec), "spec", "preferred affinity and spread, for which Karpenter may keep the node")
	for i := range o {
		o[i].Object = reason.KindPod + "/" + podText(pod)
	}
	return o
}

func hasPreferences(spec *corev1.PodSpec) bool {
	a := spec.Affinity
	return slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.ScheduleAnyway }) ||
		a != nil && (a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
			a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
			a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0)
}
