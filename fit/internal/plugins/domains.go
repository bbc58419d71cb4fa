package plugins

import (
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// domainCounts counts pods by the value that their node has for one topology key.
type domainCounts struct {
	*framework.Counts
	// onPaper is how many pods have been added to the node that is being tried, less those removed.
	onPaper int
}

// at returns the number of pods in a node's domain, which is 0 if it is in none.
func (d *domainCounts) at(n *framework.NodeInfo) int {
	if !d.Keyed(n.Slot) {
		return 0
	}
	return d.At(n.Slot) + d.onPaper
}

// rejectInvalidRules refuses a pod with a term or a constraint that the API server would have refused.
func rejectInvalidRules(c *framework.Cycle) {
	if err := c.PodRules().Err(); err != nil {
		status := &framework.Status{Code: reason.InvalidTerm, Text: err.Error()}
		c.Reject(status, reason.Reason{Code: status.Code, Field: "spec", Want: status.Text})
	}
}
