package framework

import (
	"github.com/kubematch/kubematch/internal/index/postings"
)

// FilterAlike is [Cycle.FilterEach] for a filter that reads nothing of a node but the labels with these
// keys. It tries one node for all that agree in them.
func (c *Cycle) FilterAlike(nodes postings.Bits, keys []string) {
	untried, alike := c.CloneBits(nodes), c.NewBits()
	for slot := range nodes.All() {
		if !untried.Has(slot) {
			continue
		}
		n := c.Node(slot)
		copy(alike, untried)
		for _, name := range keys {
			key := c.NodeLabels.Key(name)
			if value, present := n.Labels.Lookup(name); present {
				key.Value(value).Holders.KeepIn(alike)
			} else if key != nil {
				key.Holders.RemoveFrom(alike)
			}
		}
		untried.AndNot(alike)
		c.failures = c.failures[:0]
		c.Filters[c.current].FilterNode(c, n)
		if len(c.failures) == 0 {
			continue
		}
		count := alike.Count()
		c.Feasible.AndNot(alike)
		c.Count -= count
		c.report(count)
	}
}
