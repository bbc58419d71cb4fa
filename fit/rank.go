package fit

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/taint"
)

const topScore = 100

// NodeScore is how well a node suits a pod. Each plugin's part is from 0 to 100 and unweighted, and
// is 0 where the scheduler skips the plugin.
type NodeScore struct {
	Node string `json:"node"`
	// Total is the sum with the default weights: 3 for TaintToleration; 2 for NodeAffinity,
	// InterPodAffinity and PodTopologySpread; 1 for the others.
	Total              int64 `json:"total"`
	NodeAffinity       int64 `json:"nodeAffinity"`
	TaintToleration    int64 `json:"taintToleration"`
	InterPodAffinity   int64 `json:"interPodAffinity"`
	PodTopologySpread  int64 `json:"podTopologySpread"`
	NodeResourcesFit   int64 `json:"nodeResourcesFit"`
	BalancedAllocation int64 `json:"balancedAllocation"`
}

// Rank returns the nodes that take the pod, best first and ties by name. It fails, as the scheduler
// does, if there is a choice to make and a preferred node affinity term is invalid.
//
// It leaves out ImageLocality, and the soft spread that the scheduler gives by default to the pods
// of a Service or a controller. It scores all feasible nodes, where the scheduler samples them in
// clusters of more than 100.
func (c *Cluster) Rank(pod *corev1.Pod) (scores []NodeScore, err error) {
	c.read(pod, func(q *query) {
		scores, err = q.rank(q.check().feasible)
	})
	slices.SortFunc(scores, func(a, b NodeScore) int {
		if a.Total != b.Total {
			return cmp.Compare(b.Total, a.Total)
		}
		return cmp.Compare(a.Node, b.Node)
	})
	return scores, err
}

func (q *query) rank(feasible postings.Bits) ([]NodeScore, error) {
	var nodes []*nodeRecord
	for slot := range feasible.All() {
		nodes = append(nodes, q.nodes.bySlot[slot])
	}
	if len(nodes) == 0 {
		return nil, nil
	}
	var errs []error
	for _, term := range affinity.CompileNode(&q.pod.Spec).Preferred() {
		errs = append(errs, term.Err())
	}
	if err := errors.Join(errs...); err != nil && len(nodes) > 1 {
		return nil, err
	}
	preference, penalty := q.scoreNodeAffinity(nodes), q.scoreTaints(nodes)
	company, spread := q.scorePodAffinity(nodes), q.scoreSpread(nodes)
	wanted, scores := q.scoredRequests(), make([]NodeScore, len(nodes))
	for i, n := range nodes {
		s := NodeScore{
			Node: n.name, NodeAffinity: preference[i], TaintToleration: topScore - penalty[i],
			InterPodAffinity: company[i], PodTopologySpread: spread[i],
			NodeResourcesFit: scoreRoom(n, wanted), BalancedAllocation: q.scoreBalance(n),
		}
		s.Total = 3*s.TaintToleration + 2*(s.NodeAffinity+s.InterPodAffinity+s.PodTopologySpread) + s.NodeResourcesFit + s.BalancedAllocation
		scores[i] = s
	}
	return scores, nil
}

// shareOfHighest scales raw values, in place, so that the highest is 100.
func shareOfHighest(raw []int64) []int64 {
	highest := slices.Max(raw)
	for i := range raw {
		if highest > 0 {
			raw[i] = topScore * raw[i] / highest
		}
	}
	return raw
}

func (q *query) scoreNodeAffinity(nodes []*nodeRecord) []int64 {
	raw := make([]int64, len(nodes))
	if a := q.pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		for _, p := range a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			matching := q.spare[1]
			matching.Fill(len(q.nodes.bySlot))
			q.keepTerm(matching, &p.Preference)
			for i, n := range nodes {
				if matching.Has(n.slot) {
					raw[i] += int64(p.Weight)
				}
			}
		}
	}
	return shareOfHighest(raw)
}

func (q *query) scoreTaints(nodes []*nodeRecord) []int64 {
	raw := make([]int64, len(nodes))
	for i, n := range nodes {
		raw[i] = int64(taint.Penalty(q.pod.Spec.Tolerations, n.taints, q.cluster.options...))
	}
	return shareOfHighest(raw)
}

// scoredRequests is the pod's cpu and memory for NodeResourcesFit, whose score leaves out the pod-level
// requests of the incoming pod, though not those of the pods on the node.
func (q *query) scoredRequests() [2]int64 {
	if q.pod.Spec.Resources == nil {
		return q.demand.Scored
	}
	plain := &corev1.Pod{Spec: q.pod.Spec}
	plain.Spec.Resources = nil
	return demand.Incoming(plain).Scored
}

// scoreRoom is the scheduler's LeastAllocated strategy.
func scoreRoom(n *nodeRecord, wanted [2]int64) int64 {
	var total, resources int64
	for i, want := range wanted {
		if allocatable := n.standard[i].allocatable; allocatable > 0 {
			left := max(allocatable-amount.Add(n.scored[i].value(), want), 0)
			high, low := bits.Mul64(uint64(left), topScore)
			share, _ := bits.Div64(high, low, uint64(allocatable))
			total += int64(share)
			resources++
		}
	}
	return total / max(resources, 1)
}

// scoreBalance favours the nodes whose cpu and memory would be used to the same degree.
func (q *query) scoreBalance(n *nodeRecord) int64 {
	if q.demand.Standard[demand.CPU] == 0 && q.demand.Standard[demand.Memory] == 0 {
		return 0
	}
	var used [2]float64
	for i := range used {
		a := &n.standard[i]
		if a.allocatable == 0 {
			return topScore
		}
		used[i] = min(float64(amount.Add(a.requested.value(), q.demand.Standard[i]))/float64(a.allocatable), 1)
	}
	return int64((1 - math.Abs((used[0]-used[1])/2)) * topScore)
}
