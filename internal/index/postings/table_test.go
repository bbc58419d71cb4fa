package postings

import (
	"maps"
	"math"
	"math/rand"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func drawValue(r *rand.Rand) string {
	return proptest.Pick(r, "", "a", "0", "07", "-3", "9223372036854775807", strconv.Itoa(r.Intn(9)), strconv.Itoa(r.Intn(300)), strconv.Itoa(r.Intn(300)))
}

func drawLabels(r *rand.Rand) map[string]string {
	labels := map[string]string{"always": drawValue(r)}
	if proptest.Chance(r, 0.6) {
		labels["often"] = drawValue(r)
	}
	if proptest.Chance(r, 0.005) {
		labels["seldom"] = drawValue(r)
	}
	return labels
}

// drawClause also makes forms that no one operator compiles to.
func drawClause(r *rand.Rand) constraint.Clause {
	var c constraint.Constraint
	if c.Complement = proptest.Chance(r, 0.6); c.Complement && proptest.Chance(r, 0.6) {
		c = constraint.Between(proptest.Pick(r, math.MinInt64, math.MinInt64, -3, 0, 1, r.Int63n(300), math.MaxInt64), proptest.Pick(r, -1, 0, r.Int63n(300), math.MaxInt64))
	}
	c.Values = slices.Compact(slices.Sorted(slices.Values(proptest.List(r, 0, proptest.Pick(r, 1, 3, 12), drawValue))))
	c.Absent = proptest.Chance(r, 0.3)
	return constraint.Clause{Key: proptest.Pick(r, "always", "always", "often", "often", "seldom", "never"), Constraint: c}
}

type object struct {
	namespace string
	labels    map[string]string
}

func requireTable(t require.TestingT, r *rand.Rand, table *Table, model []object) {
	n := len(model)
	require.Equal(t, n, table.Len())
	inUse := map[[2]string]bool{}
	for slot, o := range model {
		require.True(t, table.Row(slot).Namespace() == o.namespace && maps.Equal(o.labels, table.Row(slot).Labels()), slot)
		for key, value := range o.labels {
			inUse[[2]string{key, value}] = true
		}
	}
	kept := 0
	for _, k := range table.keys.All() {
		require.NotZero(t, k.values.Len(), "an unused key is kept")
		kept += k.values.Len()
	}
	require.Len(t, inUse, kept, "unused values are kept")

	var search Search
	for range 40 {
		all := proptest.Pick(r, constraint.Conjunction{}, constraint.All(nil))
		if proptest.Chance(r, 0.95) {
			all = constraint.All(proptest.List(r, 1, 2, drawClause))
		}
		matches := func(slot int) bool { return all.Matches(model[slot].labels) }
		before := drawBits(r, n)
		b := slices.Clone(before)
		table.KeepAll(b, all, drawBits(r, n))
		requireSlots(t, b, n, func(slot int) bool { return before.Has(slot) && matches(slot) }, "%+v", all)
		requireSlots(t, b, n, func(slot int) bool { return before.Has(slot) && table.Row(slot).Matches(all) }, "%+v", all)

		namespace, found := proptest.Pick(r, "", "", drawValue(r)), NewBits(n)
		table.Find(&search, namespace, all)
		slots := slices.Collect(search.All)
		require.True(t, slices.IsSorted(slots))
		for _, slot := range slots {
			found.Add(slot)
		}
		require.Equal(t, found.Count(), search.Count())
		requireSlots(t, found, n, search.Has, "%+v", all)
		requireSlots(t, found, n, func(slot int) bool { return (namespace == "" || namespace == model[slot].namespace) && matches(slot) }, "%+v", all)
	}
}

func TestTableAgreesWithAScan(t *testing.T) {
	forSeeds(t, 16, func(t require.TestingT, r *rand.Rand) {
		table := Table{Ladders: proptest.Chance(r, 0.6)}
		var model []object
		for _, size := range []int{0, proptest.Pick(r, 5, 130, 2000), 70, 0, 300} {
			frozen, frozenModel := table, slices.Clone(model)
			table = frozen.Fork()
			for len(model) != size {
				slot := r.Intn(len(model) + 1)
				if len(model) > size && slot < len(model) {
					table.Remove(slot)
					model[slot] = model[len(model)-1]
					model = model[:len(model)-1]
					continue
				}
				if slot == len(model) || proptest.Chance(r, 0.6) {
					slot, model = len(model), append(model, object{})
				}
				model[slot] = object{drawValue(r), drawLabels(r)}
				table.Put(slot, model[slot].namespace, model[slot].labels)
			}
			requireTable(t, r, &table, model)
			requireTable(t, r, &frozen, frozenModel)
		}
	})
}

// A rare value among very many slots has more holders than one batch of the filter.
func TestFindFiltersInBatches(t *testing.T) {
	const n = 64 * 200
	var table Table
	for slot := range n {
		table.Put(slot, "", map[string]string{"app": strconv.Itoa(slot % 97), "side": strconv.Itoa(slot % 3)})
	}
	for _, operator := range []constraint.Operator{constraint.In, constraint.NotIn} {
		app, _ := constraint.Compile("app", constraint.In, []string{"5"})
		side, _ := constraint.Compile("side", operator, []string{"1"})
		var search Search
		table.Find(&search, "", constraint.All([]constraint.Clause{app, side}))
		require.Empty(t, search.bits, "the search should be narrow")
		var want []int
		for slot := 5; slot < n; slot += 97 {
			if (slot%3 == 1) == (operator == constraint.In) {
				want = append(want, slot)
			}
		}
		require.Equal(t, want, slices.Collect(search.All))
	}
}
