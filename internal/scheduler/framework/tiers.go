package framework

import (
	"cmp"
	"math"
	"slices"

	"github.com/kubematch/kubematch/internal/index/postings"
)

// Tiers gives each of some nodes a value. Most rules tell only a few kinds of node apart, so it keeps a set
// for each value, and no step takes time for each node.
type Tiers struct {
	c    *Cycle
	list []tier // the lowest value first; none is empty
}

type tier struct {
	value float64
	nodes postings.Bits
}

// reset gives each feasible node the value 0. There must be one.
func (t *Tiers) reset(c *Cycle) *Tiers {
	for _, old := range t.list {
		c.FreeBits(old.nodes)
	}
	t.c, t.list = c, append(t.list[:0], tier{0, c.CloneBits(c.Feasible)})
	return t
}

// Add raises the value of some nodes.
func (t *Tiers) Add(nodes postings.Bits, value float64) {
	if value == 0 {
		return
	}
	for _, old := range t.list {
		raised := t.c.CloneBits(old.nodes)
		raised.And(nodes)
		old.nodes.AndNot(nodes)
		t.list = append(t.list, tier{old.value + value, raised})
	}
	t.tidy()
}

// SetEach gives each of some nodes a value of its own.
func (t *Tiers) SetEach(nodes postings.Bits, valueOf func(slot int) int64) {
	for _, old := range t.list {
		old.nodes.AndNot(nodes)
	}
	byValue := map[int64]postings.Bits{}
	for slot := range nodes.All() {
		value := valueOf(slot)
		alike := byValue[value]
		if alike == nil {
			alike = t.c.NewBits()
			byValue[value], t.list = alike, append(t.list, tier{float64(value), alike})
		}
		alike.Add(slot)
	}
	t.tidy()
}

// Keep leaves out all but some nodes. The others score 0.
func (t *Tiers) Keep(nodes postings.Bits) {
	for _, old := range t.list {
		old.nodes.And(nodes)
	}
	t.tidy()
}

// Normalize replaces each value by a score. score also gets the lowest value and the highest.
func (t *Tiers) Normalize(score func(value, lowest, highest int64) int64) {
	if len(t.list) == 0 {
		return
	}
	whole := func(i int) int64 { return int64(math.Round(t.list[i].value)) }
	lowest, highest := whole(0), whole(len(t.list)-1)
	for i := range t.list {
		t.list[i].value = float64(score(whole(i), lowest, highest))
	}
	t.tidy()
}

// tidy drops the empty tiers, and joins those of equal value.
func (t *Tiers) tidy() {
	slices.SortFunc(t.list, func(a, b tier) int { return cmp.Compare(a.value, b.value) })
	kept := t.list[:0]
	for _, next := range t.list {
		switch last := len(kept) - 1; {
		case last >= 0 && kept[last].value == next.value:
			kept[last].nodes.Or(next.nodes)
			t.c.FreeBits(next.nodes)
		case next.nodes.Count() == 0:
			t.c.FreeBits(next.nodes)
		default:
			kept = append(kept, next)
		}
	}
	t.list = kept
}
