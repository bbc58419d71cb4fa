package plugins

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

var (
	_ framework.NodeIndexer = (*nodeUnschedulable)(nil)
	_ framework.SetFilter   = (*nodeUnschedulable)(nil)
	_ framework.Fixer       = (*nodeUnschedulable)(nil)
)

var statusCordoned = &framework.Status{Code: reason.NodeCordoned, Text: "node(s) were unschedulable"}

// nodeUnschedulable keeps pods off cordoned nodes.
type nodeUnschedulable struct {
	framework.NodeOnly
	cordoned postings.Set
}

func (p *nodeUnschedulable) Fork() framework.Plugin {
	return &nodeUnschedulable{cordoned: p.cordoned.Fork()}
}

func (*nodeUnschedulable) AppendKey(key []byte, _ *corev1.Pod) []byte {
	return key // the tolerations are in the key of TaintToleration
}

func (p *nodeUnschedulable) IndexNode(n *framework.NodeInfo, present bool) {
	p.cordoned.Put(n.Slot, present && n.Unschedulable)
}

func (p *nodeUnschedulable) PreFilter(c *framework.Cycle) framework.Filter {
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	if p.cordoned.Len() == 0 || taint.Tolerates(c.Pod.Spec.Tolerations, cordon, c.Taints) {
		return nil
	}
	return p
}

func (p *nodeUnschedulable) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	p.cordoned.RemoveFrom(nodes)
	c.Tally(statusCordoned)
}

func (*nodeUnschedulable) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	if n.Unschedulable {
		c.Fail(framework.Failure{Status: statusCordoned})
	}
}

func (*nodeUnschedulable) Reasons(*framework.Cycle, *framework.NodeInfo, framework.Failure) []reason.Reason {
	return []reason.Reason{{Code: reason.NodeCordoned, Field: "spec.tolerations"}}
}

func (*nodeUnschedulable) Fix(_ *framework.Cycle, _ *framework.NodeInfo, _ []framework.Failure, d *framework.FixDraft) {
	spec := &d.Node.Spec
	spec.Unschedulable = false
	spec.Taints = slices.DeleteFunc(spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	d.EditNode(advice.Step{Text: "uncordon the node " + d.Node.Name, Risk: advice.Risk{Kind: reason.MoreCapacity, Assumes: "it is not being drained"}})
}
