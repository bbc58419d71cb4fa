package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/reason"
)

// Gang is pods that must be placed together. They may be of different shapes.
type Gang struct {
	Pods []*corev1.Pod
	// MinCount is how many must have a place. 0 means all.
	MinCount int
	// TopologyKey, if set, is a label of which all their nodes must have one value.
	TopologyKey string
}

// GangResult is the outcome of [Cluster.CheckGang].
type GangResult struct {
	verdict             reason.Verdict
	nodes               []string
	reasons, notChecked []reason.Reason
}

// Verdict is Yes if enough of the pods have a place, and nothing was left unchecked.
func (r GangResult) Verdict() reason.Verdict { return r.verdict }

// Reasons says what stopped the first pod that had no place, unless enough have one.
func (r GangResult) Reasons() []reason.Reason { return slices.Clone(r.reasons) }

// NotChecked lists what the answer leaves out.
func (r GangResult) NotChecked() []reason.Reason { return slices.Clone(r.notChecked) }

// Nodes returns for each pod its node, or "". All are "" unless MinCount have a place.
func (r GangResult) Nodes() []string { return slices.Clone(r.nodes) }

// CheckGang places the pods one after another, as the scheduler does those of a PodGroup. It changes nothing.
func (c *Cluster) CheckGang(g Gang) GangResult {
	trial, placed := c.Clone(), 0
	r := GangResult{verdict: reason.No, nodes: make([]string, len(g.Pods))}
	for i, pod := range g.Pods {
		node, result := trial.Best(pod)
		r.notChecked = distinct.Append(r.notChecked, result.NotChecked()...)
		if node != "" {
			trial.Bind(pod, node)
			r.nodes[i], placed = node, placed+1
			continue
		}
		if result.Verdict() != reason.No {
			r.verdict = reason.Unknown
		}
		if r.reasons == nil {
			r.reasons = result.Reasons()
			for _, common := range trial.Explain(pod).Summary() {
				r.reasons = append(r.reasons, common.Reason)
			}
		}
	}
	if g.TopologyKey != "" {
		r.notChecked = append(r.notChecked, reason.Reason{Code: reason.NotChecked, Subject: "that the pods share one " + g.TopologyKey})
	}
	switch {
	case placed < cmp.Or(g.MinCount, len(g.Pods)):
		clear(r.nodes)
	case len(r.notChecked) == 0:
		r.verdict, r.reasons = reason.Yes, nil
	default:
		r.verdict, r.reasons = reason.Unknown, nil
	}
	return r
}
