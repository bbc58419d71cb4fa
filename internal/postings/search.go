package postings

import (
	"slices"

	"github.com/kubematch/kubematch/internal/constraint"
)

// Search is the working memory of [Table.Find], and its result. One that is used again allocates
// nothing. The zero Search is ready to use.
type Search struct {
	tests     []test
	values    []*Value
	namespace [1]string
	inScope   constraint.Constraint

	// The result is in slots after a narrow search, and in bits after a broad one.
	slots       []int32
	bits, spare Bits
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
	s.slots, s.bits = s.slots[:0], s.bits[:0]
	defer s.forget()
	if all.IsZero() || t.Len() == 0 {
		return
	}
	clauses := all.Clauses()
	for i := range clauses {
		if !s.add(t.Key(clauses[i].Key), &clauses[i].Constraint) {
			return
		}
	}
	if namespace != "" {
		s.namespace[0] = namespace
		s.inScope.Values = s.namespace[:]
		if !s.add(t.namespaces, &s.inScope) {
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
	s.bits, s.spare = slices.Grow(s.bits, words)[:words], slices.Grow(s.spare[:0], words)[:words]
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
		if v := k.values.Get(text); v != nil {
			s.values = append(s.values, v)
			listed += v.Holders.Len()
		}
	}
	s.tests = append(s.tests, test{Constraint: c, key: k, values: s.values[start:], listed: listed})
	return listed > 0 || c.Complement || c.Absent
}

// forget drops the references to the table and the query, which a pooled Search would keep alive.
func (s *Search) forget() {
	clear(s.tests)
	clear(s.values)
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
			if v := t.rows[slot].Get(c.key); v != nil {
				return !c.Has(v.Text)
			}
			return !c.Absent
		})
	}
	// Without branches on the outcome, which the processor could not predict.
	kept, unlisted := 0, 0
	if c.Complement {
		unlisted = 1
	}
	for _, slot := range slots {
		listed := 0
		for _, v := range c.values {
			listed |= v.Holders.bit(slot)
		}
		slots[kept] = slot
		kept += listed ^ unlisted
	}
	return slots[:kept]
}

// bit is [Set.Has] as a number.
func (s *Set) bit(slot int32) int {
	if word := int(slot >> 6); word < len(s.dense) {
		return int(s.dense[word] >> (slot & 63) & 1)
	}
	if _, found := slices.BinarySearch(s.sparse, slot); found {
		return 1
	}
	return 0
}

// Count returns the number of slots found.
func (s *Search) Count() int { return len(s.slots) + s.bits.Count() }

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
