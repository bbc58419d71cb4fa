// Package simd has the loops over bitsets in which a check of many nodes spends much of its time. On
// amd64 with AVX2 they are assembly. Elsewhere, with the build tag purego, and under the race detector,
// which cannot see into assembly, they are the plain Go of this file.
//
// Each operation covers the words of src, and panics if dst is shorter.
package simd

import "math/bits"

// And clears the bits of dst that are not in src.
func And(dst, src []uint64) { and(dst[:len(src):len(dst)], src) }

// AndNot clears the bits of dst that are in src.
func AndNot(dst, src []uint64) { andNot(dst[:len(src):len(dst)], src) }

// Or sets the bits of dst that are in src.
func Or(dst, src []uint64) { or(dst[:len(src):len(dst)], src) }

// Count returns the number of bits that are set.
func Count(words []uint64) int { return count(words) }

func plainAnd(dst, src []uint64) {
	for i := range dst[:len(src)] {
		dst[i] &= src[i]
	}
}

func plainAndNot(dst, src []uint64) {
	for i := range dst[:len(src)] {
		dst[i] &^= src[i]
	}
}

func plainOr(dst, src []uint64) {
	for i := range dst[:len(src)] {
		dst[i] |= src[i]
	}
}

func plainCount(words []uint64) (n int) {
	for _, word := range words {
		n += bits.OnesCount64(word)
	}
	return n
}
