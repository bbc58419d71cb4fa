package fit

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/framework"
	"github.com/kubematch/kubematch/reason"
)

const (
	mostFixes = 5
	// mostTargets bounds the work on a cluster whose nodes all fail in different ways.
	mostTargets = 64
	// mostSteps is far above the number of rules that a real pod breaks on one node.
	mostSteps = 100
)

// Fixes returns up to five changes, each of which lets the pod fit: tolerate these taints, label or
// uncordon this node, relax this rule, move this host port, lower this request, or several of those
// together. Each has been applied to a copy and checked again.
//
// The smallest come first, and those that lower a request last. Only if nothing else helps does it
// offer a node that is unwell, or to do without a device, huge pages, or a label that a running pod's
// anti-affinity selects. It never offers a node that is down or being removed, tolerates every taint,
// sets spec.nodeName, drops a container, or changes a label that states a fact about a node. A pod
// that fits gets no fixes.
//
// A lowered request is not checked against LimitRanges. Fixes name nodes and their taints, so they
// are not for a tenant who may not see those.
func (c *Cluster) Fixes(pod *corev1.Pod) (fixes []reason.Fix) {
	var drafts []*fixDraft
	c.ask(pod, func(cycle *framework.Cycle) {
		for _, t := range targets(cycle) {
			drafts = append(drafts, draftsFor(cycle.State, pod, t.node)...)
		}
	})
	slices.SortStableFunc(drafts, (*fixDraft).compare)
	var chosen []*fixDraft
	for _, d := range drafts {
		if len(chosen) == mostFixes || len(chosen) > 0 && d.LastResort && !chosen[0].LastResort {
			break
		}
		if slices.ContainsFunc(chosen, d.includes) {
			continue
		}
		if fix, ok := d.fix(pod); ok {
			chosen, fixes = append(chosen, d), append(fixes, fix)
		}
	}
	return fixes
}

// target is the roomiest of the nodes that fail in one way, and so stands for them all.
type target struct {
	node *framework.NodeInfo
	framework.Loss
	reasons int
}

func (t *target) compare(other *target) int {
	return cmp.Or(cmp.Compare(t.Grade(), other.Grade()), cmp.Compare(t.reasons, other.reasons), cmp.Compare(t.Cut, other.Cut), cmp.Compare(t.node.Name, other.node.Name))
}

// targets returns the nodes that are nearest to taking the pod, or none if some node takes it.
func targets(cycle *framework.Cycle) []*target {
	if cycle.Count > 0 || cycle.Held {
		return nil
	}
	best := map[string]*target{}
	var way []byte
	for slot := range cycle.Total {
		t, fixable := &target{node: cycle.Node(slot)}, false
		way, fixable = t.estimate(cycle, way[:0])
		if rival := best[string(way)]; fixable && (rival == nil || t.compare(rival) < 0) {
			best[string(way)] = t
		}
	}
	sorted := slices.SortedFunc(maps.Values(best), (*target).compare)
	return sorted[:min(len(sorted), mostTargets)]
}

// estimate fills in the target. It appends a key that is equal for nodes that need the same changes, but
// for amounts.
func (t *target) estimate(cycle *framework.Cycle, way []byte) (_ []byte, fixable bool) {
	failures := cycle.Failures(t.node)
	if len(failures) > mostSteps || slices.ContainsFunc(t.node.Taints, marksAbsence) {
		return way, false
	}
	for _, f := range failures {
		_, fixable = f.Filter.(framework.Fixer)
		if estimator, ok := f.Filter.(framework.Estimator); !fixable || ok && !estimator.Estimate(cycle, t.node, f, &t.Loss) {
			return way, false
		}
	}
	for _, f := range failures {
		for _, r := range f.Filter.Reasons(cycle, t.node, f) {
			t.reasons++
			way = framework.AppendText(way, string(r.Code), r.Field, r.Subject)
			// Each node has a name of its own, which does not make it a case of its own.
			if f.Specific && r.Found != t.node.Name && r.Subject != corev1.LabelHostname {
				way = framework.AppendText(way, r.Found)
			}
		}
	}
	if t.reasons == 0 {
		t.reasons = 1 // its nominees
	}
	return way, t.reasons <= mostSteps
}

// marksAbsence reports whether the node is down or about to go, so that a pod would bind and not run.
func marksAbsence(t corev1.Taint) bool {
	switch t.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeOutOfService,
		"node.cloudprovider.kubernetes.io/shutdown", "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler":
		return true
	}
	return false
}
