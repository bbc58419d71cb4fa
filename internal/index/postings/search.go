package postings

import (
	"math/bits"
	"slices"

	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Search is the working memory of [Table.Find], and its result. One that is used again allocates
// nothing. The zero Search is ready to use, and must not be copied afterwards.
type Search struct {
	tests     []test
	values    []*Value
	namespace [1]string
	inScope   constraint.Constraint

	// The result is in slots after a narrow search, and in bits after a broad one.
	slots       []int32
	bits, spare Bits

	// room spares a new Search the steps of growing its slices.
	room struct {
		tests  [8]test
		values [16]*Value
		slots  [64]int32
	}
}

// test is a clause with its key and values looked up.
type test struct {
	*constraint.Constraint
	key    *Key
	values []*Value // those of the constraint that some slot has
	listed int      // the slots that have one of them
}

// Find looks for the slots of a namespace, or of all for "", that match. If some clause allows only
// a few slots it tests just those; otherwise it combines bitsets.
func (t *Table) Find(s *Search, namespace string, all constraint.Conjunction) {
	if s.tests == nil {
		s.tests, s.values, s.slots = s.room.tests[:0], s.room.values[:0], s.room.slots[:0]
	}
	s.slots, s.bits = s.slots[:0], s.bits[:0]
	t.find(s, namespace, all)
	s.forget()
}

func (t *Table) find(s *Search, namespace string, all constraint.Conjunction) {
	if all.IsZero() || t.Len() == 0 {
		return
	}
	clauses := all.Clauses()
	for i := range clauses {
		if !s.add(t.Key(clauses[i].Key), &clauses[i].Constraint) {
			return
		}
		if s.hasOneCandidate() {
			// Its row answers the other clauses sooner than their keys and values can be looked up.
			s.slots = s.tests[len(s.tests)-1].values[0].Holders.AppendTo(s.slots)
			if row := t.Row(int(s.slots[0])); namespace != "" && row.Namespace() != namespace || !row.meets(clauses[:i]) || !row.meets(clauses[i+1:]) {
				s.slots = s.slots[:0]
			}
			return
		}
	}
	if namespace != "" {
		s.namespace[0] = namespace
		s.inScope.Values = s.namespace[:]
		if !s.add(&t.namespaces, &s.inScope) {
			return
		}
	}
	rarest, fewest := -1, Words(t.Len())
	for i := range s.tests {
		if n, known := s.tests[i].candidates(); known && n <= fewest {
			rarest, fewest = i, n
		}
	}
	if rarest >= 0 {
		t.findNarrow(s, rarest)
		return
	}
	words := Words(t.Len())
	if cap(s.bits) < words {
		size := words + words/4 // room for the table to grow
		both := make(Bits, 2*size)
		s.bits, s.spare = both[:size:size], both[size:]
	}
	s.bits, s.spare = s.bits[:words], s.spare[:words]
	s.bits.Fill(t.Len())
	for _, test := range s.tests {
		t.keep(s.bits, test.key, test.Constraint, s.spare)
	}
}

// add resolves a clause, and reports whether any slot can still match.
func (s *Search) add(k *Key, c *constraint.Constraint) bool {
	if k == nil {
		return c.Absent
	}
	start, listed := len(s.values), 0
	for _, text := range c.Values {
		if v := k.values.Ref(text); v != nil {
			s.values = append(s.values, v)
			listed += v.Holders.Len()
		}
	}
	// Filling the element in place is quicker than copying a literal into it.
	s.tests = append(s.tests, test{})
	added := &s.tests[len(s.tests)-1]
	added.Constraint, added.key, added.values, added.listed = c, k, s.values[start:], listed
	return listed > 0 || c.Complement || c.Absent
}

// hasOneCandidate reports whether the last test lets just one slot pass.
func (s *Search) hasOneCandidate() bool {
	if len(s.tests) == 0 {
		return false
	}
	last := &s.tests[len(s.tests)-1]
	return last.listed == 1 && !last.Complement && !last.Absent
}

// forget drops the references to the table and the query, which a pooled Search would keep alive.
func (s *Search) forget() {
	clear(s.tests)
	clear(s.values)
	if cap(s.tests) > len(s.room.tests) || cap(s.values) > len(s.room.values) {
		clear(s.room.tests[:])
		clear(s.room.values[:])
	}
	s.tests, s.values = s.tests[:0], s.values[:0]
}

// candidates returns how many slots can pass, if those can be listed.
func (c *test) candidates() (n int, known bool) {
	if c.Complement {
		return c.key.Holders.Len(), !c.Absent
	}
	return c.listed, !c.Absent
}

func (t *Table) findNarrow(s *Search, rarest int) {
	start := &s.tests[rarest]
	if start.Complement {
		s.slots = start.key.Holders.AppendTo(s.slots)
	} else {
		for _, v := range start.values {
			s.slots = v.Holders.AppendTo(s.slots)
		}
		if len(start.values) > 1 {
			slices.Sort(s.slots)
		}
	}
	for i := range s.tests {
		if i != rarest || start.Complement {
			s.slots = t.filter(s.slots, &s.tests[i])
		}
	}
}

// filter keeps, in place, the slots that pass.
func (t *Table) filter(slots []int32, c *test) []int32 {
	// Asking a few sets is quicker than loading the slot's row, which is rarely in the cache.
	const fewValues = 4
	if c.Bounded || len(c.values) > fewValues || c.Absent != c.Complement {
		return slices.DeleteFunc(slots, func(slot int32) bool {
			if v := t.Row(int(slot)).Get(c.key); v != nil {
				return !c.Has(v.Text)
			}
			return !c.Absent
		})
	}
	kept := 0
	for rest := slots; len(rest) > 0; {
		batch := rest[:min(len(rest), 64)]
		rest = rest[len(batch):]
		var passing uint64
		for _, v := range c.values {
			passing |= v.Holders.among(batch)
		}
		if c.Complement {
			passing ^= 1<<len(batch) - 1
		}
		for ; passing != 0; passing &= passing - 1 {
			slots[kept] = batch[bits.TrailingZeros64(passing)]
			kept++
		}
	}
	return slots[:kept]
}

// among returns a bit for each of at most 64 slots, set if it is in s. For a bitset that takes no
// branch on the outcome, which the processor could not predict.
func (s *Set) among(slots []int32) (members uint64) {
	dense := s.dense
	if dense == nil {
		for i, slot := range slots {
			if s.Has(int(slot)) {
				members |= 1 << i
			}
		}
		return members
	}
	for i := len(slots) - 1; i >= 0; i-- {
		members <<= 1
		if slot := uint32(slots[i]); uint(slot>>6) < uint(len(dense)) {
			members |= dense[slot>>6] >> (slot & 63) & 1
		}
	}
	return members
}

// Count returns the number of slots found.
func (s *Search) Count() int { return len(s.slots) + s.bits.Count() }

// Has reports whether a slot was found.
func (s *Search) Has(slot int) bool {
	_, listed := slices.BinarySearch(s.slots, int32(slot))
	return listed || s.bits.Has(slot)
}

// All yields the slots found, in ascending order.
func (s *Search) All(yield func(slot int) bool) {
	for _, slot := range s.slots {
		if !yield(int(slot)) {
			return
		}
	}
	for slot := range s.bits.All() {
		if !yield(slot) {
			return
		}
	}
}
