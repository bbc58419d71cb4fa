package postings

import (
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// forSeeds runs a property that draws as it goes.
func forSeeds(t *testing.T, inputs int, holds func(require.TestingT, *rand.Rand)) {
	t.Helper()
	proptest.ForAll(t, inputs, (*rand.Rand).Int63, func(t require.TestingT, seed int64) { holds(t, rand.New(rand.NewSource(seed))) })
}

func drawBits(r *rand.Rand, n int) Bits {
	b := NewBits(n)
	b.Fill(n)
	for i := range b {
		b[i] &= proptest.Pick(r, r.Uint64(), ^uint64(0))
	}
	return b
}

// requireSlots checks that b holds exactly the wanted slots below n.
func requireSlots(t require.TestingT, b Bits, n int, wanted func(slot int) bool, about ...any) {
	var want []int
	for slot := range n {
		if wanted(slot) {
			want = append(want, slot)
		}
	}
	if got := slices.Collect(b.All()); !slices.Equal(want, got) {
		require.Equal(t, want, got, about...)
	}
	require.Len(t, want, b.Count(), about...)
}

func TestBits(t *testing.T) {
	forSeeds(t, 300, func(t require.TestingT, r *rand.Rand) {
		n := proptest.Pick(r, 0, 1, 63, 64, 65, 256, r.Intn(700))
		b, shorter := drawBits(r, n), drawBits(r, proptest.Pick(r, n, r.Intn(n+1)))
		after := func(operation func(Bits, Bits)) Bits {
			result := slices.Clone(b)
			operation(result, shorter)
			return result
		}
		requireSlots(t, after(Bits.And), n, func(slot int) bool { return b.Has(slot) && shorter.Has(slot) })
		requireSlots(t, after(Bits.AndNot), n, func(slot int) bool { return b.Has(slot) && !shorter.Has(slot) })
		requireSlots(t, after(Bits.Or), n, func(slot int) bool { return b.Has(slot) || shorter.Has(slot) })
		b.Fill(n)
		requireSlots(t, b, n, func(int) bool { return true })
		require.False(t, b.Has(-1) || b.Has(n))
	})
}

func requireSet(t require.TestingT, r *rand.Rand, s *Set, model []bool) {
	// A working set has room for the members, but not for all that the set once held.
	n := len(model)
	for n > 0 && !model[n-1] {
		n--
	}
	b := drawBits(r, n)
	after := func(operation func(Bits)) Bits {
		result := slices.Clone(b)
		operation(result)
		return result
	}
	requireSlots(t, after(s.AddTo), n, func(slot int) bool { return b.Has(slot) || model[slot] })
	requireSlots(t, after(s.KeepIn), n, func(slot int) bool { return b.Has(slot) && model[slot] })
	requireSlots(t, after(s.RemoveFrom), n, func(slot int) bool { return b.Has(slot) && !model[slot] })
	requireSlots(t, after(s.copyTo), n, func(slot int) bool { return model[slot] })

	listed := s.AppendTo(nil)
	require.True(t, slices.IsSorted(listed) && !slices.ContainsFunc(listed, func(slot int32) bool { return !model[slot] }))
	require.Len(t, listed, after(s.copyTo).Count())
	require.Len(t, listed, s.Len())
	require.LessOrEqual(t, len(s.dense)*64, (s.Len()+1)*sparseAt, "a bitset for %d slots", s.Len())
}

func TestSetAgreesWithAListOfFlags(t *testing.T) {
	forms := map[bool]int{}
	forSeeds(t, 40, func(t require.TestingT, r *rand.Rand) {
		var s Set
		model := make([]bool, 4000)
		for range 10 {
			span, share := proptest.Pick(r, 10, 200, len(model), len(model)), proptest.Pick(r, 0, 0.002, 0.006, 0.02, 0.9)
			for _, slot := range r.Perm(span) {
				member := proptest.Chance(r, share)
				require.Equal(t, model[slot], s.Has(slot))
				if member {
					require.Equal(t, !model[slot], s.Add(slot))
				} else {
					s.Remove(slot)
				}
				model[slot] = member
			}
			requireSet(t, r, &s, model)
			forms[s.dense != nil]++
		}
	})
	assert.Len(t, forms, 2, "both forms must occur")
}

func TestAFarSlotThatComesAndGoesIsCheap(t *testing.T) {
	var s Set
	for slot := range 1000 {
		s.Add(slot)
	}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		s.Add(100_000)
		s.Remove(100_000)
	}))
	s.Add(100_000_000)
	assert.Nil(t, s.dense, "a thousand slots do not pay for a bitset of that length")
}

func TestGroups(t *testing.T) {
	forSeeds(t, 20, func(t require.TestingT, r *rand.Rand) {
		var groups Groups[int]
		var model [20][3]bool
		for range 500 {
			key, slot, member := r.Intn(len(model)), r.Intn(3), proptest.Chance(r, 0.3)
			groups.Put(key, slot, member)
			model[key][slot] = member
			var got [len(model)][3]bool
			for key, slots := range groups.All() {
				require.NotZero(t, slots.Len())
				require.Same(t, slots, groups.Get(key))
				for _, slot := range slots.AppendTo(nil) {
					got[key][slot] = true
				}
			}
			require.Equal(t, model, got)
			require.Equal(t, model[key] == [3]bool{}, groups.Get(key).Len() == 0)
		}
	})
}
