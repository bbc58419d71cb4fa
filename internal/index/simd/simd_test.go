package simd

import (
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func TestKernelsAgreeWithPlainGo(t *testing.T) {
	draw := func(r *rand.Rand) [2][]uint64 {
		src := proptest.List(r, 0, 40, (*rand.Rand).Uint64)
		return [2][]uint64{proptest.List(r, len(src), len(src)+9, (*rand.Rand).Uint64), src}
	}
	proptest.ForAll(t, 300, draw, func(t require.TestingT, input [2][]uint64) {
		dst, src := input[0], input[1]
		require.Equal(t, plainCount(src), Count(src))
		for _, pair := range [][2]func(dst, src []uint64){{plainAnd, And}, {plainAndNot, AndNot}, {plainOr, Or}} {
			want, got := slices.Clone(dst), slices.Clone(dst)
			pair[0](want, src)
			pair[1](got, src)
			require.Equal(t, want, got)
		}
	})
}

func TestAShortDestinationPanics(t *testing.T) {
	for _, op := range []func(dst, src []uint64){And, AndNot, Or} {
		assert.Panics(t, func() { op(make([]uint64, 1, 9), make([]uint64, 2)) })
	}
}
