package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// Explanation says, node by node, why a pod does not fit.
type Explanation struct {
	// Message is that of [Result.Message].
	Message string `json:"message,omitempty"`
	// Nodes lists every node, sorted by name.
	Nodes []NodeReasons `json:"nodes"`
	// NotChecked is that of [Result.NotChecked].
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
}

// NodeReasons is every rule that fails on one node. The pod fits if there are none.
type NodeReasons struct {
	Node    string          `json:"node"`
	Reasons []reason.Reason `json:"reasons,omitempty"`
}

// CommonReason is a reason, and the number of nodes to which it applies.
type CommonReason struct {
	Reason reason.Reason `json:"reason"`
	Nodes  int           `json:"nodes"`
}

// Summary groups the reasons, most common first. It holds no name or detail of any node, volume or
// other pod, so it can be shown to a tenant.
func (e Explanation) Summary() []CommonReason {
	var summary []CommonReason
	positions := map[reason.Reason]int{}
	var lastNode []int // by position: the last node that was counted, plus one
	for i, node := range e.Nodes {
		for _, r := range node.Reasons {
			r = r.Redacted()
			at, known := positions[r]
			if !known {
				at, positions[r] = len(summary), len(summary)
				summary, lastNode = append(summary, CommonReason{Reason: r}), append(lastNode, 0)
			}
			if lastNode[at] <= i {
				summary[at].Nodes, lastNode[at] = summary[at].Nodes+1, i+1
			}
		}
	}
	slices.SortStableFunc(summary, func(a, b CommonReason) int { return cmp.Compare(b.Nodes, a.Nodes) })
	return summary
}

// Explain returns every rule that fails on every node, where the scheduler stops at the first. It
// takes time for each node; call it when [Cluster.Check] has said no.
func (c *Cluster) Explain(pod *corev1.Pod) Explanation {
	var nodes []NodeReasons
	r := c.ask(pod, func(cycle *framework.Cycle) {
		// What is left unchecked on a node that fails anyway has no bearing.
		defer func(checked framework.Diagnosis) { cycle.Diagnosis = checked }(cycle.Diagnosis)
		nodes = slices.Grow(nodes, cycle.Total)
		for slot := range cycle.Total {
			n := cycle.Node(slot)
			nodes = append(nodes, NodeReasons{Node: n.Name})
			if !cycle.Feasible.Has(slot) {
				nodes[slot].Reasons = cycle.Explain(n)
			}
		}
	})
	slices.SortFunc(nodes, func(a, b NodeReasons) int { return cmp.Compare(a.Node, b.Node) })
	return Explanation{Message: r.Message(), Nodes: nodes, NotChecked: r.NotChecked()}
}

// ExplainNode returns every rule that keeps the scheduler from placing the pod on one node, without
// visiting the others. Like [Cluster.CheckOn] it ignores spec.nodeName, so for a bound pod and its own node
// it says why the pod would not be placed there again. It returns nothing only if the pod fits.
func (c *Cluster) ExplainNode(pod *corev1.Pod, node string) (reasons []reason.Reason) {
	if pod == nil {
		return []reason.Reason{{Code: reason.MatchesNothing}}
	}
	c.borrow(func(s *framework.State) bool { return s.Reserves(pod) }, func(s *framework.State) {
		cycle := s.Schedule(pod)
		defer cycle.Done()
		if n := cycle.NodeNamed(node); n != nil {
			reasons = cycle.Explain(n)
		} else {
			reasons = []reason.Reason{{Code: reason.NodeNotFound, Subject: node}}
		}
	})
	return reasons
}
