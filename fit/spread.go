package fit

import (
	"math"
	"slices"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/postings"
)

// spread is one constraint, with the pods that it counts in each domain.
type spread struct {
	affinity.Spread
	// The counts list every domain that has pods, but only as many empty ones as it takes to know
	// the minimum. So a constraint over hostnames costs no more than its pods.
	domainCounts
	eligible postings.Bits // the nodes whose pods count
	self     int           // 1 if the selector matches the pod itself

	lowest, nextLowest int // the two smallest counts, which may be equal
	atLowest           int // the number of listed domains with the lowest count
}

// countSpreads prepares the constraints that are required, or else those that are not.
func (q *query) countSpreads(all []affinity.Spread, required bool) []*spread {
	var spreads []*spread
	for _, c := range all {
		if c.Required == required {
			spreads = append(spreads, &spread{Spread: c, domainCounts: q.domainCounts(c.TopologyKey)})
		}
	}
	for _, s := range spreads {
		s.eligible = q.everyNode()
		for _, other := range spreads {
			other.keepKeyed(s.eligible)
		}
		if s.HonorsAffinity {
			q.keepNodeRules(s.eligible)
		}
		if s.HonorsTaints {
			q.keepTolerated(s.eligible)
		}
		if s.Selector.Matches(q.pod.Labels) {
			s.self = 1
		}
		q.eachCounted(s, func(n *nodeRecord) {
			if s.eligible.Has(n.slot) {
				s.add(q.nodes, n, 1)
			}
		})
		if required {
			s.listEmptyDomains(q, false)
		}
	}
	return spreads
}

// countsAny is false for an empty selector, which the scheduler takes to count no pod.
func (s *spread) countsAny() bool { return len(constraint.Of(s.Selector).Clauses()) > 0 }

// eachCounted visits the node of each pod that the constraint counts.
func (q *query) eachCounted(s *spread, visit func(*nodeRecord)) {
	if !s.countsAny() {
		return
	}
	for p := range q.matching(q.namespace, constraint.Of(s.Selector)) {
		if !p.terminating && p.node.slot != noSlot {
			visit(p.node)
		}
	}
}

// listEmptyDomains adds eligible domains without pods: all, or else enough to settle MinDomains and
// the two lowest counts.
func (s *spread) listEmptyDomains(q *query, all bool) {
	unlisted := slices.Clone(s.eligible)
	s.removeOccupied(unlisted)
	empty := 0
	for slot := range unlisted.All() {
		if !all && empty >= 2 && len(s.counts) >= s.MinDomains {
			break
		}
		if unlisted.Has(slot) { // its domain may have been listed since the loop read this word
			domain := q.nodes.domain(q.nodes.bySlot[slot], s.key)
			s.counts[domain] = 0
			domain.Holders.RemoveFrom(unlisted)
			empty++
		}
	}
	s.findLowest()
}

func (s *spread) findLowest() {
	s.lowest, s.nextLowest, s.atLowest = math.MaxInt, math.MaxInt, 0
	for _, count := range s.counts {
		switch {
		case count < s.lowest:
			s.lowest, s.nextLowest, s.atLowest = count, s.lowest, 1
		case count == s.lowest:
			s.nextLowest = count
			s.atLowest++
		default:
			s.nextLowest = min(s.nextLowest, count)
		}
	}
}

// skew returns the skew that the pod causes in a domain, were that domain's count the one given.
func (s *spread) skew(domain *postings.Value, count int) int {
	if len(s.counts) < s.MinDomains {
		return count + s.self
	}
	elsewhere := s.lowest
	if own, listed := s.counts[domain]; listed && own == s.lowest {
		elsewhere = s.nextLowest
	}
	return count + s.self - min(count, elsewhere)
}
