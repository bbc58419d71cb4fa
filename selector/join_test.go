package selector_test

import (
	"maps"
	"math/rand"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/selector"
)

const nameLabel = "kubernetes.io/metadata.name"

type (
	pair    = selector.Pair[int, int]
	changes = selector.Changes[int, int]
)

// joinModel finds every match by trying all pairs with apimachinery.
type joinModel struct {
	selectors  map[int][2]labels.Selector
	objects    map[int]placed
	namespaces map[string]set
}

type placed struct {
	namespace string
	labels    set
}

func newJoinModel() *joinModel {
	return &joinModel{map[int][2]labels.Selector{}, map[int]placed{}, map[string]set{}}
}

func (m *joinModel) pairs() map[pair]bool {
	pairs := map[pair]bool{}
	for s, both := range m.selectors {
		for o, object := range m.objects {
			if n, known := m.namespaces[object.namespace]; known && both[0].Matches(labels.Set(n)) && both[1].Matches(labels.Set(object.labels)) {
				pairs[pair{Selector: s, Object: o}] = true
			}
		}
	}
	return pairs
}

// change makes one drawn change to the model and to the Join, and then spoils the maps it passed.
func (m *joinModel) change(t require.TestingT, r *rand.Rand, j *selector.Join[int, int]) changes {
	namespace, s, o := proptest.Pick(r, "", "x", "x", "x", "y", "z"), r.Intn(8), r.Intn(40)
	drawn := small.labels(r)
	defer clear(drawn)
	switch r.Intn(20) {
	case 0:
		delete(m.selectors, s)
		return j.DeleteSelector(s)
	case 1:
		delete(m.objects, o)
		return j.DeleteObject(o)
	case 2:
		delete(m.namespaces, namespace)
		return j.DeleteNamespace(namespace)
	case 3:
		m.selectors[s] = [2]labels.Selector{labels.Nothing(), labels.Nothing()}
		return j.SetSelector(s, proptest.Pick(r, selector.Everything(), selector.Selector{}), selector.Selector{})
	case 4, 5, 6, 7:
		scope := proptest.Pick(r, "", nameLabel+"=x", nameLabel+" in (,x,y)", nameLabel+"=", small.clause(r), small.clause(r), small.text(r))
		objects := proptest.Pick(r, "", small.clause(r), small.text(r))
		m.selectors[s] = [2]labels.Selector{parseUpstream(t, scope), parseUpstream(t, objects)}
		return j.SetSelector(s, parse(t, scope), parse(t, objects))
	case 8, 9, 10:
		drawn[nameLabel] = "forged"
		m.namespaces[namespace] = labels.Merge(drawn, set{nameLabel: namespace})
		return j.SetNamespace(namespace, drawn)
	}
	m.objects[o] = placed{namespace, maps.Clone(drawn)}
	return j.SetObject(o, namespace, drawn)
}

func TestJoinAgainstBruteForce(t *testing.T) {
	proptest.ForAll(t, 60, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r, model, join := rand.New(rand.NewSource(seed)), newJoinModel(), selector.NewJoin[int, int]()
		twinR, twinModel, twin := rand.New(rand.NewSource(seed)), newJoinModel(), selector.NewJoin[int, int]()
		followed := map[pair]bool{}
		for range 250 {
			got := model.change(t, r, join)
			require.Equal(t, got, twinModel.change(t, twinR, twin), "the order is not repeatable")
			for _, p := range got.Added {
				require.False(t, followed[p], "%v is added twice", p)
				followed[p] = true
			}
			for _, p := range got.Removed {
				require.True(t, followed[p] && !slices.Contains(got.Added, p), "%v was no match", p)
				delete(followed, p)
			}
			require.Equal(t, model.pairs(), followed)
		}
		require.ElementsMatch(t, slices.Collect(maps.Keys(followed)), pairsBySelector(join))
		var byObject []pair
		for o := range 40 {
			for _, s := range join.AppendSelectors(nil, o) {
				byObject = append(byObject, pair{Selector: s, Object: o})
			}
		}
		require.ElementsMatch(t, pairsBySelector(join), byObject)
	})
}

func TestManyNamespacesWithTheSameSelector(t *testing.T) {
	join := selector.NewJoin[int, int]()
	for i := range 40 {
		name := strconv.Itoa(i)
		join.SetNamespace(name, nil)
		join.SetSelector(i, parse(t, nameLabel+" in (0,"+name+")"), parse(t, "app=web"))
	}
	for i := 1; i < 40; i++ {
		assert.Equal(t, changes{Added: []pair{{Selector: i, Object: i}}}, join.SetObject(i, strconv.Itoa(i), set{"app": "web"}))
		assert.Len(t, join.DeleteSelector(i).Removed, 1)
		assert.Len(t, join.SetObject(-1, "0", set{"app": "web"}).Added, 40-i)
		join.DeleteObject(-1)
	}
}

func pairsBySelector(j *selector.Join[int, int]) (pairs []pair) {
	for s := range 8 {
		for _, o := range j.AppendObjects(nil, s) {
			pairs = append(pairs, pair{Selector: s, Object: o})
		}
	}
	return pairs
}

func TestAJoinIsSafeToShare(t *testing.T) {
	join := selector.NewJoin[int, int]()
	var balances [4]int
	t.Run("writers", func(t *testing.T) {
		for i := range balances {
			t.Run(strconv.Itoa(i), func(t *testing.T) {
				t.Parallel()
				r, model := rand.New(rand.NewSource(int64(i))), newJoinModel()
				for range 500 {
					got := model.change(t, r, join)
					balances[i] += len(got.Added) - len(got.Removed)
					join.AppendSelectors(join.AppendObjects(nil, i), i)
				}
			})
		}
	})
	assert.Len(t, pairsBySelector(join), balances[0]+balances[1]+balances[2]+balances[3])
}

func TestNilAndZeroJoins(t *testing.T) {
	for want, join := range []*selector.Join[int, int]{nil, {}} {
		assert.Zero(t, join.DeleteSelector(1))
		assert.Zero(t, join.DeleteObject(1))
		assert.Zero(t, join.DeleteNamespace("x"))
		assert.Zero(t, join.SetSelector(1, selector.Everything(), selector.Everything()))
		assert.Zero(t, join.SetObject(1, "x", nil))
		assert.Len(t, join.SetNamespace("x", nil).Added, want)
		assert.Len(t, join.AppendSelectors(join.AppendObjects(nil, 1), 1), 2*want)
	}
}
