package postings

import (
	"math"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func TestLadderAgreesWithAScan(t *testing.T) {
	forSeeds(t, 40, func(t require.TestingT, r *rand.Rand) {
		draw := func() int64 {
			return proptest.Pick(r, -1, 0, 1+r.Int63n(40), 1000+r.Int63n(200), 1000+r.Int63n(200), r.Int63()>>r.Intn(63), math.MaxInt64)
		}
		var ladder Ladder
		amounts := make([]int64, proptest.Pick(r, 1, 10, 100, 1500))
		n, amountOf := len(amounts), func(slot int) int64 { return amounts[slot] }
		for _, share := range []float64{1, 0.5, 0.01, 0.9, 0} {
			frozen, frozenAmounts := ladder, slices.Clone(amounts)
			ladder = frozen.Fork()
			for _, slot := range r.Perm(n) {
				var to int64
				if proptest.Chance(r, share) {
					to = draw()
				}
				ladder.Move(slot, amounts[slot], to)
				amounts[slot] = to
			}
			require.Equal(t, slices.Max(amounts) <= 0, ladder.Empty())
			for range 20 {
				want := max(proptest.Pick(r, draw(), proptest.Pick(r, amounts...)+r.Int63n(2)), 1)
				before := drawBits(r, n)
				b := slices.Clone(before)
				ladder.Keep(b, want, amountOf)
				requireSlots(t, b, n, func(slot int) bool { return before.Has(slot) && amounts[slot] >= want }, "at least %d", want)
				b = slices.Clone(before)
				frozen.Keep(b, want, func(slot int) int64 { return frozenAmounts[slot] })
				requireSlots(t, b, n, func(slot int) bool { return before.Has(slot) && frozenAmounts[slot] >= want }, "before the fork, at least %d", want)
			}
		}
	})
}
