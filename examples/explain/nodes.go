package main

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

// An entry names only a few nodes, or the report would grow with nodes times workloads.
const (
	bestNodes    = 10
	nearestNodes = 3
)

// onNodes is how one pod fares on the nodes that exist.
type onNodes struct {
	Fit   int `json:"fit"`
	Total int `json:"total"`
	// Best holds the first nodes of the scheduler's ranking.
	Best []fit.NodeScore `json:"best,omitempty"`
	// Room is how many new replicas fit together.
	Room int `json:"room"`

	// Message is the scheduler's, when no node fits.
	Message string             `json:"message,omitempty"`
	Reasons []fit.CommonReason `json:"reasons,omitempty"`
	// Nearest holds the nodes on which the fewest rules fail.
	Nearest []fit.NodeReasons `json:"nearest,omitempty"`
}

type preemption struct {
	Node             string   `json:"node"`
	Victims          []string `json:"victims"`
	BudgetViolations int      `json:"budgetViolations,omitempty"`
}

func (w *world) explainNodes(e *entry, s *subject, pod *corev1.Pod) {
	result := w.cluster.Check(pod)
	e.Nodes = &onNodes{Fit: result.Count(), Total: len(w.nodes), Message: result.Message()}
	e.noteUnchecked(result.NotChecked())
	if result.Count() == 0 {
		e.Preemption = w.preempt(pod)
		return
	}
	scores, err := w.cluster.Rank(pod)
	if err != nil {
		e.noteUnchecked([]reason.Reason{{Code: reason.NotChecked, Field: "spec.affinity.nodeAffinity", Subject: "the scheduler's scoring, which fails: " + err.Error()}})
	}
	e.Nodes.Best = slices.Clone(scores[:min(len(scores), bestNodes)])
	if e.Nodes.Room = result.Count(); !s.isDaemon() {
		e.Nodes.Room = w.cluster.Replicas(pod)
	}
}

func (w *world) preempt(pod *corev1.Pod) *preemption {
	found, ok := w.cluster.Preempt(pod, w.budgets...)
	if !ok {
		return nil
	}
	p := &preemption{Node: found.Node, BudgetViolations: found.BudgetViolations}
	for _, victim := range found.Victims {
		p.Victims = append(p.Victims, victim.String())
	}
	return p
}

func (n *onNodes) addReasons(explanation fit.Explanation) {
	n.Reasons = explanation.Summary()
	nodes := make([]distance, len(explanation.Nodes))
	for i, node := range explanation.Nodes {
		nodes[i] = distanceOf(node)
	}
	slices.SortFunc(nodes, func(a, b distance) int {
		return cmp.Or(cmp.Compare(a.faults, b.faults), cmp.Compare(b.supplied, a.supplied), cmp.Compare(a.node.Node, b.node.Node))
	})
	for _, d := range nodes[:min(len(nodes), nearestNodes)] {
		if d.faults == nodes[0].faults {
			n.Nearest = append(n.Nearest, d.node)
		}
	}
}

// distance is how far a node is from taking a pod.
type distance struct {
	node   fit.NodeReasons
	faults int
	// supplied sums, over the resources that are short, the share of the request that is free.
	supplied float64
}

func distanceOf(node fit.NodeReasons) distance {
	// A node that the pod does not select was not meant for it.
	const unselected = 10
	d := distance{node: node, faults: len(node.Reasons)}
	for _, r := range node.Reasons {
		switch r.Code {
		case reason.LabelMismatch, reason.LabelMissing, reason.NodeNameMismatch:
			d.faults += unselected
		case reason.InsufficientResource:
			d.supplied += approximately(r.Found) / approximately(r.Want)
		}
	}
	return d
}

func approximately(amount string) float64 {
	quantity, _ := resource.ParseQuantity(amount) // A reason's amounts are printed quantities.
	return quantity.AsApproximateFloat64()
}
