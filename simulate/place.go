package simulate

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// An assessment names only a few nodes and types, or a review would grow with those times workloads.
const (
	bestNodes    = 10
	nearestNodes = 3
	typesListed  = 60
)

// place judges a pod that is admitted: on the nodes, then by preemption, then on the pools.
func (a *Assessment) place(s *store.Store, p *store.Pod) {
	pod := p.Object()
	a.Admission = &Admission{
		Requests: resources.Totals{Release: s.Release}.Of(pod, resources.Request).DeepCopy(), QOS: resources.QOS(pod, s.Release), Priority: p.Priority(),
	}
	result := s.Cluster.Check(pod)
	a.Nodes = &OnNodes{Fit: result.Count(), Total: s.Nodes.Len(), Message: result.Message()}
	a.Preemption, a.NewNode, a.NoNewNode = nil, nil, nil
	a.NotChecked = distinct.Append(a.NotChecked, result.NotChecked()...)
	a.RecordedMessage = recordedMessage(pod, result.Message())
	if result.Count() > 0 {
		a.Verdict = Fits
		a.rank(s, p)
		return
	}
	if s.Pods.MayPreempt(p) {
		if found, ok := s.Cluster.Preempt(pod, s.Budgets.All()...); ok {
			a.Preemption = &Preemption{Node: found.Node, BudgetViolations: found.BudgetViolations}
			for _, victim := range found.Victims {
				a.Preemption.Victims = append(a.Preemption.Victims, victim.String())
			}
		}
	}
	a.Verdict = Provisions
	bought := a.buy(s, p)
	if !bought {
		a.Verdict = Pending
		a.Nodes.addReasons(s, pod, a.Admission.Requests)
		a.Warnings = distinct.Append(a.Warnings, whyUnbound(s, p)...)
	}
}

// refuse notes that the server does not take the pod, or its workload.
func (a *Assessment) refuse(refusal *store.Refusal) {
	a.Verdict, a.Admission = Refused, &Admission{Refusal: refusal.Err.Error(), Reasons: reason.Of(refusal.Err)}
	a.Nodes, a.Preemption, a.NewNode, a.NoNewNode = nil, nil, nil, nil
}

// hasPlace reports whether the one pod that was judged would get a node.
func (a *Assessment) hasPlace() bool {
	return a.Verdict == Fits || a.Verdict == Provisions || a.Preemption != nil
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
	a.Nodes.Room = a.Nodes.Fit
	if p.Owner.GroupKind != kinds.DaemonSet {
		a.Nodes.Room = s.Cluster.Replicas(s.Workloads.Get(p.Owner).AnyReplica(pod))
	}
}

// buy reports whether a pool would launch a node for the pod.
func (a *Assessment) buy(s *store.Store, p *store.Pod) bool {
	planner := s.Pools.Planner()
	// Where there is no node yet, a daemon runs on those that are bought for other pods.
	if !controller.MayBuyFor(p) && (s.Nodes.Len() > 0 || p.Owner.GroupKind != kinds.DaemonSet) {
		return false
	}
	pod := *p.Object()
	if p.Owner.GroupKind == kinds.DaemonSet {
		planner, pod.OwnerReferences = s.Pools.PlannerWithoutDaemons(), nil
	}
	placement, err := planner.Place(&pod)
	if err != nil {
		errors.As(err, &a.NoNewNode)
		return false
	}
	a.NewNode, a.NotChecked = newNodeOf(placement), distinct.Append(a.NotChecked, placement.NotChecked...)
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

// addReasons says why no node takes the pod, and which come nearest.
func (n *OnNodes) addReasons(s *store.Store, pod *corev1.Pod, requests corev1.ResourceList) {
	explanation := s.Cluster.Explain(pod)
	n.Reasons = explanation.Summary()
	var devices map[string][]*resourcev1.ResourceSlice
	if len(pod.Spec.ResourceClaims) > 0 {
		devices = s.SlicesByNode()
	}
	fewest := math.MaxInt
	var nearest []fit.NodeReasons
	for _, node := range explanation.Nodes {
		switch d := distance(s.Nodes.Get(node.Node), len(devices[node.Node]) > 0, node.Reasons); {
		case d < fewest:
			fewest, nearest = d, append(nearest[:0], node)
		case d == fewest:
			nearest = append(nearest, node)
		}
	}
	shares := make(map[string]float64, len(nearest))
	for _, node := range nearest {
		shares[node.Node] = freeShare(s.Cluster, node, requests)
	}
	slices.SortFunc(nearest, func(a, b fit.NodeReasons) int {
		return cmp.Or(cmp.Compare(shares[b.Node], shares[a.Node]), cmp.Compare(a.Node, b.Node))
	})
	n.Nearest = slices.Clone(nearest[:min(len(nearest), nearestNodes)])
}

// distance is how far a node is from taking a pod. One that the pod does not select, or that has none of a
// resource such as GPUs, was not meant for it.
func distance(node *corev1.Node, hasDevices bool, reasons []reason.Reason) int {
	const notMeant = 10
	d := len(reasons)
	for _, r := range reasons {
		switch r.Code {
		case reason.LabelMismatch, reason.LabelMissing, reason.NodeNameMismatch:
			d += notMeant
		case reason.NoDeviceMatches:
			if !hasDevices {
				d += notMeant
			}
		case reason.InsufficientResource:
			if node != nil && !resources.Has(node.Status.Allocatable, corev1.ResourceName(r.Subject)) {
				d += notMeant
			}
		}
	}
	return d
}

// freeShare sums, over the resources that a node is short of, the share of the request that is free.
func freeShare(cluster *fit.Cluster, node fit.NodeReasons, requests corev1.ResourceList) (share float64) {
	var free corev1.ResourceList
	for _, r := range node.Reasons {
		name := corev1.ResourceName(r.Subject)
		if wanted := amount.Of(name, requests[name]); r.Code == reason.InsufficientResource && wanted > 0 {
			if free == nil {
				free = cluster.Free(node.Node)
			}
			share += float64(amount.Of(name, free[name])) / float64(wanted)
		}
	}
	return share
}
