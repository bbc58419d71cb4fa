package fit

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/patch"
	"github.com/kubematch/kubematch/internal/podedit"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// toll is how much one step gives up. It orders the fixes that have as many steps.
type toll int

const (
	tollTolerate toll = iota + 1
	tollAddLabel
	tollUncordon
	tollRelax
	tollChangeLabel
	tollMovePort
	tollJoinControlPlane
)

// mostRounds is far above the number of rules that a real pod breaks on one node.
const mostRounds = 100

// remedy is a pod and a node, edited step by step until the one fits the other.
type remedy struct {
	pod                 *corev1.Pod
	stored, node        *corev1.Node
	podSteps, nodeSteps []string
	loss
	toll     toll
	feasible int
}

// remedy returns what lets the pod fit on one node, or nil. Where the node's labels are in the way,
// it changes either those or the pod's rules.
func (c *Cluster) remedy(pod *corev1.Pod, name string, relabel bool) *remedy {
	stored := c.Node(name)
	if stored == nil {
		return nil
	}
	m := &remedy{pod: pod.DeepCopy(), stored: stored, node: stored.DeepCopy(), loss: loss{share: 1}}
	if !relabel {
		m.editPod(tollRelax, podedit.AllowNode(&m.pod.Spec, m.node)...)
	} else if !m.relabel() {
		return nil
	}
	m.uncordon(c.options)
	m.tolerate(c.options)

	if len(m.nodeSteps) == 0 {
		c.mu.RLock()
		defer c.mu.RUnlock()
	} else {
		c.mu.Lock()
		defer c.mu.Unlock()
		defer c.suppose(m.node)()
	}
	// One step can change what the others need, as when a wider affinity adds a domain to spread over.
	for round := 0; round < mostRounds && c.nodes.present(name) != nil; round++ {
		q := c.ask(m.pod)
		fits, mended := m.mend(q, c.nodes.present(name))
		q.done()
		if fits {
			return m
		}
		if !mended {
			break
		}
	}
	return nil
}

func (m *remedy) editPod(each toll, steps ...string) {
	m.podSteps = append(m.podSteps, steps...)
	m.toll += each * toll(len(steps))
}

func (m *remedy) editNode(cost toll, step string) {
	m.nodeSteps = append(m.nodeSteps, step)
	m.toll += cost
}

func (m *remedy) uncordon(options []taint.Option) {
	if spec := &m.node.Spec; spec.Unschedulable && !taint.Tolerates(m.pod.Spec.Tolerations, cordonTaint(), options...) {
		spec.Unschedulable = false
		spec.Taints = slices.DeleteFunc(spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
		m.editNode(tollUncordon, "uncordon the node "+m.node.Name)
	}
}

func (m *remedy) tolerate(options []taint.Option) {
	for _, t := range m.node.Spec.Taints {
		// A toleration without a key would match every taint.
		if _, blocks := taint.Untolerated(m.pod.Spec.Tolerations, []corev1.Taint{t}, options...); !blocks || t.Key == "" {
			continue
		}
		cost := tollTolerate
		if t.Key == "node-role.kubernetes.io/control-plane" || t.Key == "node-role.kubernetes.io/master" {
			cost = tollJoinControlPlane
		}
		// Kubernetes marks a node as unwell with these, as for memory pressure.
		m.lastResort = m.lastResort || strings.HasPrefix(t.Key, "node.kubernetes.io/")
		m.editPod(cost, podedit.Tolerate(&m.pod.Spec, t))
	}
}

// mend checks the pod again. If it still does not fit the node, mend takes one more step.
func (m *remedy) mend(q *query, n *nodeRecord) (fits, mended bool) {
	if s := q.check(); s.feasible.Has(n.slot) {
		m.feasible = s.count
		return true, false
	}
	t := q.try(n)
	t.changeNominees(1)
	faults := t.faults()
	if len(faults) == 0 {
		t.changeNominees(-1)
		faults = t.faults()
	}
	before := len(m.podSteps)
	if len(faults) > 0 {
		m.clear(t, faults[0])
	}
	return false, len(m.podSteps) > before
}

func (m *remedy) clear(t *trial, f fault) {
	spec := &m.pod.Spec
	switch f.cause {
	case portTaken:
		var taken []hostport.Port
		for _, p := range slices.Concat(t.node.portUsers, t.node.nominees) {
			taken = append(taken, p.ports...)
		}
		m.editPod(tollMovePort, podedit.MovePorts(spec, taken)...)
	case insufficient:
		name, want := t.q.demand.At(f.index)
		m.editPod(0, podedit.LowerRequest(spec, name, t.accounts[f.index].free())...)
		lowered := demand.Incoming(m.pod)
		m.cut(want, lowered.Of(name))
	case spreadKeyMissing:
		m.editPod(tollRelax, podedit.SoftenSpread(spec, t.q.topology.spreads[f.index].Index))
	case spreadSkewed:
		s, here := t.q.topology.spreads[f.index], t.spreads[f.index]
		m.editPod(tollRelax, podedit.AllowSkew(spec, s.Index, int32(s.skew(here.domain, here.count))))
	case affinityUnmet:
		m.editPod(tollRelax, podedit.PreferAffinity(spec, f.index))
	case antiAffinityBroken:
		m.editPod(tollRelax, podedit.PreferAntiAffinity(spec, f.index))
	case repelled:
		m.shedLabel(t)
	}
}

// shedLabel removes a label without which some running pod's anti-affinity does not select the pod.
func (m *remedy) shedLabel(t *trial) {
	var keys []string
	for _, held := range t.q.held {
		if t.q.repeller(held, t.node) != nil {
			keys = append(keys, failingKeys(held.Selector(), nil)...)
		}
	}
	if len(keys) > 0 {
		key := slices.Min(keys)
		m.editPod(tollRelax, "remove the pod's label "+constraint.Label(key, m.pod.Labels[key])+", if no selector needs it")
		delete(m.pod.Labels, key)
		m.lastResort = true
	}
}

func (m *remedy) steps() []string { return slices.Concat(m.podSteps, m.nodeSteps) }

// compare orders remedies from the smallest.
func (m *remedy) compare(other *remedy) int {
	return cmp.Or(
		cmp.Compare(m.grade(), other.grade()),
		cmp.Compare(len(m.steps()), len(other.steps())),
		cmp.Compare(m.toll, other.toll),
		cmp.Compare(other.share, m.share),
		cmp.Compare(other.feasible, m.feasible),
	)
}

// includes reports whether m takes every step of the other, and so adds nothing to it.
func (m *remedy) includes(other *remedy) bool {
	own := m.steps()
	return !slices.ContainsFunc(other.steps(), func(step string) bool { return !slices.Contains(own, step) })
}

// fix words the remedy. It reports false if there is no step, as when room came free meanwhile.
func (m *remedy) fix(given *corev1.Pod) (reason.Fix, bool) {
	podPatch, podErr := patch.Diff(given, m.pod)
	nodePatch, nodeErr := patch.Diff(m.stored, m.node)
	fix := reason.Fix{Outcome: reason.Outcome{Nodes: m.feasible}}
	if len(m.podSteps) > 0 {
		fix.Edits = append(fix.Edits, reason.Edit{
			Kind: reason.KindPod, Namespace: given.Namespace, Name: given.Name, Summary: strings.Join(m.podSteps, ", and "), Patch: podPatch,
		})
	}
	if len(m.nodeSteps) > 0 {
		fix.Edits = append(fix.Edits, reason.Edit{Kind: reason.KindNode, Name: m.node.Name, Summary: strings.Join(m.nodeSteps, ", and "), Patch: nodePatch})
	}
	return fix, podErr == nil && nodeErr == nil && len(fix.Edits) > 0
}
