package plugins

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

var _ framework.ObjectIndexer = (*DefaultPreemption)(nil)

// DefaultPreemptionName is the plugin's name in a profile.
const DefaultPreemptionName = "DefaultPreemption"

// DefaultPreemption finds the pods to remove so that another fits. It knows no other rule: it runs the
// filters on copies of nodes.
type DefaultPreemption struct {
	idle
	budgetIndex
}

// Fork returns a copy to write to.
func (p *DefaultPreemption) Fork() framework.Plugin { return &DefaultPreemption{budgetIndex: p.fork()} }

// Candidate is a node and its victims, most important first.
type Candidate struct {
	Node       string
	Victims    []*framework.PodInfo
	Violations int
}

// Preempt returns the least harmful candidate, or else why there is none. The cycle must have run. The
// budgets count beside those that were set, and in place of those of the same name.
func (p *DefaultPreemption) Preempt(c *framework.Cycle, budgets []policyv1.PodDisruptionBudget) (*Candidate, reason.Reason) {
	switch policy := c.Pod.Spec.PreemptionPolicy; {
	case c.Count > 0:
		return nil, reason.Reason{Code: reason.PreemptionNotNeeded}
	case c.Held || c.Err != nil:
		return nil, c.Reasons[0]
	case c.Kubelet:
		return nil, reason.Reason{Code: reason.PreemptionNotAllowed, Field: "spec.nodeName", Want: "a pod that names its node bypasses the scheduler"}
	case !c.Profile.HasPostFilter(DefaultPreemptionName):
		return nil, reason.Reason{Code: reason.PreemptionNotAllowed, Field: "spec.schedulerName", Want: "the scheduler's profile turns it off"}
	case policy != nil && *policy == corev1.PreemptNever:
		return nil, reason.Reason{Code: reason.PreemptionNotAllowed, Field: "spec.preemptionPolicy", Want: "the policy is Never"}
	}
	c.RunNodeOnly()
	s := victimSearch{c: c, budgets: p.ledger(c, budgets), filters: c.Positions(func(f framework.Filter) bool { return !framework.IsNodeOnly(f) })}
	if n := c.NodeNamed(c.Pod.Status.NominatedNodeName); n != nil && c.Feasible.Has(n.Slot) && s.awaitsVictims(n) {
		return nil, reason.Reason{Code: reason.PreemptionUnderWay, Field: "status.nominatedNodeName", Found: n.Name}
	}
	var best *Candidate
	for slot := range c.Feasible.All() {
		n := c.Node(slot)
		failures := s.failures(n)
		if resolvable(failures) && s.mayBeat(n, failures, best) && s.selectVictims(n) && (best == nil || s.found.compare(best) < 0) {
			best = &Candidate{s.found.Node, slices.Clone(s.found.Victims), s.found.Violations}
		}
	}
	if best == nil {
		return nil, reason.Reason{Code: reason.PreemptionNotHelpful}
	}
	return best, reason.Reason{}
}

type victimSearch struct {
	c       *framework.Cycle
	budgets *budgetLedger
	filters []int // those that other pods bear on
	lower   []*framework.PodInfo
	amounts []int64
	found   Candidate
}

// mayBeat reports whether a node would be the better candidate with the least harmful victims that it could
// have: as few as could free what it lacks, and each like its least important pod. Most nodes of a large
// cluster are so ruled out without a trial.
func (s *victimSearch) mayBeat(n *framework.NodeInfo, failures []framework.Failure, best *Candidate) bool {
	if best == nil || len(n.Pods) == 0 {
		return best == nil
	}
	fewest := 1
	for _, f := range failures {
		if f.Want > f.Free {
			fewest = max(fewest, s.fewestToFree(n, f.Resource, f.Want-f.Free))
		}
	}
	if fewest > len(n.Pods) {
		return false
	}
	least := slices.MaxFunc(n.Pods, byImportance)
	s.found = Candidate{Node: n.Name, Victims: s.found.Victims[:0]}
	for range fewest {
		s.found.Victims = append(s.found.Victims, least)
	}
	return s.found.compare(best) < 0
}

// fewestToFree returns how many victims it takes to free an amount, or the largest int if all are too few.
func (s *victimSearch) fewestToFree(n *framework.NodeInfo, name corev1.ResourceName, lacking int64) int {
	s.amounts = s.amounts[:0]
	for _, p := range n.Pods {
		if p.Priority < s.c.Priority {
			s.amounts = append(s.amounts, p.Demand.Of(name))
		}
	}
	slices.Sort(s.amounts)
	for i, freed := range slices.Backward(s.amounts) {
		if lacking -= freed; lacking <= 0 {
			return len(s.amounts) - i
		}
	}
	return math.MaxInt
}

// failures returns what the scheduler reports for a node. They are valid until the next call.
func (s *victimSearch) failures(n *framework.NodeInfo) []framework.Failure {
	return framework.Reported(s.c.FirstFailures(n, s.filters))
}

// resolvable reports whether preemption tries to help with a node's failures.
func resolvable(failures []framework.Failure) bool {
	return !slices.ContainsFunc(failures, func(f framework.Failure) bool { return !f.Resolvable })
}

func (s *victimSearch) awaitsVictims(n *framework.NodeInfo) bool {
	return resolvable(s.failures(n)) && slices.ContainsFunc(n.Pods, func(p *framework.PodInfo) bool { return p.Preempted && p.Priority < s.c.Priority })
}

func (s *victimSearch) fits(n *framework.NodeInfo) bool { return len(s.failures(n)) == 0 }

// selectVictims removes all pods of lower priority, then puts back as many as it can, one by one.
func (s *victimSearch) selectVictims(n *framework.NodeInfo) (helps bool) {
	c, trial := s.c, s.c.Try(n)
	s.lower, s.found = s.lower[:0], Candidate{Node: n.Name, Victims: s.found.Victims[:0]}
	for _, p := range slices.Backward(n.Pods) {
		if p.Priority < c.Priority {
			s.lower = append(s.lower, p)
			c.AddPod(trial, p, -1)
		}
	}
	gone := s.lower
	if len(s.lower) > 0 && s.fits(trial) {
		slices.SortFunc(s.lower, byImportance)
		protected := s.budgets.protectFirst(s.lower)
		for i, p := range s.lower {
			c.AddPod(trial, p, 1)
			if s.fits(trial) {
				continue
			}
			c.AddPod(trial, p, -1)
			s.found.Victims = append(s.found.Victims, p)
			if i < protected {
				s.found.Violations++
			}
		}
		slices.SortFunc(s.found.Victims, byImportance)
		gone = s.found.Victims
	}
	for _, p := range gone {
		c.AddPod(trial, p, 1)
	}
	return len(s.found.Victims) > 0
}

func byImportance(a, b *framework.PodInfo) int {
	switch {
	case a.Priority != b.Priority:
		return cmp.Compare(b.Priority, a.Priority)
	case a.Started != b.Started:
		return cmp.Compare(a.Started, b.Started)
	}
	return a.Compare(b)
}

// compare orders candidates from the least harmful.
func (c *Candidate) compare(other *Candidate) int {
	return cmp.Or(
		cmp.Compare(c.Violations, other.Violations),
		cmp.Compare(c.Victims[0].Priority, other.Victims[0].Priority),
		cmp.Compare(c.prioritySum(), other.prioritySum()),
		cmp.Compare(len(c.Victims), len(other.Victims)),
		cmp.Compare(other.Victims[0].Started, c.Victims[0].Started),
		cmp.Compare(c.Node, other.Node),
	)
}

// prioritySum shifts priorities so that none is negative, lest more victims count for less.
func (c *Candidate) prioritySum() (total int64) {
	for _, p := range c.Victims {
		total += int64(p.Priority) - math.MinInt32
	}
	return total
}
