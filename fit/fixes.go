package fit

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// mostTargets bounds the work on a cluster whose nodes all fail in different ways.
const mostTargets = 64

// Fixes returns up to three changes, each of which lets the pod fit. Each has at most two remedies, such as a
// toleration and a lower request, and has been applied to a copy and checked again. A pod that fits gets
// none, and neither does one that only a harmful or a longer change would help.
//
// They come in the order of [reason.FixKind]: correct a misspelt label, storage class or unit; uncordon or label a
// node; relax a rule; tolerate a reserved node, remove a taint that nothing uses, change the architecture
// or move a host port, each with what that assumes; lower a request. Of one kind, the smallest come first. The control plane, the nodes
// with devices for a pod that needs none, and dropping a label that a running pod's anti-affinity
// selects are offered only if nothing else helps.
//
// No fix changes a pod's operating system or devices, takes more than half of a request, pins the pod
// to another host, tolerates a node's condition, or changes a label that describes hardware or location.
//
// A lowered request is not checked against LimitRanges. Fixes name nodes and their taints, so they
// are not for a tenant who may not see those.
func (c *Cluster) Fixes(pod *corev1.Pod) []reason.Fix {
	var candidates []advice.Candidate
	c.ask(pod, func(cycle *framework.Cycle) {
		if cycle.Count == 0 && !cycle.Held {
			candidates = slices.Concat(unitFixes(cycle, pod), objectFixes(cycle, pod), nodeFixes(cycle, pod))
		}
	})
	return advice.Best(candidates)
}

// tried returns the edits as a candidate, if the pod fits with them made.
func tried(s *framework.View, pod *corev1.Pod, risk advice.Risk, edits ...reason.Edit) []advice.Candidate {
	cycle := s.Start(pod)
	defer cycle.Done()
	cycle.Run()
	if cycle.Count == 0 {
		return nil
	}
	return []advice.Candidate{{Fix: reason.Fix{Edits: edits, Outcome: reason.Outcome{Nodes: cycle.Count}, NotChecked: cycle.SortedUnchecked()}, Risk: risk}}
}

// unitFixes tries the amounts that the author most likely meant.
func unitFixes(cycle *framework.Cycle, pod *corev1.Pod) []advice.Candidate {
	corrected, summary := advice.WithoutSlips(pod)
	if corrected == nil {
		return nil
	}
	edit, err := advice.PodEdit(pod, corrected, summary)
	if err != nil {
		return nil
	}
	return tried(cycle.View, corrected, advice.Risk{}, edit)
}

// objectFixes tries the changes that the rules propose to objects other than the pod and the nodes.
func objectFixes(cycle *framework.Cycle, pod *corev1.Pod) (candidates []advice.Candidate) {
	for _, proposed := range cycle.ObjectFixes() {
		changed := cycle.Fork()
		refused := func(o runtime.Object) bool { return changed.SetObject(proposed.Kind, o) != nil }
		if !slices.ContainsFunc(proposed.Objects, refused) {
			candidates = append(candidates, tried(&changed.View, pod, proposed.Risk, proposed.Edits...)...)
		}
	}
	return candidates
}

// nodeFixes works back from the nodes that are nearest to taking the pod.
func nodeFixes(cycle *framework.Cycle, pod *corev1.Pod) (candidates []advice.Candidate) {
	var drafts, chosen []*fixDraft
	for _, t := range targets(cycle) {
		drafts = append(drafts, draftsFor(cycle.View, pod, t.node)...)
	}
	slices.SortStableFunc(drafts, (*fixDraft).compare)
	for _, d := range drafts {
		// No node is changed to suit a slip.
		suitsSlip := drafts[0].risk.Kind == reason.Correction && len(d.NodeSteps) > 0
		if len(chosen) == advice.MostFixes || suitsSlip || slices.ContainsFunc(chosen, d.includes) {
			continue
		}
		if candidate, ok := d.candidate(pod); ok {
			chosen, candidates = append(chosen, d), append(candidates, candidate)
		}
	}
	return candidates
}

// target is the roomiest of the nodes that fail in one way, and so stands for them all.
type target struct {
	node *framework.NodeInfo
	// cut is the largest share of a request that does not fit.
	cut      float64
	failures int
}

func (t *target) compare(other *target) int {
	return cmp.Or(cmp.Compare(t.failures, other.failures), cmp.Compare(t.cut, other.cut), cmp.Compare(t.node.Name, other.node.Name))
}

// targets returns the nodes that are nearest to taking the pod.
func targets(cycle *framework.Cycle) []*target {
	best, wanted := map[string]*target{}, advice.WantedLabels(&cycle.Pod.Spec)
	var way []byte
	for slot := range cycle.Total {
		t := &target{node: cycle.Node(slot)}
		var fixable bool
		way, fixable = t.estimate(cycle, wanted, way[:0])
		if rival := best[string(way)]; fixable && (rival == nil || t.compare(rival) < 0) {
			best[string(way)] = t
		}
	}
	sorted := slices.SortedFunc(maps.Values(best), (*target).compare)
	return sorted[:min(len(sorted), mostTargets)]
}

// estimate fills in the target. It appends a key that is equal for nodes that need the same changes, but
// for amounts.
func (t *target) estimate(cycle *framework.Cycle, wanted map[string][]string, way []byte) (_ []byte, fixable bool) {
	failures := cycle.Failures(t.node)
	t.failures = max(len(failures), 1) // or else its nominees
	// One remedy can lift two failures, as uncordoning does.
	if t.failures > 2*advice.MostSteps || !mayHost(t.node, cycle.Pod) {
		return way, false
	}
	for _, f := range failures {
		if _, fixes := f.Filter.(framework.Fixer); !fixes || f.Free < advice.LeastKept(f.Resource, f.Want) {
			return way, false
		}
		t.cut = max(t.cut, float64(f.Want-f.Free)/float64(max(f.Want, 1)))
	}
	for _, f := range failures {
		for _, r := range f.Filter.Reasons(cycle, t.node, f) {
			way = framework.AppendText(way, string(r.Code), r.Field, r.Subject)
			// Each node has a name of its own, which does not make it a case of its own.
			if f.Specific && r.Found != t.node.Name && r.Subject != corev1.LabelHostname {
				way = framework.AppendText(way, r.Found)
			}
			if r.Code == reason.LabelMissing {
				way = appendWantedValues(way, t.node, wanted[r.Subject])
			}
		}
	}
	return way, true
}

// appendWantedValues sets apart a node that has a wanted value under another key, which the pod may have misspelt.
func appendWantedValues(way []byte, n *framework.NodeInfo, wanted []string) []byte {
	for _, value := range wanted {
		if slices.ContainsFunc(n.Labels, func(label *postings.Label) bool { return label.Text == value }) {
			way = framework.AppendText(way, value)
		}
	}
	return way
}

// mayHost reports whether a pod that is bound to the node would run there. A cordon can be lifted.
func mayHost(n *framework.NodeInfo, pod *corev1.Pod) bool {
	system, _ := n.Labels.Lookup(corev1.LabelOSStable)
	return advice.SuitsOS(&pod.Spec, system) && !slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool {
		return t.Key != corev1.TaintNodeUnschedulable && advice.IsCondition(t)
	})
}
