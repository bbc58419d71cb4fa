package disruption

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// drain is one trial. Until it is undone, its nodes are empty and closed, and its moves are made.
type drain struct {
	*simulation
	drained []*stateNode
	moves   []podMove
	// stuck are the pods that found no place.
	stuck []*movablePod
	// added is the replacement, and forAdded the pods that are to go there.
	added    *corev1.Node
	forAdded map[*movablePod]bool
	// closed are those of the nodes that were open before.
	closed []*stateNode
}

type podMove struct {
	pod        *movablePod
	to         string
	notChecked []reason.Reason
}

func (s *simulation) begin(nodes []*stateNode) *drain {
	d := &drain{simulation: s, drained: nodes}
	for _, n := range nodes {
		for _, pod := range n.pods {
			s.cluster.DeletePod(pod.Namespace, pod.Name)
		}
		if s.open.Has(n.slot) {
			s.open.Remove(n.slot)
			d.closed = append(d.closed, n)
		}
	}
	return d
}

// add launches a replacement for some pods. Its daemons take their room first.
func (d *drain) add(node *corev1.Node, daemons provision.Resources, pods []*movablePod) {
	d.added, d.forAdded = daemons.WithheldFrom(node), map[*movablePod]bool{}
	for _, pod := range pods {
		d.forAdded[pod] = true
	}
	d.cluster.SetNode(d.added)
}

// movePods places the pods in turn, and reports whether all found a place. Unless it is to be
// thorough, it stops at the first that cannot.
func (d *drain) movePods(pods []*movablePod, thorough bool) bool {
	d.stuck = pods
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
			again = again || pod.dependsOnOrder
			if !thorough && !pod.dependsOnOrder {
				return false
			}
		}
		if !again {
			break
		}
	}
	return len(d.stuck) == 0
}

// move gives up a preference only if the pod's own node, now empty, fails it too.
func (d *drain) move(pod *movablePod) bool {
	if len(pod.Spec.ResourceClaims) > 0 { // Karpenter places such a pod nowhere
		return false
	}
	next, m, newNodeWouldDo := d.recreated(pod.Pod), podMove{pod: pod}, false
	for _, strict := range d.provisioner.Preferences(next) {
		d.schedule(strict, func(c *framework.Cycle) {
			m.to, m.notChecked = d.hostFor(pod, c), slices.Clone(c.Unchecked)
			newNodeWouldDo = c.Feasible.Has(d.byName[pod.Spec.NodeName].slot)
		})
		if m.to != "" || newNodeWouldDo {
			break
		}
	}
	if m.to == "" {
		return false
	}
	next.Spec.NodeName = m.to
	d.cluster.SetPod(next)
	d.moves = append(d.moves, m)
	return true
}

func (d *drain) hostFor(pod *movablePod, c *framework.Cycle) string {
	if d.forAdded[pod] {
		if c.Feasible.Has(c.NodeNamed(d.added.Name).Slot) {
			return d.added.Name
		}
	} else if n := d.firstAmong(c.Feasible, d.open); n != nil {
		return n.Name
	}
	return ""
}

func (d *drain) undo() {
	for _, n := range d.drained {
		for _, pod := range untilDone(d.ctx, n.pods) {
			d.cluster.SetPod(pod)
		}
	}
	for _, n := range d.closed {
		d.open.Add(n.slot)
	}
	if d.added != nil { // it has the last slot, so no other node moves
		d.cluster.DeleteNode(d.added.Name)
	}
}

// settle makes the trial last. The replacement takes no more pods, as it is not yet in service.
func (d *drain) settle() {
	for _, m := range d.moves {
		if n := d.byName[m.to]; n != nil && len(n.stays) == 0 {
			n.keep(&reason.Reason{Code: reason.NodeReceivesPods})
		}
	}
}
