package fit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/internal/unchecked"
	"github.com/kubematch/kubematch/reason"
)

// wording gives each cause its code, and the scheduler's text.
var wording = [causeCount]struct {
	code reason.Code
	text string
}{
	notNamed:           {reason.NodeNameMismatch, "node(s) didn't satisfy plugin(s) [NodeAffinity]"},
	cordoned:           {reason.NodeCordoned, "node(s) were unschedulable"},
	otherName:          {reason.NodeNameMismatch, "node(s) didn't match the requested node name"},
	tainted:            {reason.TaintNotTolerated, "node(s) had untolerated taint(s)"},
	unselected:         {reason.LabelMismatch, "node(s) didn't match Pod's node affinity/selector"},
	portTaken:          {reason.HostPortTaken, "node(s) didn't have free ports for the requested pod ports"},
	tooManyPods:        {reason.TooManyPods, "Too many pods"},
	insufficient:       {reason.InsufficientResource, "Insufficient "},
	spreadKeyMissing:   {reason.TopologyKeyMissing, "node(s) didn't match pod topology spread constraints (missing required label)"},
	spreadSkewed:       {reason.SpreadSkew, "node(s) didn't match pod topology spread constraints"},
	affinityUnmet:      {reason.PodAffinityUnmet, "node(s) didn't match pod affinity rules"},
	antiAffinityBroken: {reason.PodAntiAffinityConflict, "node(s) didn't match pod anti-affinity rules"},
	repelled:           {reason.RepelledByPod, "node(s) didn't satisfy existing pods anti-affinity rules"},
}

// Result is the outcome of a check. It does not change when the cluster does. The zero value is that
// of a cluster without nodes.
type Result struct {
	census
	names     []string // by slot
	feasible  postings.Snapshot
	unchecked unchecked.Parts
}

// start notes what the pod alone decides.
func (r *Result) start(pod *corev1.Pod) {
	if pod == nil {
		r.refusal = "no pod was given"
	} else {
		r.unchecked = unchecked.In(&pod.Spec)
	}
}

// finish copies a sieve out of the query's working memory.
func (r *Result) finish(q *query, s *sieve) {
	r.census, r.names = s.census, q.nodes.shareNames()
	r.feasible.Take(s.feasible)
}

// Count returns the number of nodes that take the pod.
func (r Result) Count() int { return r.count }

// Feasible returns the names of the nodes that take the pod, sorted.
func (r Result) Feasible() []string {
	names := make([]string, 0, r.count)
	for slot := range r.feasible.Bits().All() {
		names = append(names, r.names[slot])
	}
	slices.Sort(names)
	return names
}

// NotChecked lists what the answer leaves out for this pod, such as its volumes. The real scheduler
// may still refuse a node over these.
func (r Result) NotChecked() []reason.Reason { return r.unchecked.Reasons() }

// Rejection is one entry of the scheduler's message. It holds no detail of any node.
type Rejection struct {
	// Code names the filter. LabelMismatch stands for any failure of the nodeSelector or the node
	// affinity; [Cluster.Explain] tells those apart.
	Code reason.Code `json:"code"`
	// Resource is set for InsufficientResource.
	Resource corev1.ResourceName `json:"resource,omitempty"`
	// Text is the scheduler's wording.
	Text  string `json:"text"`
	Nodes int    `json:"nodes"`
}

// Rejections counts the other nodes under the first filter that each fails, in the order of the
// filters. A node that lacks several resources counts once for each.
func (r Result) Rejections() []Rejection {
	var all []Rejection
	add := func(c cause, resource corev1.ResourceName, nodes int) {
		if nodes > 0 {
			all = append(all, Rejection{Code: wording[c].code, Resource: resource, Text: wording[c].text + string(resource), Nodes: nodes})
		}
	}
	if r.refusal != "" && r.total > 0 {
		return []Rejection{{Code: reason.MatchesNothing, Text: r.refusal, Nodes: r.total}}
	}
	for c := range causeCount {
		add(c, "", int(r.rejected[c]))
		if c != insufficient {
			continue
		}
		for i, nodes := range r.lacking {
			add(c, demand.StandardName(i), int(nodes))
		}
		for _, s := range slices.SortedFunc(slices.Values(r.scalars), func(a, b shortage) int { return strings.Compare(string(a.resource), string(b.resource)) }) {
			add(c, s.resource, s.nodes)
		}
	}
	return all
}

// Message returns the scheduler's message for a pod that fits nowhere, such as "0/3 nodes are
// available: 3 Insufficient cpu.", without what preemption appends. It is empty if the pod fits.
func (r Result) Message() string {
	switch {
	case r.count > 0:
		return ""
	case r.total == 0 && r.refusal != "":
		return r.refusal
	case r.total == 0:
		return "no nodes available to schedule pods"
	case r.refusal != "":
		return fmt.Sprintf("0/%d nodes are available: %s.", r.total, r.refusal)
	}
	var entries []string
	for _, rejection := range r.Rejections() {
		entries = append(entries, fmt.Sprintf("%d %s", rejection.Nodes, rejection.Text))
	}
	slices.Sort(entries) // as text, so 10 comes before 2
	return fmt.Sprintf("0/%d nodes are available: %s.", r.total, strings.Join(entries, ", "))
}
