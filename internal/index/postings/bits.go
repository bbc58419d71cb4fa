// Package postings is the index engine: sets of numbered slots, and tables from labels and amounts
// to such sets. Nothing in it locks; its users do.
//
// The stored types can be forked in constant time, under the rules of package cow: the original must
// not be written afterwards, and a pointer into a table is valid until its next write.
package postings

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/kubematch/kubematch/internal/index/simd"
)

// Bits is a working set of slots, one bit each. Operands may be shorter than the receiver, and
// count as zero past their end.
type Bits []uint64

// Words returns the length of a Bits that holds n slots.
func Words(n int) int { return (n + 63) >> 6 }

// NewBits returns an empty set with room for n slots.
func NewBits(n int) Bits { return make(Bits, Words(n)) }

// full lets Fill copy, which is several times as fast as a loop.
var full = slices.Repeat(Bits{^uint64(0)}, 128)

// Fill makes b hold the slots below n. Its length must be Words(n).
func (b Bits) Fill(n int) {
	for done := copy(b, full); done < len(b); done *= 2 {
		copy(b[done:], b[:done])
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
func (b Bits) Count() int { return simd.Count(b) }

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
	if len(other) < len(b) {
		clear(b[len(other):])
	}
	simd.And(b, other)
}

// AndNot removes the slots that are in other.
func (b Bits) AndNot(other Bits) { simd.AndNot(b, other) }

// Or adds the slots that are in other.
func (b Bits) Or(other Bits) { simd.Or(b, other) }
