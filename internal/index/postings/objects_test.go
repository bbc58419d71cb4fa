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

func requireObjects(t require.TestingT, r *rand.Rand, objects *Objects[int, string], model map[int]object) {
	require.Equal(t, len(model), objects.Len())
	distinct := map[string]bool{}
	for key, o := range model {
		distinct[fmt.Sprint(o)] = true
		require.Equal(t, fmt.Sprint(o), objects.ValueOf(key))
	}
	require.Len(t, distinct, objects.classes.Len())
	require.Len(t, distinct, objects.labels.Len())

	var search Search
	for range 20 {
		namespace, all := proptest.Pick(r, "", "", "a"), constraint.All(proptest.List(r, 0, 2, drawClause))
		var want []int
		for key, o := range model {
			if (namespace == "" || namespace == o.namespace) && all.Matches(o.labels) {
				want = append(want, key)
			}
		}
		objects.Find(&search, namespace, all)
		require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(objects.AppendKeys(nil, &search))))
		require.Len(t, want, objects.Count(&search))
	}
}

func TestObjectsAgreeWithAScan(t *testing.T) {
	forSeeds(t, 16, func(t require.TestingT, r *rand.Rand) {
		var objects Objects[int, string]
		model, replicas := map[int]object{}, proptest.Pick(r, 0, 0.5, 0.95)
		for _, size := range []int{proptest.Pick(r, 5, 130, 600), 70, 0, 200} {
			for len(model) != size {
				key, o := r.Intn(800), object{proptest.Pick(r, "a", "b"), drawLabels(r)}
				if sibling, known := model[r.Intn(800)]; known && proptest.Chance(r, replicas) {
					o = sibling
				}
				_, known := model[key]
				want := objects.ValueOf(key)
				require.Equal(t, known, want != "")
				if len(model) > size && (!known || proptest.Chance(r, 0.7)) {
					require.Equal(t, want, objects.Remove(key))
					delete(model, key)
					continue
				}
				model[key] = o
				before, class, isNew := objects.Put(key, o.namespace, o.labels)
				require.Equal(t, want, before)
				require.True(t, class.Row.Namespace() == o.namespace && maps.Equal(o.labels, class.Row.Labels()))
				require.Equal(t, isNew, class.Value == "")
				class.Value = fmt.Sprint(o)
			}
			requireObjects(t, r, &objects, model)
		}
	})
}

func TestLabelsWithOneHashStayApart(t *testing.T) {
	var objects Objects[int, struct{}]
	web, db := map[string]string{"app": "web"}, map[string]string{"app": "db"}
	hash, _ := objects.lookup("a", db)
	objects.labels.Put(0, "a", web)
	objects.classes.Set(hash, &Class[int, struct{}]{Row: objects.labels.Row(0), hash: hash})

	_, class, isNew := objects.Put(1, "a", db)
	require.True(t, isNew)
	require.Equal(t, db, class.Row.Labels())
	require.Equal(t, web, objects.Class(0).Row.Labels())
}
