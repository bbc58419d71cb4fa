package disruption

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// The nodes that take pods are the leaves of a binary tree, the likeliest to stay on the left, and
// carry a label for each level of it. The cluster's index then finds the first node that fits in a few
// checks, with no list of all that do.
const (
	branchLabel  = "rehearsal.kubematch.invalid/level-"
	rootLabel    = branchLabel + "0"
	nodesPerLeaf = 32
)

// simulation is a private cluster in which nodes are drained on paper.
type simulation struct {
	ctx     context.Context
	cluster *fit.Cluster
	byName  map[string]*simulatedNode
	// taken holds the names that a replacement cannot have.
	taken map[string]bool
	// branches[level][i] selects the nodes under one branch.
	branches [][]selector.Selector
	// newcomer selects the replacement that is being tried.
	newcomer selector.Selector
}

type simulatedNode struct {
	*stateNode
	staged *corev1.Node
	order  int
}

func newSimulation(c *consolidator, snapshot *Snapshot) *simulation {
	r := &simulation{
		ctx: c.ctx, cluster: fit.NewCluster(c.provisioner.TaintOption), byName: make(map[string]*simulatedNode, len(c.nodes)),
		taken: map[string]bool{}, newcomer: selector.FromMap(newcomerLabels()),
	}
	order := slices.DeleteFunc(slices.Clone(c.nodes), func(n *stateNode) bool { return len(n.stays) == 0 })
	for _, n := range slices.Backward(c.candidates) {
		order = append(order, n)
	}
	leaves := r.growTree(len(order))
	for i, n := range order {
		var place map[string]string
		if n.inService() && !n.settling { // Karpenter moves no pod to a node whose consolidateAfter runs
			place = leaves[i/nodesPerLeaf]
		}
		r.byName[n.Name] = &simulatedNode{n, stageNode(n.Node, place), i}
		r.cluster.SetNode(r.byName[n.Name].staged)
		r.taken[n.Name], r.taken[n.Labels[corev1.LabelHostname]] = true, true
	}
	for _, namespace := range snapshot.Namespaces {
		r.cluster.SetNamespace(namespace)
	}
	for _, pod := range snapshot.Pods {
		if r.ctx.Err() == nil {
			r.cluster.SetPod(pod)
			r.taken[cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)] = true
		}
	}
	return r
}

// growTree makes the branches for that many nodes, and returns the labels of each leaf.
func (r *simulation) growTree(nodes int) (leaves []map[string]string) {
	leaves = []map[string]string{{}}
	for level := 0; ; level++ {
		key, selectors := branchLabel+strconv.Itoa(level), make([]selector.Selector, len(leaves))
		for i, labels := range leaves {
			labels[key] = strconv.Itoa(i)
			selectors[i] = selector.FromMap(map[string]string{key: labels[key]})
		}
		r.branches = append(r.branches, selectors)
		if len(leaves)*nodesPerLeaf >= nodes {
			return leaves
		}
		var children []map[string]string
		for _, labels := range leaves {
			children = append(children, labels, maps.Clone(labels))
		}
		leaves = children
	}
}

func newcomerLabels() map[string]string { return map[string]string{rootLabel: "new"} }

// stageNode returns a copy with the labels of its place in the tree. One without a place takes no pods.
func stageNode(node *corev1.Node, place map[string]string) *corev1.Node {
	staged := *node
	staged.Labels = make(map[string]string, len(node.Labels)+len(place))
	maps.Copy(staged.Labels, node.Labels)
	maps.Copy(staged.Labels, place)
	return &staged
}

// withhold takes room away from a staged node.
func withhold(node *corev1.Node, u provision.Resources) {
	room := node.Status.Allocatable
	if len(room) == 0 { // as the API server defaults it
		room = node.Status.Capacity
	}
	left := make(corev1.ResourceList, len(room))
	for name, q := range room {
		left[name] = *amount.Quantity(name, max(0, amount.Of(name, q)-u.Of(name)))
	}
	node.Status.Allocatable = left
}

// recreated returns the pod as its controller would make it again.
func recreated(pod *corev1.Pod) *corev1.Pod {
	next := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	next.DeletionTimestamp, next.Spec.NodeName = nil, ""
	return next
}

// reserve holds room for the pods that wait for a place, which Karpenter serves before any that it
// would move. They are not bound, so that no move counts on them for affinity or spread.
func (r *simulation) reserve(waiting []*corev1.Pod) {
	for _, pod := range waiting {
		n := r.byName[pod.Status.NominatedNodeName]
		if n == nil || pod.Spec.NodeName != "" { // the cluster itself holds a nominee's place
			n = r.byName[r.host(recreated(pod))]
			if n == nil {
				continue
			}
			withhold(n.staged, provision.RequestsOf(pod))
			r.cluster.SetNode(n.staged)
		}
		if len(n.stays) == 0 {
			n.keep(&reason.Reason{Code: reason.NodeAwaited, Found: podText(pod)})
		}
	}
}

// host returns the first node in order that takes the pod, or nothing.
func (r *simulation) host(pod *corev1.Pod) string {
	if r.ctx.Err() != nil {
		return ""
	}
	found := r.cluster.CheckWithin(pod, r.branches[0][0])
	if found.Count() == 0 {
		return ""
	}
	few := nodesPerLeaf
	if dependsOnOrder(pod) { // each check counts its fellows anew, so a longer list is the cheaper way
		few *= 16
	}
	for level, i := 1, 0; found.Count() > few && level < len(r.branches); level++ {
		i *= 2
		if left := r.cluster.CheckWithin(pod, r.branches[level][i]); left.Count() > 0 {
			found = left
		} else {
			i++ // all that were found are on the right
		}
	}
	return slices.MinFunc(found.Feasible(), func(a, b string) int { return cmp.Compare(r.byName[a].order, r.byName[b].order) })
}

// drain is one trial. Until it is undone, its nodes are gone from the cluster and its moves are made.
type drain struct {
	*simulation
	nodes []*stateNode
	moves []podMove
	// stuck are the pods that found no place.
	stuck []*corev1.Pod
	// added is the replacement, and bound the pods that are to go there.
	added *corev1.Node
	bound map[*corev1.Pod]bool
}

type podMove struct {
	pod *corev1.Pod
	to  string
}

func (r *simulation) begin(nodes []*stateNode) *drain {
	for _, n := range nodes {
		r.cluster.DeleteNode(n.Name) // its pods stop counting
	}
	return &drain{simulation: r, nodes: nodes}
}

// add launches a replacement for some pods. Its daemons take their room first.
func (d *drain) add(node *corev1.Node, daemons provision.Resources, pods []*corev1.Pod) {
	d.added, d.bound = stageNode(node, newcomerLabels()), map[*corev1.Pod]bool{}
	for _, pod := range pods {
		d.bound[pod] = true
	}
	withhold(d.added, daemons)
	d.cluster.SetNode(d.added)
}

// movePods places the largest first, and reports whether all found a place. Unless it is to be
// thorough, it stops at the first that cannot.
func (d *drain) movePods(thorough bool) bool {
	d.stuck = largestPodsFirst(d.nodes)
	for placed := -1; placed < len(d.moves) && len(d.stuck) > 0; {
		placed = len(d.moves)
		var again bool
		pods := d.stuck
		d.stuck = nil
		for _, pod := range pods {
			if d.move(pod) {
				continue
			}
			d.stuck = append(d.stuck, pod)
			again = again || dependsOnOrder(pod)
			if !thorough && !dependsOnOrder(pod) {
				return false
			}
		}
		if !again {
			break
		}
	}
	return len(d.stuck) == 0
}

// dependsOnOrder reports whether placing other pods can open a node to this one.
func dependsOnOrder(pod *corev1.Pod) bool {
	a := pod.Spec.Affinity
	return len(pod.Spec.TopologySpreadConstraints) > 0 || a != nil && a.PodAffinity != nil
}

func largestPodsFirst(nodes []*stateNode) []*corev1.Pod {
	type sized struct {
		pod         *corev1.Pod
		cpu, memory int64
	}
	var all []sized
	for _, n := range nodes {
		for _, pod := range n.reschedulablePods {
			d := demand.Incoming(pod)
			all = append(all, sized{pod, d.Standard[demand.CPU], d.Standard[demand.Memory]})
		}
	}
	slices.SortStableFunc(all, func(a, b sized) int { return cmp.Or(cmp.Compare(b.cpu, a.cpu), cmp.Compare(b.memory, a.memory)) })
	pods := make([]*corev1.Pod, len(all))
	for i := range all {
		pods[i] = all[i].pod
	}
	return pods
}

func (d *drain) move(pod *corev1.Pod) bool {
	next := recreated(pod)
	if !d.bound[pod] {
		next.Spec.NodeName = d.host(next)
	} else if d.cluster.CheckWithin(next, d.newcomer).Count() > 0 {
		next.Spec.NodeName = d.added.Name
	}
	if next.Spec.NodeName == "" {
		return false
	}
	d.cluster.SetPod(next)
	d.moves = append(d.moves, podMove{pod, next.Spec.NodeName})
	return true
}

func (d *drain) undo() {
	for _, m := range d.moves {
		d.cluster.SetPod(m.pod)
	}
	if d.added != nil {
		d.cluster.DeleteNode(d.added.Name)
	}
	for _, n := range d.nodes {
		d.cluster.SetNode(d.byName[n.Name].staged)
	}
}

// settle makes the trial last. The replacement takes no more pods, as it is not yet in service.
func (d *drain) settle() {
	if d.added != nil {
		delete(d.added.Labels, rootLabel)
		d.cluster.SetNode(d.added)
	}
	for _, m := range d.moves {
		if n := d.byName[m.to]; n != nil && len(n.stays) == 0 {
			n.keep(&reason.Reason{Code: reason.NodeReceivesPods})
		}
	}
}
