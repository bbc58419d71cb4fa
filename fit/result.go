package fit

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// Result is the outcome of a check. It does not change when the cluster does. The zero value is that
// of a cluster without nodes.
type Result struct {
	diagnosis framework.Diagnosis
	names     *framework.Names
	feasible  postings.Snapshot
}

func noPod() (r Result) {
	r.diagnosis.Hold(&framework.Status{Code: reason.MatchesNothing, Text: "no pod was given"})
	return r
}

// take copies the outcome out of a cycle's working memory.
func (r *Result) take(c *framework.Cycle) {
	r.diagnosis, r.names = c.Diagnosis, c.Names.Share()
	r.diagnosis.Unchecked = c.SortedUnchecked()
	r.feasible.Take(c.Feasible)
}

// Verdict is Yes if a node fits and nothing was left unchecked. It is No if none fits, and what was left
// unchecked could only have refused more. Otherwise it is Unknown, and [Result.NotChecked] says why.
func (r Result) Verdict() reason.Verdict {
	switch d := &r.diagnosis; {
	case d.Count > 0 && len(d.Unchecked) == 0:
		return reason.Yes
	case d.Count == 0 && (d.Held || !d.Doubtful):
		return reason.No
	}
	return reason.Unknown
}

// Count returns the number of nodes that take the pod.
func (r Result) Count() int { return r.diagnosis.Count }

// Has reports whether a node takes the pod.
func (r Result) Has(node string) bool {
	if r.Count() == 0 {
		return false
	}
	slot, found := r.names.Slot(node)
	return found && r.feasible.Bits().Has(slot)
}

// All yields the names of the nodes that take the pod, without sorting them. They come in the order in
// which they were first set, but that deleting a node moves the newest into its place.
func (r Result) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for slot := range r.feasible.Bits().All() {
			if !yield(r.names.At(slot)) {
				return
			}
		}
	}
}

// Feasible returns the names of the nodes that take the pod, sorted.
func (r Result) Feasible() []string {
	if r.Count() == 0 {
		return []string{}
	}
	return r.names.Sorted(r.feasible.Bits(), r.Count())
}

// Tried is false for a pod that the scheduler keeps out of its queue, such as one with scheduling gates.
// No node is then feasible.
func (r Result) Tried() bool { return !r.diagnosis.Held }

// Err is not nil where the scheduler reports an error, as opposed to an unschedulable pod. No node is
// then feasible.
func (r Result) Err() error { return r.diagnosis.Err }

// Reasons says why the pod is refused as a whole, if it is. For the reasons of each node, see
// [Cluster.Explain].
func (r Result) Reasons() []reason.Reason { return slices.Clone(r.diagnosis.Reasons) }

// NotChecked lists what the answer leaves out for this pod, such as a claim that was not set. The real
// scheduler may decide otherwise over these.
func (r Result) NotChecked() []reason.Reason { return slices.Clone(r.diagnosis.Unchecked) }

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
func (r Result) Rejections() (all []Rejection) {
	switch d := &r.diagnosis; {
	case d.Total == 0 || d.Err != nil:
		return nil
	case d.Rejection != nil:
		return []Rejection{{Code: d.Rejection.Code, Text: d.Rejection.Text, Nodes: d.Total}}
	}
	for _, e := range r.diagnosis.Entries() {
		all = append(all, Rejection{Code: e.Code, Resource: e.Resource, Text: e.Text, Nodes: int(e.Nodes)})
	}
	return all
}

// Message returns the scheduler's message for a pod that fits nowhere, such as "0/3 nodes are
// available: 3 Insufficient cpu.", without what preemption appends. It is empty if the pod fits.
func (r Result) Message() string {
	d := &r.diagnosis
	switch {
	case d.Count > 0:
		return ""
	case d.Held:
		return d.Rejection.Text
	case d.Total == 0:
		return "no nodes available to schedule pods"
	case d.Err != nil:
		return d.Err.Error()
	case d.Rejection != nil:
		return fmt.Sprintf("0/%d nodes are available: %s.", d.Total, d.Rejection.Text)
	}
	var entries []string
	for _, e := range d.Entries() {
		entries = append(entries, fmt.Sprintf("%d %s", e.Nodes, e.Text))
	}
	slices.Sort(entries) // as text, so 10 comes before 2
	return fmt.Sprintf("0/%d nodes are available: %s.", d.Total, strings.Join(entries, ", "))
}

// String returns the message, or how many nodes take the pod, and then what was not checked.
func (r Result) String() string {
	text := r.Message()
	if r.Count() > 0 {
		text = fmt.Sprintf("%d/%d nodes are available.", r.Count(), r.diagnosis.Total)
	}
	for _, unchecked := range r.diagnosis.Unchecked {
		text += " (" + unchecked.String() + ")"
	}
	return text
}
