package plugins

import (
	"math"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// spread is one constraint, with the pods that it counts in each domain.
type spread struct {
	affinity.Spread
	domainCounts
	eligible postings.Bits // the nodes whose pods count
	self     int           // 1 if the selector matches the pod itself

	// empty is the number of eligible domains without pods, but only as far as it takes to settle the others below.
	empty              int
	tooFew             bool // domains, for MinDomains
	lowest, nextLowest int  // the two smallest counts, which may be equal
}

// countsAny is false for an empty selector, which the scheduler takes to count no pod.
func (s *spread) countsAny() bool { return len(constraint.Of(s.Selector).Clauses()) > 0 }

// addPods adds those that the constraint counts.
func (s *spread) addPods(c *framework.Cycle) {
	if !s.countsAny() {
		return
	}
	for g := range c.Matching(c.Namespace, constraint.Of(s.Selector)) {
		if !g.Terminating {
			s.AddGroup(g)
		}
	}
}

func (s *spread) count(c *framework.Cycle) {
	s.addPods(c)
	s.Sum(s.eligible)
	s.countEmpty(c)
	s.findLowest()
}

func (s *spread) countEmpty(c *framework.Cycle) {
	vacant := c.CloneBits(s.eligible)
	s.RemoveOccupied(vacant)
	occupied := 0
	for _, level := range s.Levels {
		occupied += level.Domains
	}
	s.empty = s.DomainsOf(vacant, max(2, s.MinDomains-occupied))
	s.tooFew = occupied+s.empty < s.MinDomains
	c.FreeBits(vacant)
}

func (s *spread) findLowest() {
	s.lowest, s.nextLowest = math.MaxInt, math.MaxInt
	note := func(pods, domains int) {
		for range min(domains, 2) {
			s.lowest, s.nextLowest = min(s.lowest, pods), min(s.nextLowest, max(s.lowest, pods))
		}
	}
	note(0, s.empty)
	for _, level := range s.Levels {
		note(level.Pods, level.Domains)
	}
}

// addCopy counts the pod on an eligible node, and reports whether the lowest count rose.
func (s *spread) addCopy(c *framework.Cycle, slot int) bool {
	lowest := s.lowest
	s.Raise(slot, 1)
	if s.At(slot) == 1 {
		s.empty--
		if s.empty < 2 {
			s.countEmpty(c)
		}
	}
	s.findLowest()
	return s.lowest > lowest
}

// removeSkewed removes the nodes on which the pod would cause too great a skew.
func (s *spread) removeSkewed(nodes postings.Bits) {
	for _, level := range s.Levels {
		if s.skew(level.Pods, 0) > s.MaxSkew {
			nodes.AndNot(level.Nodes)
		}
	}
}

func (s *spread) skewOn(n *framework.NodeInfo) int { return s.skew(s.At(n.Slot), s.onPaper) }

// skew returns the skew that the pod causes in a domain that has some pods, and gets some more.
func (s *spread) skew(has, gets int) int {
	if s.tooFew {
		return has + gets + s.self
	}
	elsewhere := s.lowest
	if has == s.lowest {
		elsewhere = s.nextLowest
	}
	return has + gets + s.self - min(has+gets, elsewhere)
}
