package constraint_test

import (
	"math"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func FuzzInteger(f *testing.F) {
	for _, sign := range []string{"", "-", "+", "+-", "-00"} {
		for _, digits := range []string{
			"", "0", "7", "1.5", "1_0", "0x1", "/", ":", " 1", "9223372036854775807", "9223372036854775808", "9223372036854775809",
			"9223372036854775810", "18446744073709551617", strings.Repeat("0", 70) + "1",
		} {
			f.Add(sign + digits)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		got, ok := constraint.Integer(text)
		require.Equal(t, err == nil, ok)
		if ok {
			require.Equal(t, want, got)
		}
	})
}

var (
	listed = []string{"", "a", "b", "x", "x2", "0", "1", "01", "2", "3"}
	// universe also has what no constraint lists: a word, and a spelling of each integer of note.
	universe = append([]string{"word", "000", "001", "002", "003", "004", "9223372036854775807"}, listed...)
)

// draw also makes forms that no one operator compiles to.
func draw(r *rand.Rand) constraint.Constraint {
	var c constraint.Constraint
	if c.Complement = proptest.Chance(r, 0.6); c.Complement && proptest.Chance(r, 0.5) {
		c = constraint.Between(proptest.Pick[int64](r, math.MinInt64, 0, 1, 2, 3), proptest.Pick[int64](r, -1, 0, 1, 3, math.MaxInt64))
	}
	c.Values = slices.Sorted(slices.Values(proptest.Some(r, 0, proptest.Pick(r, 2, len(listed)), listed...)))
	c.Absent = proptest.Chance(r, 0.4)
	return c
}

func TestAlgebraAgainstBruteForce(t *testing.T) {
	three := func(r *rand.Rand) []constraint.Constraint { return proptest.List(r, 3, 3, draw) }
	proptest.ForAll(t, 3000, three, func(t require.TestingT, cs []constraint.Constraint) {
		c, d, e := &cs[0], &cs[1], &cs[2]
		all, canonical := constraint.Intersect(cs...), c.Canonical()
		require.Equal(t, c.Absent && d.Absent && e.Absent, all.Allows("", false))
		require.Equal(t, c.Absent, canonical.Absent)
		for _, value := range universe {
			require.Equal(t, c.Has(value) && d.Has(value) && e.Has(value), all.Has(value), value)
			require.Equal(t, c.Has(value), canonical.Has(value), value)
		}
		require.Equal(t, !c.Absent && !slices.ContainsFunc(universe, c.Has), c.Empty())

		outside := func(value string) bool { return c.Has(value) && !d.Has(value) }
		example, found := c.ExampleOutside(d)
		require.Equal(t, slices.ContainsFunc(universe, outside), found)
		require.True(t, !found || outside(example), example)
	})
}

func TestBorrowMatchesLikeCompileAndLeavesTheValuesAlone(t *testing.T) {
	shuffled := func(r *rand.Rand) []string { return proptest.Some(r, 0, len(listed), listed...) }
	proptest.ForAll(t, 500, shuffled, func(t require.TestingT, values []string) {
		before := slices.Clone(values)
		for operator := range constraint.NotEquals + 1 {
			var borrowed constraint.Clause
			compiled, fault := constraint.Compile("k", operator, values)
			require.Equal(t, fault, borrowed.Borrow("k", operator, values))
			require.Equal(t, fault == constraint.NoFault, fault.Error(nil, "k", operator.Name(), values) == nil)
			for _, value := range universe {
				require.Equal(t, compiled.Has(value), borrowed.Has(value))
			}
		}
		require.Equal(t, before, values)
	})
}

func TestOn(t *testing.T) {
	clause := func(key string, operator constraint.Operator, values ...string) constraint.Clause {
		c, fault := constraint.Compile(key, operator, values)
		require.Equal(t, constraint.NoFault, fault)
		return c
	}
	all := constraint.All([]constraint.Clause{clause("b", constraint.Gt, "1"), clause("a", constraint.Exists), clause("b", constraint.Lt, "5")})
	assert.Equal(t, constraint.Between(2, 4), all.On("b"))
	assert.Equal(t, constraint.Any(), all.On("aa"))
	assert.Zero(t, constraint.Conjunction{}.On("a"))
}
