package fit

import (
	"math"
	"math/bits"
)

// sum is a total of amounts that are not negative. It has 128 bits, so that taking a huge amount
// out again restores the exact rest, which a saturating int64 would have lost.
type sum struct{ high, low uint64 }

// change adds the amount for a sign of 1, and takes it out for -1.
func (s *sum) change(amount int64, sign int) {
	var carry uint64
	if sign > 0 {
		s.low, carry = bits.Add64(s.low, uint64(amount), 0)
		s.high += carry
	} else {
		s.low, carry = bits.Sub64(s.low, uint64(amount), 0)
		s.high -= carry
	}
}

// value saturates at the largest int64.
func (s sum) value() int64 {
	if s.high != 0 || s.low > math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(s.low)
}

// account is the state of one resource on one node.
type account struct {
	indexed     int64 // the free amount that the resource's ladder has for the node
	allocatable int64
	requested   sum
}

// free is 0 on an overcommitted node. It stays below the largest int64, so that a request that
// saturated never fits.
func (a *account) free() int64 {
	return min(max(a.allocatable-a.requested.value(), 0), math.MaxInt64-1)
}
