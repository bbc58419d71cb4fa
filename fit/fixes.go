package fit

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/reason"
)

const (
	mostFixes = 5
	// mostTargets bounds the work on a cluster whose nodes all fail in different ways.
	mostTargets = 64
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
func (c *Cluster) Fixes(pod *corev1.Pod) []reason.Fix {
	var targets []*target
	c.read(pod, func(q *query) { targets = q.targets() })
	var remedies []*remedy
	for _, t := range targets {
		for _, relabel := range [...]bool{false, true} {
			if m := c.remedy(pod, t.node, relabel); m != nil {
				remedies = append(remedies, m)
			}
		}
	}
	slices.SortStableFunc(remedies, (*remedy).compare)
	var chosen []*remedy
	var fixes []reason.Fix
	for _, m := range remedies {
		if len(chosen) == mostFixes || len(chosen) > 0 && m.lastResort && !chosen[0].lastResort {
			break
		}
		if slices.ContainsFunc(chosen, m.includes) {
			continue
		}
		if fix, ok := m.fix(pod); ok {
			chosen, fixes = append(chosen, m), append(fixes, fix)
		}
	}
	return fixes
}

// loss is what a fix costs the pod. It counts before the size of the fix.
type loss struct {
	lastResort bool
	// share is what is left of the request that is cut most, and 1 if none is.
	share float64
}

func (l *loss) cut(want, kept int64) {
	l.lastResort, l.share = l.lastResort || kept == 0, min(l.share, float64(kept)/float64(want))
}

// grade is equal for losses that are alike: cuts count by how often they halve a request.
func (l loss) grade() float64 {
	const deepest = 64
	halvings := min(deepest, math.Ceil(-math.Log2(l.share)))
	if l.lastResort {
		return deepest + 1 + halvings
	}
	return halvings
}

// target is the roomiest of the nodes that fail in one way, and so stands for them all.
type target struct {
	node string
	loss
	reasons int
}

func (t *target) compare(other *target) int {
	return cmp.Or(cmp.Compare(t.grade(), other.grade()), cmp.Compare(t.reasons, other.reasons), cmp.Compare(other.share, t.share), cmp.Compare(t.node, other.node))
}

// targets returns the nodes that are nearest to taking the pod, or none if some node takes it.
func (q *query) targets() []*target {
	if q.check().count > 0 {
		return nil
	}
	e := q.explainer()
	best := map[string]*target{}
	for _, n := range q.nodes.bySlot {
		reasons := e.explain(n)
		t := q.target(n, reasons)
		if t == nil {
			continue
		}
		if way := signature(reasons); best[way] == nil || t.compare(best[way]) < 0 {
			best[way] = t
		}
	}
	targets := slices.SortedFunc(maps.Values(best), (*target).compare)
	return targets[:min(len(targets), mostTargets)]
}

// target returns nil for a node that no fix can open.
func (q *query) target(n *nodeRecord, reasons []reason.Reason) *target {
	t := &target{node: n.name, reasons: len(reasons), loss: loss{share: 1}}
	if slices.ContainsFunc(n.taints, marksAbsence) {
		return nil
	}
	for _, r := range reasons {
		if r.Code == reason.TooManyPods || r.Field == "spec.nodeName" {
			return nil
		}
		if r.Code == reason.RepelledByPod {
			t.lastResort = true
		}
	}
	for i := range q.demand.Len() {
		_, want := q.demand.At(i)
		switch a := n.account(&q.demand, i); {
		case want <= a.free():
		case a.free() == 0 && i < demand.StandardCount:
			return nil
		default:
			t.cut(want, a.free())
		}
	}
	return t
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

// signature is equal for nodes that need the same changes, but for amounts.
func signature(reasons []reason.Reason) string {
	var text strings.Builder
	for _, r := range reasons {
		text.WriteString(string(r.Code) + "\x00" + r.Field + "\x00" + r.Subject + "\x00")
		if r.Code == reason.TaintNotTolerated || r.Code == reason.SpreadSkew || r.Code == reason.LabelMismatch && r.Subject != corev1.LabelHostname {
			text.WriteString(r.Found + "\x00")
		}
	}
	return text.String()
}
