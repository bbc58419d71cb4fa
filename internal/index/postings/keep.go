package postings

import (
	"math"

	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Keep removes from b the slots whose label of that key fails the constraint. It overwrites spare.
// Both must have room for exactly the table's slots.
func (t *Table) Keep(b Bits, key string, c *constraint.Constraint, spare Bits) {
	t.keep(b, t.Key(key), c, spare)
}

// KeepAll is [Table.Keep] for each clause.
func (t *Table) KeepAll(b Bits, all constraint.Conjunction, spare Bits) {
	if all.IsZero() {
		clear(b)
	}
	clauses := all.Clauses()
	for i := range clauses {
		t.Keep(b, clauses[i].Key, &clauses[i].Constraint, spare)
	}
}

func (t *Table) keep(b Bits, k *Key, c *constraint.Constraint, spare Bits) {
	switch {
	case k == nil && !c.Absent:
		clear(b)
	case k == nil:
	case c.Absent && (!c.Complement || c.Bounded):
		// Remove the holders of the key that fail.
		if len(c.Values) == 0 && !c.Complement {
			k.Holders.RemoveFrom(b)
			return
		}
		k.unite(spare, func(v *Value) bool { return !c.Has(v.Text) })
		b.AndNot(spare)
	case !c.Complement:
		k.keepListed(b, c.Values, spare)
	default:
		if c.Bounded {
			t.keepBetween(b, k, c, spare)
		} else if !c.Absent && k.Holders.Len() < t.Len() {
			k.Holders.KeepIn(b)
		}
		for _, text := range c.Values {
			if v := k.values.Ref(text); v != nil {
				v.Holders.RemoveFrom(b)
			}
		}
	}
}

func (k *Key) keepListed(b Bits, values []string, spare Bits) {
	var first *Value
	several := false
	for _, text := range values {
		v := k.values.Ref(text)
		switch {
		case v == nil:
			continue
		case first == nil:
			first = v
			continue
		case !several:
			several = true
			first.Holders.copyTo(spare)
		}
		v.Holders.AddTo(spare)
	}
	switch {
	case several:
		b.And(spare)
	case first != nil:
		first.Holders.KeepIn(b)
	default:
		clear(b)
	}
}

func (t *Table) keepBetween(b Bits, k *Key, c *constraint.Constraint, spare Bits) {
	// The ladder has positive amounts only, which serves all bounds that valid clauses have but "<0".
	if !t.Ladders || c.Max < 0 || c.Min <= 0 && c.Min != math.MinInt64 {
		k.unite(spare, func(v *Value) bool { return c.Has(v.Text) })
		b.And(spare)
		return
	}
	amountOf := func(slot int) int64 {
		n, _ := constraint.Integer(t.Row(slot).Get(k).Text)
		return n
	}
	if c.Min > 0 {
		k.ladder.Keep(b, c.Min, amountOf)
	} else {
		k.integers.KeepIn(b)
	}
	if c.Max < math.MaxInt64 {
		copy(spare, b)
		k.ladder.Keep(spare, c.Max+1, amountOf)
		b.AndNot(spare)
	}
}

// unite makes b the holders of the wanted values.
func (k *Key) unite(b Bits, wanted func(*Value) bool) {
	clear(b)
	for i := range k.values.Len() {
		if v := k.values.RefAt(i); wanted(v) {
			v.Holders.AddTo(b)
		}
	}
}

func (s *Set) copyTo(b Bits) {
	clear(b[copy(b, s.dense):])
	for _, slot := range s.sparse {
		b.Add(int(slot))
	}
}
