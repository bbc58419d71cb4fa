package fit

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/reason"
)

// Impact is what the state of a node means for one pod that runs on it.
type Impact struct {
	Pod types.NamespacedName `json:"pod"`
	// Broken lists the pod's required rules that do not hold: its nodeSelector, node affinity, pod
	// affinity, anti-affinity and spread, and each NoSchedule taint that it does not tolerate.
	// Kubernetes lets such a pod run on.
	Broken []reason.Reason `json:"broken,omitempty"`
	// Lost lists why preferred terms that hold on the node as stored no longer would.
	Lost []reason.Reason `json:"lost,omitempty"`
	// Evicted says whether the node's NoExecute taints evict the pod, and EvictAfter how long after
	// they appear.
	Evicted    bool          `json:"evicted,omitempty"`
	EvictAfter time.Duration `json:"evictAfter,omitempty"`
}

// CheckNode takes a node as it would be after a change of labels or taints, and returns what that
// means for the pods bound to it: those that are affected, sorted. The cluster does not change.
//
// Each pod is judged as if it were to be scheduled there again, among all the others. Rules that are
// broken already are listed too, so passing the node as it is audits its pods. To ask whether
// one more pod fits on a node, use [Cluster.CheckOn].
func (c *Cluster) CheckNode(node *corev1.Node) (impacts []Impact) {
	if node == nil {
		return nil
	}
	stored := c.snapshot()
	before, after := stored.Fork(), stored.Fork()
	after.SupposeNode(node)
	for _, p := range stored.PodsOn(node.Name) {
		pod := p.Object()
		now := after.Audit(p, pod)
		impact := Impact{Pod: p.Name, Broken: now.Broken, Evicted: now.Evicted, EvictAfter: now.EvictAfter}
		// A node that was not there had no preference to lose.
		if len(now.Unmet) > 0 && before.NodeNamed(node.Name) != nil {
			earlier := before.Audit(p, pod)
			for _, field := range slices.Sorted(maps.Keys(now.Unmet)) {
				if len(earlier.Unmet[field]) == 0 {
					impact.Lost = append(impact.Lost, now.Unmet[field]...)
				}
			}
		}
		if impact.Evicted || len(impact.Broken)+len(impact.Lost) > 0 {
			impacts = append(impacts, impact)
		}
	}
	return impacts
}
