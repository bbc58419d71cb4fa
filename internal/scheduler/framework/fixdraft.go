package framework

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
)

// FixDraft is a pod and a node, which each [Fixer] edits in place until the one fits the other.
type FixDraft struct {
	Pod                 *corev1.Pod
	Node                *corev1.Node
	PodSteps, NodeSteps []advice.Step
	Loss
	// Second is set for the draft that is made if the first HasChoice.
	Second, HasChoice bool
}

// Choose is for a Fixer that has two ways, such as editing the pod or the node. It reports whether
// this draft takes the second, and sees to it that each way gets a draft.
func (d *FixDraft) Choose() (second bool) {
	d.HasChoice = true
	return d.Second
}

// EditPod records changes that were made to the pod.
func (d *FixDraft) EditPod(steps ...advice.Step) {
	d.PodSteps = append(d.PodSteps, steps...)
}

// EditNode records a change that was made to the node.
func (d *FixDraft) EditNode(step advice.Step) {
	d.NodeSteps = append(d.NodeSteps, step)
}

// Fix lets the first filter that a node fails edit the draft, with the node's nominees on it or else
// without them.
func (c *Cycle) Fix(n *NodeInfo, d *FixDraft) {
	fix := func(n *NodeInfo) {
		c.filterNode(n, nil)
		if len(c.failures) == 0 {
			return
		}
		if fixer, ok := c.failures[0].Filter.(Fixer); ok {
			fixer.Fix(c, n, c.failures, d)
		}
	}
	c.WithNominees(n, fix)
	if len(c.failures) == 0 {
		fix(n)
	}
}

// Loss is the share that a fix takes from the request that it cuts most.
type Loss struct{ Cut float64 }

// CutRequest records that a request goes down.
func (l *Loss) CutRequest(want, kept int64) {
	l.Cut = max(l.Cut, 1-float64(kept)/float64(want))
}
