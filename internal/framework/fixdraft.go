package framework

import (
	"math"

	corev1 "k8s.io/api/core/v1"
)

// Cost is how much one step of a fix gives up. It orders the fixes that have as many steps.
type Cost int

// The kinds of step, from the cheapest. Lowering a request is counted by its [Loss] alone.
const (
	CostLowerRequest Cost = iota
	CostTolerate
	CostAddLabel
	CostUncordon
	CostRelax
	CostChangeLabel
	CostMovePort
	CostJoinControlPlane
)

// Step is one change of a fix.
type Step struct {
	// Text is an instruction for a person.
	Text string
	Cost Cost
	// OnNode is true for a change of the node, and false for one of the pod.
	OnNode bool
}

// FixDraft is a pod and a node, which each [Fixer] edits in place until the one fits the other.
type FixDraft struct {
	Pod   *corev1.Pod
	Node  *corev1.Node
	Steps []Step
	Loss
	// PreferNode asks a Fixer that could edit either the pod or the node to edit the node. One that
	// has this choice sets HasChoice, and a second draft is then made.
	PreferNode, HasChoice bool
}

// EditPod records changes that were made to the pod.
func (d *FixDraft) EditPod(each Cost, steps ...string) {
	for _, text := range steps {
		d.Steps = append(d.Steps, Step{Text: text, Cost: each})
	}
}

// EditNode records a change that was made to the node.
func (d *FixDraft) EditNode(cost Cost, step string) {
	d.Steps = append(d.Steps, Step{Text: step, Cost: cost, OnNode: true})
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

// Loss is what a fix costs the pod. It counts before the size of the fix.
type Loss struct {
	// LastResort withholds the fix, unless there is no other.
	LastResort bool
	// Cut is the share that is lost of the request that is cut most.
	Cut float64
}

// CutRequest records that a request goes down.
func (l *Loss) CutRequest(want, kept int64) {
	l.LastResort, l.Cut = l.LastResort || kept == 0, max(l.Cut, 1-float64(kept)/float64(want))
}

// Grade is equal for losses that are alike: cuts count by how often they halve a request.
func (l Loss) Grade() float64 {
	const deepest = 64
	halvings := min(deepest, math.Ceil(-math.Log2(1-l.Cut)))
	if l.LastResort {
		return deepest + 1 + halvings
	}
	return halvings
}
