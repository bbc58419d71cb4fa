package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/postings"
)

// cause is why a filter rejects a node. The constants are in the order of the filters.
type cause uint8

const (
	notNamed cause = iota
	cordoned
	otherName
	tainted
	unselected
	portTaken
	tooManyPods
	insufficient
	spreadKeyMissing
	spreadSkewed
	affinityUnmet
	antiAffinityBroken
	repelled
	causeCount
)

// fault is a cause, and the position of the resource, constraint or term behind it.
type fault struct {
	cause cause
	index int
}

// sieve is the nodes that have passed the filters so far, and the count of those that have not.
type sieve struct {
	feasible postings.Bits
	census
}

type census struct {
	count, total int
	rejected     [causeCount]int32
	lacking      [demand.StandardCount]int32
	scalars      []shortage
	refusal      string // why the pod was refused as a whole
}

type shortage struct {
	resource corev1.ResourceName
	nodes    int
}

// fullSieve returns the query's one sieve, refilled with every node.
func (q *query) fullSieve() *sieve {
	s, nodes := &q.sieve, len(q.nodes.bySlot)
	s.feasible.Fill(nodes)
	s.census = census{count: nodes, total: nodes}
	return s
}

// tally counts the nodes that left the set since the last call.
func (s *sieve) tally(c cause) {
	left := s.feasible.Count()
	s.rejected[c] += int32(s.count - left)
	s.count = left
}

func (s *sieve) reject(q *query, f fault, nodes int) {
	switch {
	case f.cause != insufficient:
		s.rejected[f.cause] += int32(nodes)
	case f.index < demand.StandardCount:
		s.lacking[f.index] += int32(nodes)
	default:
		name, _ := q.demand.At(f.index)
		if at := slices.IndexFunc(s.scalars, func(short shortage) bool { return short.resource == name }); at >= 0 {
			s.scalars[at].nodes += nodes
		} else {
			s.scalars = append(s.scalars, shortage{name, nodes})
		}
	}
}

func (s *sieve) refuse(why string) {
	clear(s.feasible)
	s.refusal, s.count = why, 0
}
