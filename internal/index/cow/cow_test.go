package cow

import (
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// pair is an entry of the model, which is a list in the order that a Map promises.
type pair struct {
	key    int
	values []int
}

// version nests vectors in a map, so that forking elements is tested too.
type version struct {
	m     Map[int, Vector[int]]
	model []pair
}

func (v *version) change(r *rand.Rand, keys int, deleting float64) {
	key := r.Intn(keys)
	at := slices.IndexFunc(v.model, func(p pair) bool { return p.key == key })
	if proptest.Chance(r, deleting) {
		v.m.Delete(key)
		if at >= 0 {
			v.model[at] = v.model[len(v.model)-1]
			v.model = v.model[:len(v.model)-1]
		}
		return
	}
	if at < 0 {
		at, v.model = len(v.model), append(v.model, pair{key: key})
	}
	vector, values := v.m.Edit(key), slices.Clone(v.model[at].values)
	if len(values) > 0 && proptest.Chance(r, 0.4) {
		i := r.Intn(len(values))
		vector.SwapDelete(i)
		values[i] = values[len(values)-1]
		values = values[:len(values)-1]
	} else {
		values = append(values, r.Int())
		vector.Append(values[len(values)-1])
	}
	v.model[at].values = values
}

func (v *version) check(t require.TestingT) {
	require.Equal(t, len(v.model), v.m.Len())
	require.Nil(t, v.m.Ref(-1))
	for i, p := range v.model {
		at, ok := v.m.Index(p.key)
		var values []int
		for _, value := range v.m.RefAt(i).All() {
			values = append(values, *value)
		}
		require.True(t, ok && at == i && v.m.KeyAt(i) == p.key && slices.Equal(values, p.values), "entry %d", i)
	}
}

func TestForksAgreeWithCopies(t *testing.T) {
	proptest.ForAll(t, 30, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		keys := proptest.Pick(r, 1, 12, 100, 900)
		versions := []*version{{}}
		for range 8 {
			parent := proptest.Pick(r, versions...)
			v := &version{parent.m.Fork(), slices.Clone(parent.model)}
			deleting := proptest.Pick(r, 0, 0.3, 0.99)
			for range proptest.Pick(r, 1, 20, 3000) {
				v.change(r, keys, deleting)
			}
			versions = append(versions, v)
		}
		for _, v := range versions {
			v.check(t)
		}
	})
}

func TestMemoryIsGivenBack(t *testing.T) {
	var m Map[int, int]
	for i := range 100_000 {
		m.Set(i, i)
	}
	for i := range 99_980 {
		m.Delete(i)
	}
	assert.LessOrEqual(t, m.index.Len(), 8*m.Len())
	assert.LessOrEqual(t, cap(m.entries.pages), 16)
	assert.Equal(t, 99_999, m.Get(99_999))
}
