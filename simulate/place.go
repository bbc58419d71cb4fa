package simulate

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// An assessment names only a few nodes, types and warnings, or a review would grow with those times workloads.
const (
	bestNodes    = 10
	nearestNodes = 3
	typesListed  = 60
	likeWarnings = 8
)

// place judges a pod that is admitted: on the nodes, then by preemption, then on the pools.
func (a *Assessment) place(s *store.Store, p *store.Pod) {
	pod := p.Object()
	a.Admission = &Admission{
		Requests: resources.Totals{Release: s.Release}.Of(pod, resources.Request).DeepCopy(), QOS: resources.QOS(pod, s.Release), Priority: p.Priority(),
	}
	result := s.Cluster.Check(pod)
	a.Nodes = &OnNodes{Fit: result.Count(), Total: s.NodeCount(), Message: result.Message()}
	a.Preemption, a.NewNode, a.NoNewNode = nil, nil, nil
	a.NotChecked = store.AppendNew(a.NotChecked, result.NotChecked()...)
	a.RecordedMessage = recordedMessage(pod, result.Message())
	if result.Count() > 0 {
		a.Verdict = Fits
		a.rank(s, p)
		return
	}
	if found, ok := controller.Preempt(s, p); ok {
		a.Preemption = &Preemption{Node: found.Node, BudgetViolations: found.BudgetViolations}
		for _, victim := range found.Victims {
			a.Preemption.Victims = append(a.Preemption.Victims, victim.String())
		}
	}
	if a.Verdict = Provisions; !a.buy(s, p) {
		a.Verdict = Pending
		a.Nodes.addReasons(s.Cluster.Explain(pod))
	}
}

// recordedMessage returns what the scheduler wrote on a pod, unless it starts with our own message.
func recordedMessage(pod *corev1.Pod, ours string) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && (ours == "" || !strings.HasPrefix(c.Message, ours)) {
			return c.Message
		}
	}
	return ""
}

func (a *Assessment) rank(s *store.Store, p *store.Pod) {
	pod := p.Object()
	scores, err := s.Cluster.Rank(pod)
	if err != nil {
		a.NotChecked = append(a.NotChecked, reason.Reason{Code: reason.NotChecked, Field: "spec.affinity.nodeAffinity", Subject: "the scheduler's scoring, which fails: " + err.Error()})
	}
	a.Nodes.Best = slices.Clone(scores[:min(len(scores), bestNodes)])
	if a.Nodes.Room = a.Nodes.Fit; p.Owner.GroupKind != workload.DaemonSet {
		a.Nodes.Room = s.Cluster.Replicas(pod)
	}
}

// buy reports whether a pool would launch a node for the pod.
func (a *Assessment) buy(s *store.Store, p *store.Pod) bool {
	planner := s.Planner()
	// Where there is no node yet, a daemon runs on those that are bought for other pods.
	if !controller.MayBuyFor(p) && (s.NodeCount() > 0 || p.Owner.GroupKind != workload.DaemonSet) {
		return false
	}
	pod := *p.Object()
	if p.Owner.GroupKind == workload.DaemonSet {
		planner, pod.OwnerReferences = s.PlannerWithoutDaemons(), nil
	}
	placement, err := planner.Place(&pod)
	if err == nil && placement.Candidates.Len() == 0 && controller.MayBuyFor(p) {
		placement, _, err = s.PlaceUnknown(&pod)
	}
	if err != nil {
		errors.As(err, &a.NoNewNode)
		return false
	}
	a.NewNode, a.NotChecked = newNodeOf(placement), store.AppendNew(a.NotChecked, placement.NotChecked...)
	return true
}

func newNodeOf(placement nodepool.Placement) *NewNode {
	n := &NewNode{Pool: placement.Pool, Types: []string{}, TypeCount: placement.Candidates.Len()}
	n.InstanceType, n.Offering, _ = placement.Candidates.Cheapest()
	for name := range placement.Candidates.ByPrice() {
		if n.Types = append(n.Types, name); len(n.Types) == typesListed {
			break
		}
	}
	return n
}

func (n *OnNodes) addReasons(explanation fit.Explanation) {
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
