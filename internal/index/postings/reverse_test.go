package postings

import (
	"maps"
	"math/rand"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Package selector checks a Reverse's answers. This checks what makes them quick.
func TestSelectorsAreFiledUnderTheirRarestValue(t *testing.T) {
	for _, common := range []string{"a-env", "z-env"} {
		var reverse Reverse[int]
		var entries []*Entry[int]
		for i := range 100 {
			env, _ := constraint.Compile(common, constraint.In, []string{"prod"})
			app, _ := constraint.Compile("app", constraint.In, []string{strconv.Itoa(i)})
			own, _ := constraint.Compile("a-own"+strconv.Itoa(i), constraint.Exists, nil)
			entries = append(entries, reverse.Add(i, "ns", constraint.All([]constraint.Clause{env, app, own})))
		}
		for _, e := range entries {
			require.Equal(t, "app", e.selector.Clauses()[reverse.editScope("ns").under.Get(e)].Key, "selector %d beside %s", e.key, common)
		}
		assert.Equal(t, 1, reverse.editScope("ns").byKey.Len())
		for _, e := range entries {
			reverse.Remove(e)
		}
		assert.Zero(t, reverse.byNamespace.Len())
	}
}

func TestForksOfAReverseAgreeWithAScan(t *testing.T) {
	forSeeds(t, 20, func(t require.TestingT, r *rand.Rand) {
		type version struct {
			reverse Reverse[int]
			entries map[int]*Entry[int]
		}
		versions := []*version{{entries: map[int]*Entry[int]{}}}
		for range 6 {
			parent := proptest.Pick(r, versions...)
			v := &version{parent.reverse.Fork(), maps.Clone(parent.entries)}
			for range r.Intn(300) {
				key := r.Intn(200)
				if old := v.entries[key]; old != nil {
					v.reverse.Remove(old)
					delete(v.entries, key)
				} else {
					v.entries[key] = v.reverse.Add(key, proptest.Pick(r, "", "a", "b"), constraint.All(proptest.List(r, 0, 3, drawClause)))
				}
			}
			versions = append(versions, v)
		}
		for range 100 {
			v, labels := proptest.Pick(r, versions...), drawLabels(r)
			var want []int
			for key, e := range v.entries {
				if e.namespace != "b" && e.selector.Matches(labels) {
					want = append(want, key)
				}
			}
			got := v.reverse.AppendMatches(nil, "a", labels)
			require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
		}
	})
}
