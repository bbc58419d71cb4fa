package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// NodeScore is how well a node suits a pod. Each plugin's part is from 0 to 100 and unweighted, and
// is 0 where the scheduler skips the plugin.
type NodeScore struct {
	Node string `json:"node"`
	// Total is the sum with the profile's weights. By default those are 3 for TaintToleration; 2 for
	// NodeAffinity, InterPodAffinity, PodTopologySpread and DynamicResources; and 1 for the others.
	Total              int64 `json:"total"`
	NodeAffinity       int64 `json:"nodeAffinity"`
	TaintToleration    int64 `json:"taintToleration"`
	InterPodAffinity   int64 `json:"interPodAffinity"`
	PodTopologySpread  int64 `json:"podTopologySpread"`
	NodeResourcesFit   int64 `json:"nodeResourcesFit"`
	BalancedAllocation int64 `json:"balancedAllocation"`
	ImageLocality      int64 `json:"imageLocality,omitempty"`
	VolumeBinding      int64 `json:"volumeBinding,omitempty"`
	DynamicResources   int64 `json:"dynamicResources,omitempty"`
	// NotChecked is true if the answer leaves something out: [Result.NotChecked] says what.
	NotChecked bool `json:"notChecked,omitempty"`
}

// part returns the field of a plugin's score, or nil for one that only adds to the total.
func (s *NodeScore) part(plugin string) *int64 {
	switch plugin {
	case "NodeAffinity":
		return &s.NodeAffinity
	case "TaintToleration":
		return &s.TaintToleration
	case "InterPodAffinity":
		return &s.InterPodAffinity
	case "PodTopologySpread":
		return &s.PodTopologySpread
	case "NodeResourcesFit":
		return &s.NodeResourcesFit
	case "NodeResourcesBalancedAllocation":
		return &s.BalancedAllocation
	case "ImageLocality":
		return &s.ImageLocality
	case "VolumeBinding":
		return &s.VolumeBinding
	case "DynamicResources":
		return &s.DynamicResources
	}
	return nil
}

// Rank returns the nodes that take the pod, best first and ties by name. It fails where the scheduler
// does: for a [Result.Err], or if there is a choice to make and a preferred node affinity term is invalid.
//
// It scores all feasible nodes, where the scheduler samples them in clusters of more than 100.
func (c *Cluster) Rank(pod *corev1.Pod) (ranked []NodeScore, err error) {
	r := c.ask(pod, func(cycle *framework.Cycle) {
		ranked = slices.Grow(ranked, cycle.Count)
		positions := make([]int, cycle.Total)
		for slot := range cycle.Feasible.All() {
			positions[slot], ranked = len(ranked), append(ranked, NodeScore{Node: cycle.Names.At(slot)})
		}
		err = cycle.Score(func(plugin string, weight int64, slot int, score int64) {
			s := &ranked[positions[slot]]
			s.Total += weight * score
			if part := s.part(plugin); part != nil {
				*part = score
			}
		})
	})
	err = cmp.Or(r.Err(), err)
	if err != nil {
		return nil, err
	}
	for i := range ranked {
		ranked[i].NotChecked = len(r.diagnosis.Unchecked) > 0
	}
	slices.SortFunc(ranked, func(a, b NodeScore) int {
		if a.Total != b.Total {
			return cmp.Compare(b.Total, a.Total)
		}
		return cmp.Compare(a.Node, b.Node)
	})
	return ranked, nil
}

// Best returns the first node of [Cluster.Rank], or "" if there is none, and the result of [Cluster.Check].
// If scoring fails, that is the result's error.
func (c *Cluster) Best(pod *corev1.Pod) (node string, r Result) {
	if pod == nil {
		return "", noPod()
	}
	c.borrow(always, func(s *framework.State) {
		cycle := s.Start(pod)
		defer cycle.Done()
		cycle.Run()
		node = cycle.Best()
		r.take(cycle)
	})
	return node, r
}
