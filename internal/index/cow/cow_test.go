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

// The elements are so large that a few hundred fill several chunks.
func TestForksOfALongVectorAgreeWithCopies(t *testing.T) {
	type large [32]int
	proptest.ForAll(t, 20, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		vectors, models := []Vector[large]{{}}, [][]int{nil}
		for range 8 {
			parent, size := r.Intn(len(vectors)), proptest.Pick(r, 0, 256, 257, 264, 265, r.Intn(1000))
			v, model := vectors[parent].Fork(), slices.Clone(models[parent])
			for len(model) != size {
				if len(model) < size {
					model = append(model, r.Int())
					v.Append(large{model[len(model)-1]})
				}
				i := r.Intn(len(model))
				model[i]++
				v.Edit(i)[0]++
				if len(model) > size {
					v.SwapDelete(i)
					model[i] = model[len(model)-1]
					model = model[:len(model)-1]
				}
			}
			vectors, models = append(vectors, v), append(models, model)
		}
		for i, model := range models {
			var values []int
			for _, element := range vectors[i].All() {
				values = append(values, element[0])
			}
			require.True(t, slices.Equal(model, values), "vector %d", i)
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
	assert.LessOrEqual(t, cap(m.entries.chunks), 16)
	assert.Equal(t, 99_999, m.Get(99_999))
}
