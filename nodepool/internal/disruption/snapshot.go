package disruption

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/object"
)

func (c *consolidator) readSnapshot(snapshot *Snapshot) error {
	limits, err := newEvictionLimits(c.ctx, snapshot.PodDisruptionBudgets, c.now)
	if err != nil {
		return err
	}
	waiting, err := c.gather(snapshot)
	if err != nil {
		return err
	}
	var staying []*corev1.Node
	for _, n := range c.nodes {
		if !n.leaving() {
			staying = append(staying, n.Node)
		}
	}
	c.pools = map[string]*poolState{}
	for _, p := range c.provisioner.UsingAtLeast(c.provisioner.UsedBy(staying)).Pools {
		c.pools[p.Name] = newPoolState(p, c.options.Settings[p.Name], c.now)
	}
	for _, n := range untilDone(c.ctx, c.nodes) {
		slices.SortFunc(n.pods, comparePodNames)
		c.addToPool(n)
		c.checkCandidate(n, limits, snapshot.LastPodEvent)
		if n.leaving() {
			waiting = append(waiting, n.reschedulablePods...)
		}
		if len(n.stays) == 0 {
			c.candidates = append(c.candidates, n)
		}
	}
	slices.SortStableFunc(c.candidates, func(a, b *stateNode) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(b.price, a.price)) })
	c.simulation = newSimulation(c, snapshot)
	c.simulation.reserve(waiting)
	return c.ctx.Err()
}

// gather files the pods under their nodes, and returns, sorted, those that wait for one.
func (c *consolidator) gather(snapshot *Snapshot) (waiting []*corev1.Pod, err error) {
	byName := make(map[string]*stateNode, len(snapshot.Nodes))
	for i, node := range snapshot.Nodes {
		switch path := field.NewPath("nodes").Index(i); {
		case node == nil:
			return nil, field.Required(path, "the node is nil")
		case node.Name == "":
			return nil, field.Required(path.Child("metadata", "name"), "")
		case byName[node.Name] != nil:
			return nil, field.Duplicate(path.Child("metadata", "name"), node.Name)
		}
		byName[node.Name] = &stateNode{Node: node, claim: c.options.Claims.Of(node), disruptionCost: emptyCost}
		c.nodes = append(c.nodes, byName[node.Name])
	}
	seen := make(map[types.NamespacedName]bool, len(snapshot.Pods))
	for i, pod := range untilDone(c.ctx, snapshot.Pods) {
		if pod == nil {
			return nil, field.Required(field.NewPath("pods").Index(i), "the pod is nil")
		}
		name := object.Name(pod.Namespace, pod.Name)
		if seen[name] {
			return nil, field.Duplicate(field.NewPath("pods").Index(i).Child("metadata", "name"), name.String())
		}
		seen[name] = true
		if n := byName[pod.Spec.NodeName]; n != nil {
			n.pods = append(n.pods, pod)
		} else if pod.Spec.NodeName == "" && isActive(pod) && !ofDaemonSet(pod) && len(pod.Spec.SchedulingGates) == 0 {
			waiting = append(waiting, pod)
		}
	}
	slices.SortFunc(c.nodes, func(a, b *stateNode) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(waiting, comparePodNames)
	return waiting, nil
}

func comparePodNames(a, b *corev1.Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}
