package fit

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit/internal/gang"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
)

// Gang is pods that must be placed together.
type Gang struct {
	// Pods may be of different shapes. Each entry is a pod of its own, even if it has no name or that of an
	// earlier one. A nil pod fits nowhere.
	Pods []*corev1.Pod
	// MinCount is how many must have a place. 0 or less means all.
	MinCount int
	// TopologyKey, if set, is a label of which all their nodes must have one value.
	TopologyKey string
}

// GangResult is the outcome of [Cluster.CheckGang].
type GangResult struct {
	verdict             reason.Verdict
	nodes               []string
	rearranged          bool
	reasons, notChecked []reason.Reason
}

// Verdict is Yes if enough of the pods have a place, and nothing was left unchecked. It is No if no order
// and no choice of nodes gives enough of them one. Otherwise it is Unknown, and [GangResult.NotChecked] says why.
func (r GangResult) Verdict() reason.Verdict { return r.verdict }

// Reasons is empty if enough pods have a place. Otherwise the first, [reason.GangDoesNotFit], says for how
// many one was found. The others say what stopped the next pod, as [Explanation.Summary] does.
func (r GangResult) Reasons() []reason.Reason { return slices.Clone(r.reasons) }

// NotChecked lists what the answer leaves out.
func (r GangResult) NotChecked() []reason.Reason { return slices.Clone(r.notChecked) }

// Nodes returns for each pod its node, or "". All are "" unless MinCount have a place.
func (r GangResult) Nodes() []string { return slices.Clone(r.nodes) }

// Rearranged reports whether the pods have a place only because other orders and nodes were tried.
// kube-scheduler tries none, so it may leave such a PodGroup pending.
func (r GangResult) Rearranged() bool { return r.rearranged }

// CheckGang reports whether enough of the pods fit together. It changes nothing.
//
// It first gives each pod in turn its best node, as kube-scheduler does for a PodGroup. If too few get one,
// it counts whether the nodes could hold enough at all, and then tries other orders and nodes. That search
// is bounded, so a large gang of mixed pods that nearly fits can be Unknown.
//
// A pod that the cluster holds on its spec.nodeName has its place, and decides the value of the TopologyKey.
// Any other pod that the cluster holds is placed anew.
func (c *Cluster) CheckGang(g Gang) GangResult {
	need := g.MinCount
	if need <= 0 {
		need = len(g.Pods)
	}
	found := gang.Place(c.snapshot().Fork(), g.Pods, need, g.TopologyKey)
	r := GangResult{verdict: reason.Yes, nodes: found.Nodes, rearranged: found.Rearranged, notChecked: found.Unchecked}
	if !found.Enough {
		r.verdict, r.reasons = reason.No, whyNoGang(g, need, found)
		clear(r.nodes)
	}
	if len(r.notChecked) > 0 {
		r.verdict = reason.Unknown
	}
	return r
}

func whyNoGang(g Gang, need int, found gang.Outcome) []reason.Reason {
	reasons := []reason.Reason{{Code: reason.GangDoesNotFit, Subject: g.TopologyKey, Want: strconv.Itoa(need), Found: strconv.Itoa(found.Placed)}}
	if found.Next >= 0 {
		reasons[0].Field = "pods[" + strconv.Itoa(found.Next) + "]"
		if pod := g.Pods[found.Next]; pod != nil && pod.Name != "" {
			reasons[0].Object = "Pod/" + object.Name(pod.Namespace, pod.Name).String()
		}
	}
	var e Explanation
	for _, onNode := range found.Refusals {
		e.Nodes = append(e.Nodes, NodeReasons{Reasons: onNode})
	}
	for _, common := range e.Summary() {
		reasons = append(reasons, common.Reason)
	}
	return reasons
}
