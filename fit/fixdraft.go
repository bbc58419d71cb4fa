package fit

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/framework"
	"github.com/kubematch/kubematch/internal/patch"
	"github.com/kubematch/kubematch/reason"
)

// fixDraft is what lets a pod fit on one node.
type fixDraft struct {
	framework.FixDraft
	stored *corev1.Node
	// These are from the last check, with all steps taken.
	feasible  int
	unchecked []reason.Reason
}

// draftsFor returns the draft that edits the pod where it can, and then the one that edits the node.
func draftsFor(s *framework.State, pod *corev1.Pod, n *framework.NodeInfo) (drafts []*fixDraft) {
	for _, preferNode := range [...]bool{false, true} {
		d := &fixDraft{FixDraft: framework.FixDraft{Pod: pod.DeepCopy(), Node: n.Object(), PreferNode: preferNode}, stored: n.Object()}
		if d.complete(s) {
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
func (d *fixDraft) complete(s *framework.State) (fits bool) {
	for len(d.Steps) <= mostSteps {
		before := len(d.Steps)
		if d.step(s) {
			return true
		}
		if len(d.Steps) == before {
			break
		}
		if slices.ContainsFunc(d.Steps[before:], func(step framework.Step) bool { return step.OnNode }) {
			s = s.Fork()
			s.SupposeNode(d.Node)
		}
	}
	return false
}

// step checks the pod. If it does not fit the node, the first filter that it fails gets to edit the draft.
func (d *fixDraft) step(s *framework.State) (fits bool) {
	cycle := s.Start(d.Pod)
	defer cycle.Done()
	cycle.Run()
	n := cycle.NodeNamed(d.Node.Name)
	if cycle.Feasible.Has(n.Slot) {
		d.feasible, d.unchecked = cycle.Count, slices.Clone(cycle.Unchecked)
		return true
	}
	cycle.Fix(n, &d.FixDraft)
	return false
}

func (d *fixDraft) cost() (total framework.Cost) {
	for _, step := range d.Steps {
		total += step.Cost
	}
	return total
}

// compare orders drafts from the smallest.
func (d *fixDraft) compare(other *fixDraft) int {
	return cmp.Or(
		cmp.Compare(d.Grade(), other.Grade()),
		cmp.Compare(len(d.Steps), len(other.Steps)),
		cmp.Compare(d.cost(), other.cost()),
		cmp.Compare(d.Cut, other.Cut),
		cmp.Compare(other.feasible, d.feasible),
	)
}

// includes reports whether d takes every step of the other, and so adds nothing to it.
func (d *fixDraft) includes(other *fixDraft) bool {
	return !slices.ContainsFunc(other.Steps, func(step framework.Step) bool { return !slices.Contains(d.Steps, step) })
}

func (d *fixDraft) summary(onNode bool) string {
	var texts []string
	for _, step := range d.Steps {
		if step.OnNode == onNode {
			texts = append(texts, step.Text)
		}
	}
	return strings.Join(texts, ", and ")
}

// fix words the draft.
func (d *fixDraft) fix(given *corev1.Pod) (reason.Fix, bool) {
	podPatch, podErr := patch.Diff(given, d.Pod)
	nodePatch, nodeErr := patch.Diff(d.stored, d.Node)
	fix := reason.Fix{Outcome: reason.Outcome{Nodes: d.feasible}, NotChecked: d.unchecked}
	if summary := d.summary(false); summary != "" {
		fix.Edits = append(fix.Edits, reason.Edit{Kind: reason.KindPod, Namespace: given.Namespace, Name: given.Name, Summary: summary, Patch: podPatch})
	}
	if summary := d.summary(true); summary != "" {
		fix.Edits = append(fix.Edits, reason.Edit{Kind: reason.KindNode, Name: d.Node.Name, Summary: summary, Patch: nodePatch})
	}
	return fix, podErr == nil && nodeErr == nil && len(fix.Edits) > 0
}
