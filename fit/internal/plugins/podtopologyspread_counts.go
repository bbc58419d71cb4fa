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
	// empty lists only as many domains without pods as it takes to know the minimum. So a constraint
	// over hostnames costs no more than its pods.
	empty    map[*postings.Label]int
	eligible postings.Bits // the nodes whose pods count
	self     int           // 1 if the selector matches the pod itself

	lowest, nextLowest int // the two smallest counts, which may be equal
	atLowest           int // the number of listed domains with the lowest count
}

// countsAny is false for an empty selector, which the scheduler takes to count no pod.
func (s *spread) countsAny() bool { return len(constraint.Of(s.Selector).Clauses()) > 0 }

// eachCounted visits the slot of each pod that the constraint counts.
func (s *spread) eachCounted(c *framework.Cycle, visit func(slot int)) {
	if !s.countsAny() {
		return
	}
	for p := range c.Matching(c.Namespace, constraint.Of(s.Selector)) {
		if slot := c.SlotOf(p); !p.Terminating && slot != framework.NoSlot {
			visit(slot)
		}
	}
}

func (s *spread) count(c *framework.Cycle) {
	if c.KeepsCounts() && s.takeKept(c) {
		return
	}
	s.eachCounted(c, func(slot int) {
		if s.eligible.Has(slot) {
			s.add(c, slot, 1)
		}
	})
}

// listEmptyDomains adds eligible domains without pods: all, or else enough to settle MinDomains and
// the two lowest counts.
func (s *spread) listEmptyDomains(c *framework.Cycle, all bool) {
	unlisted := c.CloneBits(s.eligible)
	s.removeOccupied(unlisted)
	for slot := range unlisted.All() {
		if !all && len(s.empty) >= 2 && s.listed() >= s.MinDomains {
			break
		}
		// Its domain may have been listed since the loop read this word.
		if domain := c.Domain(slot, s.key); domain != nil && unlisted.Has(slot) {
			s.empty[domain] = 0
			s.nodesOf(domain).RemoveFrom(unlisted)
		}
	}
	s.findLowest()
}

func (s *spread) listed() int { return len(s.counts) + len(s.empty) }

func (s *spread) findLowest() {
	s.lowest, s.nextLowest, s.atLowest = math.MaxInt, math.MaxInt, 0
	if len(s.empty) > 0 {
		s.noteCount(0, len(s.empty))
	}
	if s.kept != nil {
		for count, group := range s.kept.ByCount {
			s.noteCount(count, group.Domains)
		}
		return
	}
	for _, count := range s.counts {
		s.noteCount(count, 1)
	}
}

func (s *spread) noteCount(count, domains int) {
	switch {
	case count < s.lowest:
		s.lowest, s.nextLowest, s.atLowest = count, s.lowest, domains
	case count == s.lowest:
		s.atLowest += domains
	default:
		s.nextLowest = min(s.nextLowest, count)
	}
	if s.atLowest > 1 {
		s.nextLowest = s.lowest
	}
}

// removeSkewed removes the nodes on which the pod would cause too great a skew.
func (s *spread) removeSkewed(nodes postings.Bits) {
	if s.kept != nil {
		for count, group := range s.kept.ByCount {
			if s.skew(nil, count) > s.MaxSkew {
				nodes.AndNot(group.Nodes)
			}
		}
		return
	}
	for domain, count := range s.counts {
		if s.skew(domain, count) > s.MaxSkew {
			s.nodesOf(domain).RemoveFrom(nodes)
		}
	}
}

// skew returns the skew that the pod causes in a domain, were that domain's count the one given.
func (s *spread) skew(domain *postings.Label, count int) int {
	if s.listed() < s.MinDomains {
		return count + s.self
	}
	elsewhere := s.lowest
	if _, empty := s.empty[domain]; empty || s.lowest > 0 && s.counts[domain] == s.lowest {
		elsewhere = s.nextLowest
	}
	return count + s.self - min(count, elsewhere)
}
