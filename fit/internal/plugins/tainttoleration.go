package plugins

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/podedit"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

var (
	_ framework.NodeIndexer = (*taintToleration)(nil)
	_ framework.Scorer      = (*taintToleration)(nil)
	_ framework.Auditor     = (*taintToleration)(nil)
	_ framework.SetFilter   = (*taintToleration)(nil)
	_ framework.Fixer       = (*taintToleration)(nil)
)

var statusTainted = &framework.Status{Code: reason.TaintNotTolerated, Text: "node(s) had untolerated taint(s)", Specific: true}

// taintToleration keeps pods off the nodes whose taints they do not tolerate. A kubelet minds only
// NoExecute, and not even that for a static pod.
type taintToleration struct {
	framework.NodeOnly
	// Only the taints that block scheduling are indexed: by themselves, by key, and all together.
	byTaint postings.Groups[corev1.Taint] // without TimeAdded
	byKey   postings.Groups[string]
	tainted postings.Set
	// several is the nodes with more than one of them, and avoided those with a taint that only scores.
	several, avoided postings.Set
}

func (p *taintToleration) Fork() framework.Plugin {
	return &taintToleration{byTaint: p.byTaint.Fork(), byKey: p.byKey.Fork(), tainted: p.tainted.Fork(), several: p.several.Fork(), avoided: p.avoided.Fork()}
}

func (*taintToleration) AppendKey(key []byte, pod *corev1.Pod) []byte {
	if isStatic(pod) {
		key = append(key, 0)
	}
	return framework.AppendMessages(key, pod.Spec.Tolerations)
}

func isStatic(pod *corev1.Pod) bool {
	_, mirrored := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirrored
}

func (p *taintToleration) IndexNode(n *framework.NodeInfo, present bool) {
	blocking := 0
	for _, t := range n.Taints {
		if t.Effect == corev1.TaintEffectNoSchedule || t.Effect == corev1.TaintEffectNoExecute {
			p.byTaint.Put(corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}, n.Slot, present)
			p.byKey.Put(t.Key, n.Slot, present)
			blocking++
		}
	}
	p.tainted.Put(n.Slot, present && blocking > 0)
	p.several.Put(n.Slot, present && blocking > 1)
	p.avoided.Put(n.Slot, present && blocking < len(n.Taints))
}

func (p *taintToleration) PreFilter(c *framework.Cycle) framework.Filter {
	if p.tainted.Len() == 0 || c.Kubelet && isStatic(c.Pod) {
		return nil
	}
	for i := range c.Pod.Spec.Tolerations {
		if t := &c.Pod.Spec.Tolerations[i]; (t.Operator == "Gt" || t.Operator == "Lt") && c.NoRelease() && c.Taints&taint.Numeric == 0 && p.byKey.Get(t.Key).Len() > 0 {
			c.DoubtRefusal(reason.Reason{Code: reason.NotChecked, Field: "spec.tolerations", Subject: "tolerations with Gt or Lt, which depend on a feature gate"})
		}
	}
	return p
}

func (p *taintToleration) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	switch {
	case c.Kubelet:
		c.FilterEach(nodes)
	case c.Release.AtLeast(34):
		p.keepTolerated(c, nodes)
		c.Tally(statusTainted)
	default:
		p.filterByTaint(c, nodes)
	}
}

// filterByTaint counts each node under the first of its own taints that the pod does not tolerate.
func (p *taintToleration) filterByTaint(c *framework.Cycle, nodes postings.Bits) {
	several := c.CloneBits(nodes)
	p.several.KeepIn(several)
	c.FilterEach(several)
	for t, slots := range p.byTaint.All() {
		if !taint.Tolerates(c.Pod.Spec.Tolerations, t, c.Taints) {
			slots.RemoveFrom(nodes)
			c.Tally(taintStatus(c, t))
		}
	}
}

// taintStatus names the taint, as the scheduler did before 1.34.
func taintStatus(c *framework.Cycle, t corev1.Taint) *framework.Status {
	if c.Release.AtLeast(34) {
		return statusTainted
	}
	named := *statusTainted
	named.Text = "node(s) had untolerated taint {" + t.Key + ": " + t.Value + "}"
	return &named
}

// fewTaints is the number of distinct taints up to which asking about each is the quicker way.
const fewTaints = 64

// keepTolerated removes the nodes with a taint that keeps the scheduler from placing the pod.
func (p *taintToleration) keepTolerated(c *framework.Cycle, nodes postings.Bits) {
	if p.byTaint.Len() > fewTaints {
		p.keepToleratedOfMany(c, nodes)
		return
	}
	for t, slots := range p.byTaint.All() {
		if !taint.Tolerates(c.Pod.Spec.Tolerations, t, c.Taints) {
			slots.RemoveFrom(nodes)
		}
	}
}

// keepToleratedOfMany starts from the tolerations, and tests only the nodes that one might match.
func (p *taintToleration) keepToleratedOfMany(c *framework.Cycle, nodes postings.Bits) {
	candidates := c.NewBits()
	for _, t := range c.Pod.Spec.Tolerations {
		switch {
		case t.Key == "":
			p.tainted.AddTo(candidates)
		case t.Operator == "" || t.Operator == corev1.TolerationOpEqual:
			p.byTaint.Get(corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffectNoSchedule}).AddTo(candidates)
			p.byTaint.Get(corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffectNoExecute}).AddTo(candidates)
		default:
			p.byKey.Get(t.Key).AddTo(candidates)
		}
	}
	candidates.And(nodes)
	p.tainted.RemoveFrom(nodes)
	for slot := range candidates.All() {
		if _, blocked := taint.Untolerated(c.Pod.Spec.Tolerations, c.Node(slot).Taints, c.Taints); !blocked {
			nodes.Add(slot)
		}
	}
}

func (*taintToleration) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	for i := range n.Taints {
		_, blocks := taint.Untolerated(c.Pod.Spec.Tolerations, n.Taints[i:i+1], c.Taints)
		if blocks && (!c.Kubelet || n.Taints[i].Effect == corev1.TaintEffectNoExecute) {
			c.Fail(framework.Failure{Status: taintStatus(c, n.Taints[i]), Index: i})
		}
	}
}

func (*taintToleration) Reasons(_ *framework.Cycle, n *framework.NodeInfo, f framework.Failure) []reason.Reason {
	return taint.Explain(nil, n.Taints[f.Index:f.Index+1])
}

func (p *taintToleration) ScoreNodes(c *framework.Cycle, scores *framework.Tiers) error {
	avoided := c.CloneBits(c.Feasible)
	p.avoided.KeepIn(avoided)
	scores.SetEach(avoided, func(slot int) int64 {
		return int64(taint.Penalty(c.Pod.Spec.Tolerations, c.Node(slot).Taints, c.Taints))
	})
	scores.Normalize(func(penalty, lowest, highest int64) int64 {
		return framework.MaxScore - framework.ShareOfHighest(penalty, lowest, highest)
	})
	return nil
}

func (*taintToleration) Audit(c *framework.Cycle, n *framework.NodeInfo, a *framework.Audit) {
	a.EvictAfter, a.Evicted = taint.EvictAfter(c.Pod.Spec.Tolerations, n.Taints, c.Taints)
	for i, t := range n.Taints {
		if t.Effect == corev1.TaintEffectNoSchedule {
			a.Broken = append(a.Broken, taint.Explain(c.Pod.Spec.Tolerations, n.Taints[i:i+1], c.Taints)...)
		}
	}
}

// Fix tolerates the taints, or else removes one that reserves the node for nobody.
func (p *taintToleration) Fix(_ *framework.Cycle, n *framework.NodeInfo, failures []framework.Failure, d *framework.FixDraft) {
	first := n.Taints[failures[0].Index]
	if risk, ok := advice.Untainting(first); ok && len(failures) == 1 && p.isUnused(n, first) && d.Choose() {
		d.Node.Spec.Taints = slices.DeleteFunc(d.Node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&first) })
		d.EditNode(advice.Step{Text: "remove the taint " + first.ToString() + " from the node " + n.Name, Risk: risk})
		return
	}
	for _, f := range failures {
		d.EditPod(podedit.Tolerate(&d.Pod.Spec, n.Taints[f.Index], n.Taints)...)
	}
}

// isUnused reports whether no other node has the taint, and no pod of this one names it.
func (p *taintToleration) isUnused(n *framework.NodeInfo, t corev1.Taint) bool {
	return p.byKey.Get(t.Key).Len() == 1 && !slices.ContainsFunc(n.Pods, func(pod *framework.PodInfo) bool {
		return slices.ContainsFunc(pod.Object().Spec.Tolerations, func(own corev1.Toleration) bool { return own.Key == t.Key })
	})
}
