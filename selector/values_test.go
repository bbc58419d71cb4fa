package selector_test

import (
	"maps"
	"math"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

func TestValuesAgainstBruteForce(t *testing.T) {
	proptest.ForAll(t, 600, small.text, func(t require.TestingT, text string) {
		s, matched := parse(t, text), extent(t, text)
		named := map[string]bool{}
		for _, r := range s.Requirements() {
			named[r.Key] = true
		}
		require.Equal(t, slices.Sorted(maps.Keys(named)), slices.Collect(s.Keys()))
		require.Equal(t, len(matched) == len(worlds), s.IsEverything())

		v := s.Values("a")
		require.Equal(t, slices.ContainsFunc(matched, func(world set) bool { _, has := world["a"]; return !has }), v.AllowsAbsent())
		list, finite := v.List()
		least, most, bounded := v.Bounds()
		for _, value := range append([]string{"other", "4", "9223372036854775807"}, small.values...) {
			allowed := slices.ContainsFunc(matched, func(world set) bool { got, has := world["a"]; return has && got == value })
			require.Equal(t, allowed, v.Has(value), value)

			n, err := strconv.ParseInt(value, 10, 64)
			described := !finite && !slices.Contains(v.Excluded(), value) && (!bounded || err == nil && least <= n && n <= most)
			require.Equal(t, allowed, described || slices.Contains(list, value), "%q in %s", value, v)
		}
	})
}

func TestValuesPrint(t *testing.T) {
	for text, want := range map[string]string{
		"": "any value or absent", "a": "any value", "!a": "absent", "a,!a": "nothing", "b,!b": "nothing", "a=x": "in (x)",
		"a!=x": "notin (x) or absent", "a>3,a<9": ">3,<9",
	} {
		assert.Equal(t, want, parse(t, text).Values("a").String(), text)
	}
	assert.JSONEq(t, `"in (x,y)"`, toJSON(t, parse(t, "a in (y,x)").Values("a")))
}

func TestALongSelectorKnowsWhetherItIsSatisfiable(t *testing.T) {
	var clauses []string
	for i := range 100 {
		clauses = append(clauses, "k"+strconv.Itoa(i)+"=x")
	}
	s := parse(t, strings.Join(clauses, ","))
	assert.True(t, s.Values("k7").Has("x"))
	assert.False(t, s.And(parse(t, "!k99")).Values("k7").Has("x"))
}

func TestSimplifyAgainstBruteForce(t *testing.T) {
	// One clause can say what several do only if it is one of these, or lists the values allowed.
	var singles []selector.Selector
	for _, bound := range append([]string{"4"}, small.bounds...) {
		singles = append(singles, parse(t, "a>"+bound), parse(t, "a<"+bound))
	}
	singles = append(singles, parse(t, "a"), parse(t, "!a"))
	proptest.ForAll(t, 1000, small.text, func(t require.TestingT, text string) {
		s := parse(t, text)
		simple := s.Simplify()
		require.Equal(t, extent(t, text), extent(t, simple.String()), simple)
		if s.Satisfiable() {
			require.LessOrEqual(t, len(simple.Requirements()), len(s.Requirements()))
		}
		if !s.Satisfiable() {
			return
		}
		onA := simple.Restrict(func(key string) bool { return key == "a" })
		_, finite := onA.Values("a").List()
		if finite || onA.Values("a").AllowsAbsent() || slices.ContainsFunc(singles, onA.Equivalent) {
			require.LessOrEqual(t, len(onA.Requirements()), 1, simple)
		}
		for i := range simple.Requirements() {
			fewer, err := selector.FromRequirements(slices.Delete(simple.Requirements(), i, i+1)...)
			require.NoError(t, err)
			require.False(t, fewer.Equivalent(s), "%s has a requirement to spare", simple)
		}
	})
}

func TestEqualIgnoresOrderAndRepeats(t *testing.T) {
	draw := func(r *rand.Rand) [2]string {
		clauses := proptest.List(r, 1, 3, small.clause)
		return [2]string{strings.Join(clauses, ","), strings.Join(append(proptest.Some(r, 2, 3, clauses...), proptest.Pick(r, clauses[0], small.clause(r))), ",")}
	}
	proptest.ForAll(t, 1000, draw, func(t require.TestingT, texts [2]string) {
		var written [2]map[string]bool
		for i, text := range texts {
			written[i] = map[string]bool{}
			for _, r := range parse(t, text).Requirements() {
				written[i][toJSON(t, r)] = true
			}
		}
		require.Equal(t, maps.Equal(written[0], written[1]), parse(t, texts[0]).Equal(parse(t, texts[1])))
	})
	assert.True(t, parse(t, "a=x").Equal(parse(t, "a in (x)")))
	assert.False(t, selector.Everything().Equal(selector.Selector{}))
}

func TestRestrictAgainstBruteForce(t *testing.T) {
	proptest.ForAll(t, 600, small.text, func(t require.TestingT, text string) {
		onA, matched := parse(t, text).Restrict(func(key string) bool { return key == "a" }), extent(t, text)
		possible := map[string]bool{}
		id := func(world set) string { _, has := world["a"]; return strconv.FormatBool(has) + world["a"] }
		for _, world := range matched {
			possible[id(world)] = true
		}
		for _, world := range worlds {
			require.Equal(t, possible[id(world)], onA.Matches(world), world)
		}
		require.NotContains(t, slices.Collect(onA.Keys()), "b")
	})
	assert.False(t, selector.Selector{}.Restrict(func(string) bool { return false }).Matches(nil))
	assert.Equal(t, "a=x", parse(t, "a=x").Restrict(nil).String())
}

func TestCompatibleAgainstBruteForce(t *testing.T) {
	wellKnown := func(key string) bool { return key == "b" }
	draw := func(r *rand.Rand) [2]string { return [2]string{small.text(r), small.text(r)} }
	proptest.ForAll(t, 1500, draw, func(t require.TestingT, texts [2]string) {
		pool, pod := parse(t, texts[0]), parse(t, texts[1])
		definesA := slices.Contains(slices.Collect(pool.Keys()), "a")
		want := slices.ContainsFunc(extent(t, texts[0]), func(node set) bool {
			_, hasA := node["a"]
			return (definesA || !hasA) && pod.Matches(node)
		})
		require.Equal(t, want, pool.Compatible(pod, wellKnown))
		require.Equal(t, want, pool.Incompatibilities(pod, wellKnown) == nil)
	})
	assert.Equal(t, []reason.Reason{{Code: reason.LabelMissing, Subject: "b", Want: "b=x"}}, selector.Everything().Incompatibilities(parse(t, "b=x"), nil))
}

func TestInclusiveBounds(t *testing.T) {
	numbers := []int64{0, 1, 2, 3, math.MaxInt64 - 1, math.MaxInt64}
	for _, operator := range []selector.Operator{selector.Gte, selector.Lte} {
		for _, bound := range numbers {
			s, err := selector.FromRequirements(selector.Requirement{Key: "a", Operator: operator, Values: []string{strconv.FormatInt(bound, 10)}})
			require.NoError(t, err)
			again, err := selector.FromRequirements(s.Requirements()...)
			require.NoError(t, err)
			for _, form := range []selector.Selector{s, again, parse(t, s.String()), parse(t, s.Canonical()), s.And(parse(t, "a")).Simplify()} {
				for _, n := range numbers {
					want := operator == selector.Gte && n >= bound || operator == selector.Lte && n <= bound
					assert.Equal(t, want, form.Matches(set{"a": strconv.FormatInt(n, 10)}), "%s %d as %s, on %d", operator, bound, form, n)
				}
				assert.False(t, form.Matches(nil) || form.Matches(set{"a": "x"}), form)
			}
		}
	}
	_, err := parse(t, "a>=0").ToAPIMachinery()
	require.ErrorContains(t, err, "cannot express a>=0")
	for _, text := range []string{"a>=1", "a>=00", "a<=0", "a> =0"} {
		_, err := selector.Parse(text)
		assert.Error(t, err, text)
	}
}

func TestAServiceWithoutASelectorSelectsNothing(t *testing.T) {
	assert.False(t, selector.FromServiceSelector(nil).Matches(nil) || selector.FromServiceSelector(set{}).Matches(set{"a": "x"}))
	assert.True(t, selector.FromServiceSelector(set{"a": "x"}).Matches(set{"a": "x"}))
}
