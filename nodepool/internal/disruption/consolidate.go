package disruption

import (
	"context"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
)

// Snapshot is a cluster at one moment, with its objects as stored.
type Snapshot struct {
	Nodes                []*corev1.Node
	Pods                 []*corev1.Pod
	Namespaces           []*corev1.Namespace
	PodDisruptionBudgets []policyv1.PodDisruptionBudget
	LastPodEvent         map[string]time.Time
}

// Options holds the pools' settings by name, what the NodeClaims tell, and Karpenter's own settings.
type Options struct {
	Settings   map[string]Settings
	Claims     state.Histories
	SpotToSpot bool
}

// Action removes some nodes, and launches at most one. nodepool.Action describes its fields.
type Action struct {
	Nodes        []string
	Empty        bool
	Replacement  *Replacement
	Moves        []Move
	Savings      float64
	PriceUnknown bool
	NotChecked   []reason.Reason
}

// Move is a pod, and a node that takes it.
type Move struct {
	Pod      types.NamespacedName
	From, To string
}

// Replacement is a node to launch.
type Replacement struct {
	Pool, InstanceType string
	Offering           instancetype.Offering
	Node               *corev1.Node
}

// consolidator is the state of one call of Consolidate.
type consolidator struct {
	ctx         context.Context
	provisioner *provision.Provisioner
	now         time.Time
	options     Options

	pools        map[string]*poolState
	nodes        []*stateNode // by name
	candidates   []*stateNode // the cheapest to disrupt first, and of those the dearest
	simulation   *simulation
	actions      []Action
	launched     int
	reservations provision.Reservations // what the plan leaves of them
}

// Consolidate returns one round of savings, and why the other nodes stay.
func Consolidate(ctx context.Context, p *provision.Provisioner, snapshot Snapshot, now time.Time, options Options) (actions []Action, kept []fit.NodeReasons, err error) {
	c := &consolidator{ctx: ctx, provisioner: p, now: now, options: options, reservations: p.Reservations}
	if err := c.readSnapshot(&snapshot); err != nil {
		return nil, nil, err
	}
	c.replaceNodes(c.deleteNodes(c.deleteEmptyNodes(c.candidates)))
	for _, n := range untilDone(ctx, c.nodes) {
		if !n.removed {
			kept = append(kept, fit.NodeReasons{Node: n.Name, Reasons: n.stays})
		}
	}
	// A simulation that is cut short only fails, so one look at the end is enough.
	return c.actions, kept, ctx.Err()
}

// untilDone yields the items of a list for as long as the context lasts.
func untilDone[T any](ctx context.Context, list []T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for i, item := range list {
			if ctx.Err() != nil || !yield(i, item) {
				return
			}
		}
	}
}

// maxMerged is the most nodes that one replaces.
const maxMerged = 64

// open reports whether a candidate is still one, and notes it if its pool's budget is spent.
func (c *consolidator) open(n *stateNode, cause string) bool {
	if len(n.stays) == 0 {
		n.keep(n.poolState.overBudget(cause, 1))
	}
	return len(n.stays) == 0 && c.ctx.Err() == nil
}

// deleteEmptyNodes returns the candidates that are not empty.
func (c *consolidator) deleteEmptyNodes(candidates []*stateNode) (rest []*stateNode) {
	for _, n := range candidates {
		if !n.empty() {
			rest = append(rest, n)
		} else if c.open(n, causeEmpty) {
			c.commit(c.simulation.begin([]*stateNode{n}), nil)
		}
	}
	return rest
}

// deleteNodes removes those whose pods fit elsewhere, and returns those that need a replacement.
func (c *consolidator) deleteNodes(candidates []*stateNode) (rest []*stateNode) {
	for _, n := range candidates {
		if !c.open(n, causeUnderutilized) {
			continue
		}
		// No replacement saves more than a deletion.
		n.keep(n.poolState.notWorth(n.price, n.disruptionCost))
		if len(n.stays) > 0 {
			continue
		}
		d := c.simulation.begin([]*stateNode{n})
		if d.movePods(c.largestPodsFirst(d.drained), true) {
			c.commit(d, nil)
		} else {
			d.undo()
			for _, pod := range d.stuck {
				pod.leftOver = true
			}
			rest = append(rest, n)
		}
	}
	return rest
}

// replaceNodes replaces the candidates, alone or several with one, where that saves money.
func (c *consolidator) replaceNodes(candidates []*stateNode) {
	for i, n := range candidates {
		if n.removed || !c.open(n, causeUnderutilized) {
			continue
		}
		best := c.bestCommand(candidates[i:])
		if d := c.carryOut(&best); d != nil {
			c.commit(d, best.launch)
		} else {
			n.keep(best.refusal)
		}
	}
}

// bestCommand takes the first candidate alone, then with 1, 3, 7 and so on of those after it, for as
// long as merging saves more than replacing them one by one would. Only what looks promising is drained.
func (c *consolidator) bestCommand(candidates []*stateNode) command {
	best := c.estimateCommand(candidates[:1])
	if best.refusal == nil {
		best = c.computeCommand(best.nodes)
	}
	for size, last := 2, best; size <= maxMerged && !last.hopeless(); size *= 2 {
		group := mergeable(candidates, size)
		if len(group) <= size/2 {
			break
		}
		var better bool
		last, better = c.tryMerge(group, &best)
		if better {
			best = last
		} else if size > 2 { // sizes come in steps, so three or four may merge where two do not
			break
		}
	}
	return best
}

// tryMerge reports whether one node for the group works, and saves more than the best command for
// its first nodes does with one for each of the others.
func (c *consolidator) tryMerge(group []*stateNode, best *command) (merged command, better bool) {
	merged = c.estimateCommand(group)
	if merged.refusal != nil {
		return merged, false
	}
	bar := best.saving
	for i := len(best.nodes); i < len(group); i++ {
		bar += c.estimateCommand(group[i : i+1]).saving
	}
	if merged.saving > bar {
		merged = c.computeCommand(group)
	}
	if merged.saving <= bar {
		return merged, false
	}
	if d := c.carryOut(&merged); d != nil {
		d.undo()
	}
	return merged, merged.saving > bar
}

// hopeless reports whether one node cannot take the command's pods, and so cannot take more. Only
// under a limit may it help that more nodes go.
func (cmd *command) hopeless() bool {
	return cmd.refusal != nil && cmd.refusal.Code == reason.PodCannotMove && len(cmd.nodes[0].poolState.Limits) == 0
}

// mergeable returns the first candidate and those after it, up to a number, that the budgets allow.
func mergeable(candidates []*stateNode, size int) (group []*stateNode) {
	taken := map[*poolState]int{}
	for _, n := range candidates[:min(len(candidates), 2*maxMerged)] {
		if len(group) < size && !n.removed && len(n.stays) == 0 && n.poolState.overBudget(causeUnderutilized, taken[n.poolState]+1) == nil {
			group = append(group, n)
			taken[n.poolState]++
		}
	}
	return group
}

func priceOfNodes(nodes []*stateNode) (price float64) {
	for _, n := range nodes {
		price += n.price
	}
	return price
}

// notWorth asks each Balanced pool, which is credited with its share of the saving.
func notWorth(nodes []*stateNode, saving float64) *reason.Reason {
	total := priceOfNodes(nodes)
	for _, first := range nodes {
		var price, disruptionCost float64
		for _, n := range nodes {
			if n.poolState == first.poolState {
				price, disruptionCost = price+n.price, disruptionCost+n.disruptionCost
			}
		}
		share := saving
		if price < total {
			share *= price / total
		}
		if why := first.poolState.notWorth(share, disruptionCost); why != nil {
			return why
		}
	}
	return nil
}

// commit makes a drain an action of the plan.
func (c *consolidator) commit(d *drain, l *nodeLaunch) {
	d.settle()
	action := Action{Empty: d.drained[0].empty(), Savings: priceOfNodes(d.drained)}
	for _, n := range d.drained {
		n.removed = true
		n.poolState.disrupted++
		n.poolState.used = n.poolState.usedWithout([]*stateNode{n})
		action.Nodes, action.PriceUnknown = append(action.Nodes, n.Name), action.PriceUnknown || n.unpriced != nil
		if l != nil && len(c.provisioner.Daemons) == 0 && slices.ContainsFunc(n.pods, ofDaemonSet) {
			action.NotChecked = append(action.NotChecked, reason.Reason{
				Code: reason.NotChecked, Object: reason.KindNode + "/" + n.Name, Subject: "room for the node's DaemonSets, as the planner was given none",
			})
		}
	}
	slices.Sort(action.Nodes)
	for _, m := range d.moves {
		action.Moves = append(action.Moves, Move{types.NamespacedName{Namespace: m.pod.Namespace, Name: m.pod.Name}, m.pod.Spec.NodeName, m.to})
		action.NotChecked = append(action.NotChecked, c.uncheckedInMove(m)...)
	}
	if l != nil {
		c.launch(l, &action)
	}
	c.actions = append(c.actions, action)
}

// launch adds the replacement to an action, and charges it to its pool's limits and its reservation.
func (c *consolidator) launch(l *nodeLaunch, action *Action) {
	action.Replacement = &Replacement{l.Pool.Name, l.Pool.Index.Machine(l.offer.Type).Name, instancetype.Offering(*l.offer.Offering), l.node}
	action.Savings -= l.offer.Price
	action.NotChecked = append(action.NotChecked, l.Pool.Unchecked(l.Requirements)...)
	pool := c.pools[l.Pool.Name]
	pool.used = pool.CapacityOfType(l.offer.Type).Add(pool.used)
	c.launched, c.reservations = c.launched+1, c.reservations.Add(l.offer.ReservationID, -1)
}

func (c *consolidator) uncheckedInMove(m podMove) []reason.Reason {
	reasons := m.notChecked
	if launched := c.simulation.byName[m.to] == nil; launched {
		reasons = distinct.Append(reasons, m.pod.data.NotChecked...)
	}
	if metav1.GetControllerOfNoCopy(m.pod.Pod) == nil {
		reasons = append(reasons, provision.NotChecked("metadata.ownerReferences", "whether anything makes the pod again, as it has no controller"))
	}
	if len(nodeterm.Preferred(&m.pod.Spec)) > 0 && !c.provisioner.IgnorePreferences {
		reasons = append(reasons, provision.NotChecked("spec.affinity.nodeAffinity", "preferred node affinity, for which Karpenter may keep the node"))
	}
	for i := range reasons {
		reasons[i].Object = reason.KindPod + "/" + podText(m.pod.Pod)
	}
	return reasons
}
