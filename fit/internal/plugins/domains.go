package plugins

import (
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// domainCounts counts pods by the value that their node has for one topology key.
type domainCounts struct {
	key    *postings.Key // nil if no node has it
	counts map[*postings.Label]int
	// kept is set if the counts are the state's, which must not be added to.
	kept *framework.Counts
	// hosts, unless it is nil, has the nodes that were given to add, each of which is a whole domain.
	hosts postings.Bits
	// onPaper is how many pods have been added to the node that is being tried, less those removed.
	onPaper int
}

func newDomainCounts(c *framework.Cycle, key string) domainCounts {
	return domainCounts{key: c.NodeLabels.Key(key), counts: c.NewCounts()}
}

// newHostCounts is newDomainCounts for counts that only add will change. With a key such as the hostname,
// that spares removeOccupied a lookup for each pod.
func newHostCounts(c *framework.Cycle, key string) domainCounts {
	d := newDomainCounts(c, key)
	if d.key != nil && d.key.Unique() {
		d.hosts = c.NewBits()
	}
	return d
}

// add counts pods on the node in a slot, and returns how many: none if the node is in no domain.
func (d *domainCounts) add(c *framework.Cycle, slot, pods int) int {
	domain := c.Domain(slot, d.key)
	if domain == nil {
		return 0
	}
	d.counts[domain] += pods
	if d.hosts != nil {
		d.hosts.Add(slot)
	}
	return pods
}

// at returns a node's domain, or nil, and the number of pods in it.
func (d *domainCounts) at(n *framework.NodeInfo) (*postings.Label, int) {
	domain := n.Labels.Get(d.key)
	if domain == nil {
		return nil, 0
	}
	return domain, d.counts[domain] + d.onPaper
}

func (d *domainCounts) nodesOf(domain *postings.Label) *postings.Set {
	return &d.key.Value(domain.Text).Holders
}

// keepKeyed removes the nodes that are in no domain.
func (d *domainCounts) keepKeyed(nodes postings.Bits) {
	if d.key == nil {
		clear(nodes)
	} else {
		d.key.Holders.KeepIn(nodes)
	}
}

func (d *domainCounts) removeOccupied(nodes postings.Bits) {
	switch {
	case d.kept != nil:
		for _, group := range d.kept.ByCount {
			nodes.AndNot(group.Nodes)
		}
	case d.hosts != nil:
		nodes.AndNot(d.hosts)
	default:
		for domain := range d.counts {
			d.nodesOf(domain).RemoveFrom(nodes)
		}
	}
}

// rejectInvalidRules refuses a pod with a term or a constraint that the API server would have refused.
func rejectInvalidRules(c *framework.Cycle) {
	if err := c.PodRules().Err(); err != nil {
		status := &framework.Status{Code: reason.InvalidTerm, Text: err.Error()}
		c.Reject(status, reason.Reason{Code: status.Code, Field: "spec", Want: status.Text})
	}
}
