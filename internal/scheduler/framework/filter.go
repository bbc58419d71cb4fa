package framework

import (
	"cmp"
	"slices"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/reason"
)

// Refill makes every node feasible again, and forgets why any was not.
func (c *Cycle) Refill() {
	c.Feasible.Fill(c.nodes.Len())
	c.Count, c.Total, c.few, c.more = c.nodes.Len(), c.nodes.Len(), [len(c.few)]Entry{}, nil
}

// Restrict takes the nodes that are left in Feasible to be all that were asked about.
func (c *Cycle) Restrict() {
	c.Count = c.Feasible.Count()
	c.Total = c.Count
}

// Narrow lets a PreFilter say that only the named nodes are tried. The others get the status.
func (c *Cycle) Narrow(status *Status, names ...string) {
	if c.narrowed == nil {
		c.narrowed, c.outside = c.AllNodes(), status
	}
	c.KeepNamed(c.narrowed, names...)
}

// Run leaves the nodes that pass every filter in Feasible, and counts the others under the first
// that they fail.
func (c *Cycle) Run() {
	if c.narrow() {
		apart := c.setApart()
		for i := 0; i < len(c.Filters) && c.Count > 0; i++ {
			c.runFilter(i)
		}
		for slot := range apart.All() {
			c.admit(c.Node(slot))
		}
		for i := 0; c.Count == 0 && i < len(c.ifRefused); i++ {
			c.Doubt(c.ifRefused[i])
		}
	}
	c.clearIfRefused()
}

// setApart takes the nodes out of Feasible that must be tried one by one, as the plugins' indexes leave out
// nominated pods, and have [Cycle.Own].
func (c *Cycle) setApart() postings.Bits {
	nominees, own := c.withNominees.Len() > 0 && !c.Kubelet, c.Own != nil && c.Feasible.Has(c.ownSlot)
	if !nominees && !own {
		return nil
	}
	apart := c.NewBits()
	if nominees {
		c.withNominees.AddTo(apart)
	}
	if own {
		apart.Add(c.ownSlot)
	}
	apart.And(c.Feasible)
	c.Feasible.AndNot(apart)
	c.Count = c.Feasible.Count()
	return apart
}

// DoubtRefusal notes something that the answer leaves out, and that could only let the pod onto more nodes.
// It counts if no node is left.
func (c *Cycle) DoubtRefusal(r reason.Reason) { c.ifRefused = distinct.Append(c.ifRefused, r) }

// SortedUnchecked returns what was not checked. What was noted from node to node is sorted, as the order of the nodes
// is an accident.
func (c *Cycle) SortedUnchecked() []reason.Reason {
	if len(c.Unchecked) > c.ordered+1 {
		slices.SortFunc(c.Unchecked[c.ordered:], func(a, b reason.Reason) int {
			return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Object, b.Object))
		})
	}
	return slices.Clone(c.Unchecked)
}

// RunNodeOnly leaves in Feasible the nodes that no other pod's coming or going could rule out.
func (c *Cycle) RunNodeOnly() {
	c.Refill()
	if c.narrow() {
		for i, f := range c.Filters {
			if IsNodeOnly(f) {
				c.runFilter(i)
			}
		}
	}
	c.clearIfRefused()
}

func (c *Cycle) narrow() (proceed bool) {
	if c.narrowed != nil {
		c.current = -1
		c.Feasible.And(c.narrowed)
		c.Tally(c.outside)
	}
	return !c.Refused()
}

func (c *Cycle) clearIfRefused() {
	if c.Refused() {
		clear(c.Feasible)
		c.Count = 0
	}
}

func (c *Cycle) runFilter(i int) {
	c.current = i
	if f, ok := c.Filters[i].(SetFilter); ok {
		f.FilterNodes(c, c.Feasible)
	} else {
		c.FilterEach(c.Feasible)
	}
}

// FilterEach runs the current filter node by node. A [SetFilter] may leave the rare cases to it.
func (c *Cycle) FilterEach(nodes postings.Bits) {
	for slot := range nodes.All() {
		c.failures = c.failures[:0]
		c.Filters[c.current].FilterNode(c, c.Node(slot))
		if len(c.failures) > 0 {
			c.Feasible.Remove(slot)
			c.Count--
			c.report(1)
		}
	}
}

func (c *Cycle) admit(n *NodeInfo) {
	if c.Own != nil && n.Slot == c.ownSlot {
		n = c.Try(n)
		n.addPod(c.Own, -1)
	}
	if len(c.FirstFailures(n, nil)) > 0 {
		c.report(1)
		return
	}
	c.Feasible.Add(n.Slot)
	c.Count++
}

// report counts nodes under the failures of the one that was last filtered.
func (c *Cycle) report(nodes int) {
	for _, f := range Reported(c.failures) {
		c.CountNodes(f.Status, nodes)
	}
}

// Reported returns those of one filter's failures that the scheduler reports.
func Reported(failures []Failure) []Failure {
	if len(failures) > 0 && !failures[0].Cumulative {
		return failures[:1]
	}
	return failures
}

// Tally counts the nodes that have left Feasible since the last call under a status.
func (c *Cycle) Tally(status *Status) {
	left := c.Feasible.Count()
	c.CountNodes(status, c.Count-left)
	c.Count = left
}

// CountNodes counts nodes under a status. A filter that uses it in place of Tally keeps Count true.
func (c *Cycle) CountNodes(status *Status, nodes int) { c.Add(status, c.current, nodes) }

// Fail records a failure of the node that a filter is looking at.
func (c *Cycle) Fail(f Failure) {
	f.Filter = c.Filters[c.current]
	c.failures = append(c.failures, f)
}

// FirstFailures returns the failures of the first filter that a node fails with its nominees on it or
// else without them, as they may never arrive. If which is not nil, it picks the filters by position.
// The result is valid until a node is next filtered.
func (c *Cycle) FirstFailures(n *NodeInfo, which []int) []Failure {
	if len(n.Nominees) > 0 {
		c.WithNominees(n, func(n *NodeInfo) { c.filterNode(n, which) })
		if len(c.failures) > 0 {
			return c.failures
		}
	}
	c.filterNode(n, which)
	return c.failures
}

func (c *Cycle) filterNode(n *NodeInfo, which []int) {
	c.failures = c.failures[:0]
	count := len(which)
	if which == nil {
		count = len(c.Filters)
	}
	for i := 0; i < count && len(c.failures) == 0; i++ {
		c.current = i
		if which != nil {
			c.current = which[i]
		}
		c.Filters[c.current].FilterNode(c, n)
	}
}

// Failures returns the failures of all filters on a node as it stands, with the same validity.
func (c *Cycle) Failures(n *NodeInfo) []Failure {
	c.failures = c.failures[:0]
	for i, f := range c.Filters {
		c.current = i
		f.FilterNode(c, n)
	}
	return c.failures
}

// Explain returns every reason why a node does not take the pod.
func (c *Cycle) Explain(n *NodeInfo) []reason.Reason {
	failures := c.Failures(n)
	reasons := slices.Clone(c.Reasons)
	for _, f := range failures {
		reasons = append(reasons, f.Filter.Reasons(c, n, f)...)
	}
	switch {
	case len(reasons) > 0:
	case c.Rejection != nil:
		reasons = append(reasons, reason.Reason{Code: c.Rejection.Code})
	case c.narrowed != nil && !c.narrowed.Has(n.Slot):
		reasons = append(reasons, reason.Reason{Code: c.outside.Code, Want: "another node", Found: n.Name})
	case len(c.FirstFailures(n, nil)) > 0:
		reasons = append(reasons, reason.Reason{Code: reason.ReservedForNominee})
	}
	return reasons
}

// Positions returns the positions of the filters that meet a test. It is never nil.
func (c *Cycle) Positions(keep func(Filter) bool) []int {
	positions := []int{}
	for i, f := range c.Filters {
		if keep(f) {
			positions = append(positions, i)
		}
	}
	return positions
}

// Try returns a copy of a node for [Cycle.AddPod] to change. It is valid until the next call.
func (c *Cycle) Try(n *NodeInfo) *NodeInfo {
	c.trials[0].copyFrom(n)
	return &c.trials[0]
}

// AddPod adds a pod to a copy of a node for a sign of 1, and removes it for -1. The caller must undo
// each change before it asks about another node.
func (c *Cycle) AddPod(trial *NodeInfo, p *PodInfo, sign int) {
	trial.addPod(p, sign)
	if c.trackers == nil {
		c.trackers = []PodTracker{}
		for _, f := range c.Filters {
			if tracker, ok := f.(PodTracker); ok {
				c.trackers = append(c.trackers, tracker)
			}
		}
	}
	for _, tracker := range c.trackers {
		tracker.AddPod(c, p, trial, sign)
	}
}

// WithNominees calls use with a node as it is once the nominees that the pod must leave room for have
// come. Calls must not nest.
func (c *Cycle) WithNominees(n *NodeInfo, use func(*NodeInfo)) {
	if len(n.Nominees) == 0 || c.Kubelet {
		use(n)
		return
	}
	trial := &c.trials[1]
	trial.copyFrom(n)
	change := func(sign int) {
		for _, p := range n.Nominees {
			if p.Priority >= c.Priority {
				c.AddPod(trial, p, sign)
			}
		}
	}
	change(1)
	use(trial)
	change(-1)
}
