package postings

import (
	"slices"

	"github.com/kubematch/kubematch/internal/index/cow"
)

// A set becomes a bitset when it holds one slot in denseAt, and a list again below one in
// sparseAt. The gap keeps a set at the boundary from changing form on every update.
const (
	denseAt  = 128
	sparseAt = 256
)

// Set is a stored set of slots: a sorted list while it is sparse, a bitset once it is not. So a key
// with a value for each object costs no bitset per value. The zero Set is empty.
type Set struct {
	sparse []int32
	dense  Bits // may end in zero words, and so be longer than a working set
	count  int32
	shared bool // with the set that this one was forked from
}

// Fork returns a copy that shares the slots until it is written.
func (s *Set) Fork() Set {
	return Set{sparse: s.sparse, dense: s.dense, count: s.count, shared: true}
}

func (s *Set) own() {
	if s.shared {
		*s = s.clone()
	}
}

// Len returns the number of slots.
func (s *Set) Len() int { return int(s.count) }

// Has reports whether the slot is in the set.
func (s *Set) Has(slot int) bool {
	if s.dense != nil {
		return s.dense.Has(slot)
	}
	_, found := slices.BinarySearch(s.sparse, int32(slot))
	return found
}

// Add puts the slot in the set, and reports whether it was missing.
func (s *Set) Add(slot int) bool {
	s.own()
	if s.dense != nil && slot>>6 >= len(s.dense) && s.Len() < slot/sparseAt {
		s.makeSparse()
	}
	if s.dense != nil {
		if s.dense.Has(slot) {
			return false
		}
		if missing := slot>>6 + 1 - len(s.dense); missing > 0 {
			s.dense = append(s.dense, make(Bits, missing)...)
		}
		s.dense.Add(slot)
		s.count++
		return true
	}
	at := len(s.sparse)
	if at > 0 && int32(slot) <= s.sparse[at-1] {
		var found bool
		if at, found = slices.BinarySearch(s.sparse, int32(slot)); found {
			return false
		}
	}
	s.sparse = slices.Insert(s.sparse, at, int32(slot))
	s.count++
	if span := int(s.sparse[s.count-1]) + 1; s.Len() > span/denseAt {
		dense := NewBits(span)
		s.AddTo(dense)
		s.sparse, s.dense = nil, dense
	}
	return true
}

// Remove takes the slot out of the set, if it is there.
func (s *Set) Remove(slot int) {
	s.own()
	if s.dense == nil {
		if at, found := slices.BinarySearch(s.sparse, int32(slot)); found {
			s.sparse = cow.Shrink(slices.Delete(s.sparse, at, at+1))
			s.count--
		}
		return
	}
	if !s.dense.Has(slot) {
		return
	}
	s.dense.Remove(slot)
	s.count--
	// Trimming at every removal would walk the gap below a lone high slot each time one came and went.
	words := len(s.dense)
	if s.Len() > words*64/sparseAt {
		return
	}
	for words > 0 && s.dense[words-1] == 0 {
		words--
	}
	if words < len(s.dense) {
		s.dense = cow.Shrink(s.dense[:words])
	}
	if s.count == 0 || s.Len() < words*64/sparseAt {
		s.makeSparse()
	}
}

// Put adds the slot or removes it.
func (s *Set) Put(slot int, member bool) {
	switch {
	case s.shared && s.Has(slot) == member: // which spares the copy
	case member:
		s.Add(slot)
	default:
		s.Remove(slot)
	}
}

func (s *Set) makeSparse() {
	s.sparse, s.dense = s.AppendTo(make([]int32, 0, s.count)), nil
}

func (s *Set) clone() Set {
	return Set{sparse: slices.Clone(s.sparse), dense: slices.Clone(s.dense), count: s.count}
}

// AppendTo appends the slots in ascending order.
func (s *Set) AppendTo(slots []int32) []int32 {
	for slot := range s.dense.All() {
		slots = append(slots, int32(slot))
	}
	return append(slots, s.sparse...)
}

// within returns the set's words, without the zero ones past the end of b.
func (s *Set) within(b Bits) Bits { return s.dense[:min(len(s.dense), len(b))] }

// AddTo adds the set's slots to b.
func (s *Set) AddTo(b Bits) {
	b.Or(s.within(b))
	for _, slot := range s.sparse {
		b.Add(int(slot))
	}
}

// RemoveFrom removes the set's slots from b.
func (s *Set) RemoveFrom(b Bits) {
	b.AndNot(s.within(b))
	for _, slot := range s.sparse {
		b.Remove(int(slot))
	}
}

// KeepIn removes from b the slots that are not in the set.
func (s *Set) KeepIn(b Bits) {
	if s.dense != nil {
		b.And(s.within(b))
		return
	}
	done := 0
	for rest := s.sparse; len(rest) > 0; {
		word, mask := int(rest[0]>>6), uint64(0)
		for ; len(rest) > 0 && int(rest[0]>>6) == word; rest = rest[1:] {
			mask |= 1 << (rest[0] & 63)
		}
		clear(b[done:word])
		b[word] &= mask
		done = word + 1
	}
	clear(b[done:])
}
