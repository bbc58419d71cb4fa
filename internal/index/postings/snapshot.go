package postings

import "slices"

// Snapshot is a copy of a working set. Up to the 5,000 nodes that Kubernetes supports it needs no
// allocation, which with its share of garbage collection would cost more than any filter.
type Snapshot struct {
	small [(5000 + 63) / 64]uint64
	large Bits
}

// Take copies b into s, which must be the zero Snapshot.
func (s *Snapshot) Take(b Bits) {
	if len(b) <= len(s.small) {
		copy(s.small[:], b)
	} else {
		s.large = slices.Clone(b)
	}
}

// Bits returns the copy, which the caller must not change.
func (s *Snapshot) Bits() Bits {
	if s.large != nil {
		return s.large
	}
	return s.small[:]
}
