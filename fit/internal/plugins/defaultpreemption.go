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
	defer s.budgets.close()
	if n := c.NodeNamed(c.Pod.Status.NominatedNodeName); n != nil && c.Feasible.Has(n.Slot) && s.awaitsVictims(n) {
		return nil, reason.Reason{Code: reason.PreemptionUnderWay, Field: "status.nominatedNodeName", Found: n.Name}
	}
	if best := s.best(); best != nil {
		return best, reason.Reason{}
	}
	return nil, reason.Reason{Code: reason.PreemptionNotHelpful}
}

type victimSearch struct {
	c       *framework.Cycle
	budgets *budgetLedger
	filters []int // those that other pods bear on
	lower   []*framework.PodInfo
	amounts []int64
	found   Candidate
}

// best tries the nodes in the order of the least harm that each could do, and skips those that could
// not do less than the best so far. Most nodes of a large cluster so need no trial.
func (s *victimSearch) best() (best *Candidate) {
	type bound struct {
		harm
		slot int
	}
	bounds := make([]bound, 0, s.c.Feasible.Count())
	for slot := range s.c.Feasible.All() {
		if least, mayHelp := s.leastHarm(s.c.Node(slot)); mayHelp {
			bounds = append(bounds, bound{least, slot})
		}
	}
	slices.SortFunc(bounds, func(a, b bound) int { return a.compare(b.harm) })
	least := harm{violations: math.MaxInt}
	for i := 0; i < len(bounds); i++ {
		b := bounds[i]
		if b.compare(least) >= 0 {
			continue
		}
		switch n := s.c.Node(b.slot); {
		case b.violations == 0 && s.budgets.protectsAll(n.Pods, s.c.Priority):
			// Each victim here goes over a budget, so the other nodes come first.
			b.violations = b.victims
			bounds = append(bounds, b)
		case s.selectVictims(n):
			if done := s.found.harm(); done.compare(least) < 0 {
				best, least = &Candidate{s.found.Node, slices.Clone(s.found.Victims), s.found.Violations}, done
			}
		}
	}
	return best
}

// leastHarm is that of as few victims as could free what a node lacks, each like its least important pod.
func (s *victimSearch) leastHarm(n *framework.NodeInfo) (least harm, mayHelp bool) {
	failures := s.failures(n)
	if len(n.Pods) == 0 || !resolvable(failures) {
		return least, false
	}
	victim, fewest := slices.MaxFunc(n.Pods, byPriorityAndStart), 1
	if victim.Priority >= s.c.Priority {
		return least, false
	}
	for _, f := range failures {
		if f.Want > f.Free {
			fewest = max(fewest, s.fewestToFree(n, f.Resource, f.Want-f.Free))
		}
	}
	if fewest > len(n.Pods) {
		return least, false
	}
	return harm{priority: victim.Priority, prioritySum: int64(fewest) * shifted(victim.Priority), victims: fewest, started: victim.Started, node: n.Name}, true
}

// fewestToFree returns how many victims it takes to free an amount, or the largest int if all are too few.
func (s *victimSearch) fewestToFree(n *framework.NodeInfo, name corev1.ResourceName, lacking int64) int {
	s.amounts = s.amounts[:0]
	for _, p := range n.Pods {
		if p.Priority >= s.c.Priority {
			continue
		}
		amount := p.Demand.Of(name)
		if amount >= lacking {
			return 1
		}
		s.amounts = append(s.amounts, amount)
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

func byPriorityAndStart(a, b *framework.PodInfo) int {
	if a.Priority != b.Priority {
		return cmp.Compare(b.Priority, a.Priority)
	}
	return cmp.Compare(a.Started, b.Started)
}

func byImportance(a, b *framework.PodInfo) int {
	if order := byPriorityAndStart(a, b); order != 0 {
		return order
	}
	return a.Compare(b)
}

// harm is what the scheduler compares candidates by. priority and started are the most important victim's.
type harm struct {
	violations  int
	priority    int32
	prioritySum int64
	victims     int
	started     int64
	node        string
}

func (c *Candidate) harm() harm {
	h := harm{violations: c.Violations, priority: c.Victims[0].Priority, victims: len(c.Victims), started: c.Victims[0].Started, node: c.Node}
	for _, p := range c.Victims {
		h.prioritySum += shifted(p.Priority)
	}
	return h
}

// shifted makes no priority negative, lest more victims count for less.
func shifted(priority int32) int64 { return int64(priority) - math.MinInt32 }

// compare puts the least harm first.
func (h harm) compare(other harm) int {
	order := cmp.Or(
		cmp.Compare(h.violations, other.violations),
		cmp.Compare(h.priority, other.priority),
		cmp.Compare(h.prioritySum, other.prioritySum),
		cmp.Compare(h.victims, other.victims),
		cmp.Compare(other.started, h.started),
	)
	if order != 0 {
		return order
	}
	return cmp.Compare(h.node, other.node)
}
