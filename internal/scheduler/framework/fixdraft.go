package framework

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/reason"
)

// FixDraft is a pod and a node, which each [Fixer] edits in place until the one fits the other.
type FixDraft struct {
	Pod                 *corev1.Pod
	Node                *corev1.Node
	PodSteps, NodeSteps []advice.Step
	// Cut is the share that the pod loses of the request that is lowered most.
	Cut float64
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

// ObjectFix is some edits, and the objects as they are afterwards.
type ObjectFix struct {
	Edits   []reason.Edit
	Kind    schema.GroupKind
	Objects []runtime.Object
	Risk    advice.Risk
}

// ObjectFixes returns the proposals of all plugins.
func (c *Cycle) ObjectFixes() (fixes []ObjectFix) {
	for _, plugin := range c.plugins {
		if fixer, ok := plugin.(ObjectFixer); ok && c.Rejection != nil {
			fixes = append(fixes, fixer.FixObjects(c)...)
		}
	}
	return fixes
}
