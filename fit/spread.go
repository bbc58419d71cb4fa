package fit

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit/internal/plugins"
)

// SpreadCount is where the pods of one topology spread constraint are.
type SpreadCount struct {
	Constraint affinity.Spread `json:"constraint"`
	// Domains has the number of counted pods for each eligible value of the topology key, 0 included.
	Domains map[string]int `json:"domains"`
}

// SpreadCounts returns the counts of each of the pod's spread constraints, or of the scheduler's default
// ones if it has none. Required constraints come first. The counts are of the cluster as it is, so a bound
// pod is among them.
func (c *Cluster) SpreadCounts(pod *corev1.Pod) (counts []SpreadCount) {
	if pod == nil {
		return nil
	}
	unnamed := *pod
	unnamed.Name, unnamed.Spec.NodeName = "", ""
	cycle := c.snapshot().Schedule(&unnamed)
	defer cycle.Done()
	plugins.SpreadCounts(cycle, func(constraint affinity.Spread, domains map[string]int) {
		counts = append(counts, SpreadCount{constraint, domains})
	})
	return counts
}
