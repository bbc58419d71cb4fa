package framework

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
)

func (c *Cycle) resize(b postings.Bits) postings.Bits {
	words := postings.Words(c.nodes.Len())
	if b != nil && len(b) == words {
		return b
	}
	return slices.Grow(b[:0], max(words, 1))[:words]
}

// NewBits returns an empty set of nodes, which is valid until the cycle ends.
func (c *Cycle) NewBits() postings.Bits {
	b := c.nextBits()
	clear(b)
	return b
}

// CloneBits is [Cycle.NewBits] with the nodes of another set in it.
func (c *Cycle) CloneBits(nodes postings.Bits) postings.Bits {
	b := c.nextBits()
	copy(b, nodes)
	return b
}

func (c *Cycle) nextBits() postings.Bits {
	if last := len(c.freed) - 1; last >= 0 {
		b := c.freed[last]
		c.freed = c.freed[:last]
		return b
	}
	if c.setsUsed == len(c.sets) {
		c.sets = append(c.sets, nil)
	}
	b := c.resize(c.sets[c.setsUsed])
	c.sets[c.setsUsed] = b
	c.setsUsed++
	return b
}

// FreeBits lets the cycle use a set again before it ends.
func (c *Cycle) FreeBits(b postings.Bits) { c.freed = append(c.freed, b) }

// isSmall reports whether visiting a set's nodes is quicker than a pass over the bits of all.
func (c *Cycle) isSmall(set *postings.Set) bool { return set.Len() <= len(c.Feasible) }

// slotsOf returns a list that is valid until the next call.
func (c *Cycle) slotsOf(set *postings.Set) []int32 {
	c.slots = set.AppendTo(c.slots[:0])
	return c.slots
}

// first returns the lowest slot, or [NoSlot].
func first(nodes postings.Bits) int {
	for slot := range nodes.All() {
		return slot
	}
	return NoSlot
}

// AllNodes is [Cycle.NewBits] with every node in it.
func (c *Cycle) AllNodes() postings.Bits {
	b := c.nextBits()
	b.Fill(c.nodes.Len())
	return b
}

// KeepNamed removes from b the nodes that have none of the names.
func (c *Cycle) KeepNamed(b postings.Bits, names ...string) {
	named := c.spare[0]
	clear(named)
	for _, name := range names {
		if slot, found := c.Names.Slot(name); found {
			named.Add(slot)
		}
	}
	b.And(named)
}

// KeepMatching removes from b the nodes whose labels fail a selector.
func (c *Cycle) KeepMatching(b postings.Bits, s constraint.Conjunction) {
	c.NodeLabels.KeepAll(b, s, c.spare[0])
}

// KeepSelected removes from b the nodes that meet none of the terms. A nil selector allows all. It
// reads the terms in place: compiling them would take longer than running them over thousands of nodes.
func (c *Cycle) KeepSelected(b postings.Bits, s *corev1.NodeSelector) {
	if s != nil {
		c.KeepAny(b, len(s.NodeSelectorTerms), func(b postings.Bits, i int) { c.KeepTerm(b, &s.NodeSelectorTerms[i]) })
	}
}

// KeepAny leaves in b the nodes that keep leaves for at least one of some terms. Calls must not nest.
func (c *Cycle) KeepAny(b postings.Bits, terms int, keep func(b postings.Bits, term int)) {
	if terms == 1 {
		keep(b, 0)
		return
	}
	before, matching := c.spare[1], c.spare[2]
	copy(before, b)
	clear(b)
	for i := range terms {
		copy(matching, before)
		keep(matching, i)
		b.Or(matching)
	}
}

// KeepTerm removes from b the nodes that fail a term.
func (c *Cycle) KeepTerm(b postings.Bits, term *corev1.NodeSelectorTerm) {
	if nodeterm.Empty(term) {
		clear(b)
	}
	var clause constraint.Clause
	for i := range term.MatchExpressions {
		if !nodeterm.Borrow(&clause, &term.MatchExpressions[i]) {
			clear(b)
			return
		}
		c.NodeLabels.Keep(b, clause.Key, &clause.Constraint, c.spare[0])
	}
	for i := range term.MatchFields {
		f, valid := nodeterm.ReadField(&term.MatchFields[i])
		switch {
		case !valid:
			clear(b)
		case f.Passes(f.Value + "x"): // as does every name, but perhaps the one given
			if slot, found := c.Names.Slot(f.Value); found && !f.Passes(f.Value) {
				b.Remove(slot)
			}
		case f.Passes(f.Value):
			c.KeepNamed(b, "", f.Value)
		default:
			c.KeepNamed(b, "")
		}
	}
}
