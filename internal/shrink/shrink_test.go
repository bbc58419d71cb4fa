package shrink

import (
	"maps"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func TestMapAgreesWithAPlainMap(t *testing.T) {
	proptest.ForAll(t, 20, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		var m Map[int, int]
		model := map[int]int{}
		for _, share := range []float64{0, 1, 0.1, 0.5, 0} {
			for _, key := range r.Perm(300) {
				want, present := model[key]
				got, found := m.Lookup(key)
				require.True(t, got == want && found == present && m.Get(key) == want, key)
				if proptest.Chance(r, share) {
					model[key] = r.Int()
					m.Set(key, model[key])
				} else {
					delete(model, key)
					m.Delete(key)
				}
				require.True(t, m.peak >= m.Len() && m.peak <= max(smallest, slack*(m.Len()+1)), "%d entries in room for %d", m.Len(), m.peak)
			}
			require.Equal(t, model, maps.Collect(m.All()))
		}
	})
}

func TestSwapDelete(t *testing.T) {
	s := []string{"a", "b", "c"}
	assert.Equal(t, []string{"c", "b"}, SwapDelete(s, 0))
	assert.Empty(t, s[2], "the freed element must not keep its value alive")
	assert.Equal(t, []string{"c"}, SwapDelete(s[:2], 1))

	for long := make([]int, 1000); len(long) > 0; {
		long = SwapDelete(long, 0)
		require.LessOrEqual(t, cap(long), max(smallest, slack*(len(long)+1)))
	}
}
