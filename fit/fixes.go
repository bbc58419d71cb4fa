package fit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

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
// The smallest come first, and those that lower a request last. Fixes returns none for a pod that
// fits, or if only a blunt change would help: it never tolerates every taint, sets spec.nodeName,
// drops a container or a request, or changes a label that states a fact about a node.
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
		if len(fixes) == mostFixes || slices.ContainsFunc(chosen, m.includes) {
			continue
		}
		if fix, ok := m.fix(pod); ok {
			chosen, fixes = append(chosen, m), append(fixes, fix)
		}
	}
	return fixes
}

// target is the roomiest of the nodes that fail in one way, and so stands for them all.
type target struct {
	node    string
	reasons int
	share   float64 // of the scarcest request that is free there; 1 if there is room
}

func (t *target) compare(other *target) int {
	return cmp.Or(compareCuts(t.share, other.share), cmp.Compare(t.reasons, other.reasons), cmp.Compare(other.share, t.share), cmp.Compare(t.node, other.node))
}

// compareCuts puts what keeps the whole of every request before what does not.
func compareCuts(share, otherShare float64) int {
	return cmp.Compare(int(otherShare), int(share))
}

// targets returns the nodes that are nearest to taking the pod, or none if some node takes it.
func (q *query) targets() []*target {
	var r Result
	if q.check(&r, q.everyNode()); r.count > 0 {
		return nil
	}
	e := q.explainer()
	best := map[string]*target{}
	for _, n := range q.nodes.bySlot {
		reasons := e.explain(n)
		t := &target{node: n.name, reasons: len(reasons), share: q.freeShare(n)}
		if t.share == 0 || slices.ContainsFunc(reasons, beyondRemedy) {
			continue
		}
		if way := signature(reasons); best[way] == nil || t.compare(best[way]) < 0 {
			best[way] = t
		}
	}
	targets := slices.SortedFunc(maps.Values(best), (*target).compare)
	return targets[:min(len(targets), mostTargets)]
}

func (q *query) freeShare(n *nodeRecord) float64 {
	share := 1.0
	for i := range q.demand.Len() {
		_, want := q.demand.At(i)
		if a := n.account(&q.demand, i); want > a.free() {
			share = min(share, keptShare(a.free(), want))
		}
	}
	return share
}

// keptShare stays below 1 even where a float64 cannot tell the two amounts apart.
func keptShare(kept, wanted int64) float64 {
	return min(float64(kept)/float64(wanted), 0.999999)
}

func beyondRemedy(r reason.Reason) bool {
	return r.Code == reason.TooManyPods || r.Code == reason.RepelledByPod || r.Field == "spec.nodeName"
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
