// Package postings is the index engine: sets of numbered slots, and tables from labels and amounts
// to such sets. Nothing in it locks; its users do.
//
// The stored types can be forked in constant time, under the rules of package cow: the original must
// not be written afterwards, and a pointer into a table is valid until its next write.
package postings

import (
	"iter"
	"math/bits"
)

// Bits is a working set of slots, one bit each. Operands may be shorter than the receiver, and
// count as zero past their end.
type Bits []uint64

// Words returns the length of a Bits that holds n slots.
func Words(n int) int { return (n + 63) >> 6 }

// NewBits returns an empty set with room for n slots.
func NewBits(n int) Bits { return make(Bits, Words(n)) }

// Fill makes b hold the slots below n. Its length must be Words(n).
func (b Bits) Fill(n int) {
	for i := range b {
		b[i] = ^uint64(0)
	}
	if n&63 != 0 {
		b[len(b)-1] = 1<<(n&63) - 1
	}
}

// Has reports whether the slot is in b.
func (b Bits) Has(slot int) bool {
	word := uint(slot) >> 6
	return word < uint(len(b)) && b[word]&(1<<(slot&63)) != 0
}

// Add puts the slot in b.
func (b Bits) Add(slot int) { b[slot>>6] |= 1 << (slot & 63) }

// Remove takes the slot out of b.
func (b Bits) Remove(slot int) { b[slot>>6] &^= 1 << (slot & 63) }

// Count returns the number of slots in b.
func (b Bits) Count() int {
	n := 0
	for _, word := range b {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the slots in ascending order. The loop may remove the slot that it was given.
func (b Bits) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// And keeps the slots that are also in other.
func (b Bits) And(other Bits) {
	clear(b[len(other):])
	b = b[:len(other)]
	i := 0
	for ; i < len(b)-3; i += 4 {
		b[i] &= other[i]
		b[i+1] &= other[i+1]
		b[i+2] &= other[i+2]
		b[i+3] &= other[i+3]
	}
	for ; i < len(b); i++ {
		b[i] &= other[i]
	}
}

// AndNot removes the slots that are in other.
func (b Bits) AndNot(other Bits) {
	b = b[:len(other)]
	i := 0
	for ; i < len(b)-3; i += 4 {
		b[i] &^= other[i]
		b[i+1] &^= other[i+1]
		b[i+2] &^= other[i+2]
		b[i+3] &^= other[i+3]
	}
	for ; i < len(b); i++ {
		b[i] &^= other[i]
	}
}

// Or adds the slots that are in other.
func (b Bits) Or(other Bits) {
	b = b[:len(other)]
	i := 0
	for ; i < len(b)-3; i += 4 {
		b[i] |= other[i]
		b[i+1] |= other[i+1]
		b[i+2] |= other[i+2]
		b[i+3] |= other[i+3]
	}
	for ; i < len(b); i++ {
		b[i] |= other[i]
	}
}
