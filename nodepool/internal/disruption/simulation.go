package disruption

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// simulation is a private cluster in which nodes are drained on paper.
type simulation struct {
	ctx         context.Context
	provisioner *provision.Provisioner
	cluster     *fit.Cluster
	// nodes are in the cluster's slots, the likeliest to stay first. Replacements come after them.
	nodes  []*stateNode
	byName map[string]*stateNode
	// open holds the slots of the nodes that take moved pods.
	open postings.Bits
	// taken holds the names that a replacement cannot have.
	taken   map[string]bool
	scratch corev1.Pod
}

func newSimulation(c *consolidator, snapshot *Snapshot) *simulation {
	s := &simulation{
		ctx: c.ctx, provisioner: c.provisioner, cluster: emptyCluster(c.provisioner),
		byName: make(map[string]*stateNode, len(c.nodes)), open: postings.NewBits(len(c.nodes)), taken: map[string]bool{},
	}
	s.nodes = slices.DeleteFunc(slices.Clone(c.nodes), func(n *stateNode) bool { return len(n.stays) == 0 })
	for _, n := range slices.Backward(c.candidates) {
		s.nodes = append(s.nodes, n)
	}
	for slot, n := range untilDone(s.ctx, s.nodes) {
		n.slot, n.staged = slot, n.Node
		s.cluster.SetNode(n.staged)
		s.byName[n.Name], s.taken[n.Name], s.taken[n.Labels[corev1.LabelHostname]] = n, true, true
		if n.inService() && !n.settling {
			s.open.Add(slot)
		}
	}
	for _, namespace := range snapshot.Namespaces {
		s.cluster.SetNamespace(namespace)
	}
	for _, pod := range untilDone(s.ctx, snapshot.Pods) {
		s.cluster.SetPod(pod)
		s.taken[cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)] = true
	}
	return s
}

// emptyCluster has the planner's settings and storage, but none of its nodes: the snapshot gives those.
func emptyCluster(p *provision.Provisioner) *fit.Cluster {
	cluster := p.Cluster()
	for _, node := range cluster.Nodes() {
		for _, pod := range cluster.PodsOn(node) {
			cluster.DeletePod(pod.Namespace, pod.Name)
		}
		cluster.DeleteNode(node)
	}
	return cluster
}

// recreated returns the pod as its controller would make it again. The next call overwrites the result.
func (s *simulation) recreated(pod *corev1.Pod) *corev1.Pod {
	s.scratch.ObjectMeta, s.scratch.Spec = pod.ObjectMeta, pod.Spec
	s.scratch.DeletionTimestamp, s.scratch.Spec.NodeName = nil, ""
	return &s.scratch
}

// schedule runs the scheduler's filters, and shows the outcome to read. It does nothing once the
// context is done.
func (s *simulation) schedule(pod *corev1.Pod, read func(*framework.Cycle)) {
	if s.ctx.Err() != nil {
		return
	}
	framework.Open(s.cluster).Read(func(state *framework.State) {
		cycle := state.Schedule(pod)
		defer cycle.Done()
		cycle.Run()
		read(cycle)
	})
}

// firstAmong returns the first node that is in both sets, or nil.
func (s *simulation) firstAmong(feasible, among postings.Bits) *stateNode {
	for i, word := range among {
		if both := word & feasible[i]; both != 0 {
			return s.nodes[64*i+bits.TrailingZeros64(both)]
		}
	}
	return nil
}

// reserve holds room for the pods that wait for a place, which Karpenter serves before any that it
// would move. They are not bound, so that no move counts on them for affinity or spread.
func (s *simulation) reserve(waiting []*corev1.Pod) {
	inService := postings.NewBits(len(s.nodes))
	for slot, n := range s.nodes {
		if n.inService() {
			inService.Add(slot)
		}
	}
	for _, pod := range untilDone(s.ctx, waiting) {
		n := s.byName[pod.Status.NominatedNodeName]
		if n == nil || pod.Spec.NodeName != "" { // the cluster itself holds a nominee's place
			n = nil
			s.schedule(s.recreated(pod), func(c *framework.Cycle) { n = s.firstAmong(c.Feasible, inService) })
			if n == nil {
				continue
			}
			n.staged = s.provisioner.RequestsOf(pod).WithheldFrom(n.staged)
			s.cluster.SetNode(n.staged)
		}
		if len(n.stays) == 0 {
			n.keep(&reason.Reason{Code: reason.NodeAwaited, Found: podText(pod)})
		}
	}
}
