package postings

import (
	"math/bits"
	"slices"
)

// Ladder finds the slots that have at least some amount. Amounts fall into buckets, 16 for each
// doubling, and each bucket in use has a rung: the set of slots in it or above. A query is then one
// set, and an exact comparison for the slots of one bucket. The zero Ladder is empty.
type Ladder struct {
	buckets []int32 // ascending
	rungs   []*rung // one for each bucket
	owner   *byte   // marks the rungs that no fork shares; nil while even the lists are shared
}

// Fork returns a copy that shares each rung until it is written.
func (l *Ladder) Fork() Ladder { return Ladder{buckets: l.buckets, rungs: l.rungs} }

func (l *Ladder) own() {
	if l.owner == nil {
		*l = Ladder{slices.Clone(l.buckets), slices.Clone(l.rungs), new(byte)}
	}
}

// edit returns a rung for writing. The ladder must own its lists.
func (l *Ladder) edit(at int) *rung {
	if r := l.rungs[at]; r.owner != l.owner {
		l.rungs[at] = &rung{r.atLeast.Fork(), r.members, r.low, r.high, l.owner}
	}
	return l.rungs[at]
}

type rung struct {
	atLeast Set
	members int // slots in this very bucket
	// low and high enclose the members' amounts. They only widen, and spare the exact comparison
	// when, as on a fleet of like machines, all members lie on one side of the query.
	low, high int64
	owner     *byte
}

func bucketOf(amount int64) int32 {
	const precision = 5 // leading bits that tell buckets apart
	dropped := max(bits.Len64(uint64(amount))-precision, 0)
	return int32(dropped<<(precision-1)) + int32(amount>>dropped)
}

// below returns how many buckets in use are lower than one. Unlike slices.BinarySearch it takes no
// branch on a comparison, which the processor could not predict.
func (l *Ladder) below(bucket int32) (count int) {
	for n := len(l.buckets); n > 0; n >>= 1 {
		lower := int((l.buckets[count+(n-1)>>1] - bucket) >> 31) // all ones, or zero
		count += (n + 1) >> 1 & lower
	}
	return count
}

// Empty reports whether no slot has a positive amount.
func (l *Ladder) Empty() bool { return len(l.rungs) == 0 }

// Move records that a slot's amount changed. Amounts of zero and less are not on the ladder.
func (l *Ladder) Move(slot int, from, to int64) {
	if from == to {
		return
	}
	l.own()
	newTop, oldTop := -1, -1
	if to > 0 {
		newTop = l.join(to)
	}
	if from > 0 {
		oldTop, _ = slices.BinarySearch(l.buckets, bucketOf(from))
	}
	for i := min(oldTop, newTop) + 1; i <= max(oldTop, newTop); i++ {
		l.edit(i).atLeast.Put(slot, newTop > oldTop)
	}
	if oldTop < 0 {
		return
	}
	l.edit(oldTop).members--
	if l.rungs[oldTop].members == 0 {
		l.buckets = slices.Delete(l.buckets, oldTop, oldTop+1)
		l.rungs = slices.Delete(l.rungs, oldTop, oldTop+1)
	}
}

// join counts a new member of the amount's bucket, and returns the position of its rung.
func (l *Ladder) join(amount int64) int {
	at, found := slices.BinarySearch(l.buckets, bucketOf(amount))
	if !found {
		r := &rung{low: amount, high: amount, owner: l.owner}
		if at < len(l.rungs) {
			r.atLeast = l.rungs[at].atLeast.clone()
		}
		l.buckets = slices.Insert(l.buckets, at, bucketOf(amount))
		l.rungs = slices.Insert(l.rungs, at, r)
	}
	r := l.edit(at)
	r.members++
	r.low, r.high = min(r.low, amount), max(r.high, amount)
	return at
}

// Keep removes from b the slots that have less than want, which must be positive. amountOf gives a
// slot's current amount. A nil Ladder is empty.
func (l *Ladder) Keep(b Bits, want int64, amountOf func(slot int) int64) {
	if l == nil {
		clear(b)
		return
	}
	at := l.below(bucketOf(want))
	if at < len(l.rungs) && l.rungs[at].high < want {
		at++
	}
	if at == len(l.rungs) {
		clear(b)
		return
	}
	l.rungs[at].atLeast.KeepIn(b)
	if l.rungs[at].low >= want {
		return
	}
	var above Bits // stays empty if the next rung is sparse: comparing its few slots does no harm
	if at+1 < len(l.rungs) {
		above = l.rungs[at+1].atLeast.dense
	}
	for i := b.nextOutside(above, 0); i < len(b); i = b.nextOutside(above, i+1) {
		word := b[i]
		if i < len(above) {
			word &^= above[i]
		}
		for ; word != 0; word &= word - 1 {
			if slot := i<<6 + bits.TrailingZeros64(word); amountOf(slot) < want {
				b.Remove(slot)
			}
		}
	}
}

// nextOutside skips the words of b, from i on, that lie within other. Most do, so it takes four at a
// time. As a loop without calls it stays in registers.
func (b Bits) nextOutside(other Bits, i int) int {
	end := min(len(b), len(other))
	for ; i+4 <= end; i += 4 {
		x, y := b[i:i+4:i+4], other[i:i+4:i+4]
		if x[0]&^y[0]|x[1]&^y[1]|x[2]&^y[2]|x[3]&^y[3] != 0 {
			break
		}
	}
	for i < end && b[i]&^other[i] == 0 {
		i++
	}
	return i
}
