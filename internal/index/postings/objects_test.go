package postings

import (
	"fmt"
	"maps"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

type keyed struct {
	object
	key int
}

func requireObjects(t require.TestingT, r *rand.Rand, objects *Objects[int, string], model []keyed) {
	require.Equal(t, len(model), objects.Len())
	distinct := map[string]bool{}
	for slot, o := range model {
		name := fmt.Sprint(o.object)
		distinct[name] = true
		require.True(t, objects.Row(slot).Namespace() == o.namespace && maps.Equal(o.labels, objects.Row(slot).Labels()), slot)
		require.Equal(t, name, objects.Class(objects.ClassOf(slot)).Value)
	}
	require.Len(t, distinct, objects.classes.Len())
	require.Len(t, distinct, objects.labels.Len())

	var search Search
	for range 20 {
		namespace, all := proptest.Pick(r, "", "", "a"), constraint.All(proptest.List(r, 0, 2, drawClause))
		var want []int
		for slot, o := range model {
			if (namespace == "" || namespace == o.namespace) && all.Matches(o.labels) {
				want = append(want, slot)
			}
		}
		objects.Find(&search, namespace, all)
		var slots, keys []int
		for class := range search.All {
			for _, member := range objects.Class(class).Members.All() {
				slots, keys = append(slots, member.Slot), append(keys, model[member.Slot].key)
			}
		}
		require.True(t, slices.Equal(keys, objects.AppendKeys(nil, &search)))
		slices.Sort(slots)
		require.Equal(t, want, slots)
		require.Len(t, want, objects.Count(&search))
	}
}

func TestObjectsAgreeWithAScan(t *testing.T) {
	forSeeds(t, 16, func(t require.TestingT, r *rand.Rand) {
		var objects Objects[int, string]
		var model []keyed
		replicas := proptest.Pick(r, 0, 0.5, 0.95)
		for _, size := range []int{proptest.Pick(r, 5, 130, 600), 70, 0, 200} {
			frozen, frozenModel := objects, slices.Clone(model)
			objects = frozen.Fork()
			for len(model) != size {
				slot, o := r.Intn(len(model)+1), object{proptest.Pick(r, "a", "b"), drawLabels(r)}
				if len(model) > 0 && proptest.Chance(r, replicas) {
					o = proptest.Pick(r, model...).object
				}
				switch {
				case len(model) > size && slot < len(model) && proptest.Chance(r, 0.7):
					objects.Remove(slot)
					model[slot] = model[len(model)-1]
					model = model[:len(model)-1]
					continue
				case slot == len(model) || len(model) < size && proptest.Chance(r, 0.6):
					slot, model = len(model), append(model, keyed{key: r.Int()})
				}
				model[slot].object = o
				class, isNew := objects.Put(slot, model[slot].key, o.namespace, o.labels)
				if isNew {
					require.Empty(t, objects.Class(class).Value)
					objects.SetValue(class, fmt.Sprint(o))
				}
			}
			requireObjects(t, r, &objects, model)
			requireObjects(t, r, &frozen, frozenModel)
		}
	})
}

func TestLabelsWithOneHashStayApart(t *testing.T) {
	var objects Objects[int, struct{}]
	web, db := map[string]string{"app": "web"}, map[string]string{"app": "db"}
	hash, _, _ := objects.lookup("a", db)
	objects.classes.Edit(hash).Members.Append(Member[int]{})
	objects.labels.Put(0, "a", web)
	objects.places.Append(place{hash: hash})

	objects.Put(1, 1, "a", db)
	require.Equal(t, web, objects.Row(0).Labels())
	require.Equal(t, db, objects.Row(1).Labels())
}
