package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// fixDraft is what lets a pod fit on one node.
type fixDraft struct {
	framework.FixDraft
	stored *corev1.Node
	// steps has those of the pod and of the node.
	steps []advice.Step
	risk  advice.Risk
	// These are from the last check, with all steps taken.
	feasible  int
	unchecked []reason.Reason
}

// draftsFor returns the draft that takes each filter's first way, and then the one that takes the second.
func draftsFor(s *framework.View, pod *corev1.Pod, n *framework.NodeInfo) (drafts []*fixDraft) {
	for _, second := range [...]bool{false, true} {
		d := &fixDraft{FixDraft: framework.FixDraft{Pod: pod.DeepCopy(), Node: n.Object(), Second: second}, stored: n.Object()}
		fits := d.complete(s)
		if fits {
			drafts = append(drafts, d)
		}
		if !d.HasChoice {
			break
		}
	}
	return drafts
}

// complete takes steps until the pod fits, and checks again after each: one step can change what the others
// need, as when a wider affinity adds a domain to spread over.
func (d *fixDraft) complete(s *framework.View) (fits bool) {
	for len(d.steps) <= advice.MostSteps {
		onNode := len(d.NodeSteps)
		fits = d.step(s)
		if fits || len(d.PodSteps)+len(d.NodeSteps) == len(d.steps) {
			return fits
		}
		d.steps = slices.Concat(d.PodSteps, d.NodeSteps)
		d.risk = advice.RiskOf(d.steps)
		if len(d.NodeSteps) > onNode {
			changed := s.Fork()
			changed.SupposeNode(d.Node)
			s = &changed.View
		}
	}
	return false
}

// step checks the pod. If it does not fit the node, the first filter that it fails gets to edit the draft.
func (d *fixDraft) step(s *framework.View) (fits bool) {
	cycle := s.Start(d.Pod)
	defer cycle.Done()
	cycle.Run()
	n := cycle.NodeNamed(d.Node.Name)
	if cycle.Feasible.Has(n.Slot) {
		d.feasible, d.unchecked = cycle.Count, cycle.SortedUnchecked()
		return true
	}
	cycle.Fix(n, &d.FixDraft)
	return false
}

// weight tells drafts apart whose riskiest steps are alike.
func (d *fixDraft) weight() (sum int) {
	for _, step := range d.steps {
		sum += int(step.Kind)
	}
	return sum
}

// compare orders drafts from the likeliest, and then from the smallest.
func (d *fixDraft) compare(other *fixDraft) int {
	return cmp.Or(
		d.risk.Compare(other.risk),
		cmp.Compare(len(d.steps), len(other.steps)),
		cmp.Compare(d.weight(), other.weight()),
		cmp.Compare(d.Cut, other.Cut),
		cmp.Compare(other.feasible, d.feasible),
	)
}

// includes reports whether d takes every step of the other, and so adds nothing to it.
func (d *fixDraft) includes(other *fixDraft) bool {
	return !slices.ContainsFunc(other.steps, func(step advice.Step) bool { return !slices.Contains(d.steps, step) })
}

// candidate words the draft.
func (d *fixDraft) candidate(given *corev1.Pod) (c advice.Candidate, ok bool) {
	podEdit, podErr := advice.PodEdit(given, d.Pod, advice.Summary(d.PodSteps))
	nodePatch, nodeErr := patch.Diff(d.stored, d.Node)
	fix := reason.Fix{Outcome: reason.Outcome{Nodes: d.feasible}, NotChecked: d.unchecked}
	if len(d.PodSteps) > 0 {
		fix.Edits = append(fix.Edits, podEdit)
	}
	if len(d.NodeSteps) > 0 {
		fix.Edits = append(fix.Edits, reason.Edit{Kind: reason.KindNode, Name: d.Node.Name, Summary: advice.Summary(d.NodeSteps), Patch: nodePatch})
	}
	return advice.Candidate{Fix: fix, Risk: d.risk}, podErr == nil && nodeErr == nil && len(fix.Edits) > 0
}
