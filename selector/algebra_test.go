package selector_test

import (
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// worlds stands for all valid labels, as far as the small vocabulary can tell them apart: each of
// its values, a word that it lacks, and a spelling that it lacks of each integer at or between its
// bounds.
var worlds = func() (all []set) {
	values := append([]string{"other", "000", "001", "002", "003", "4", "9223372036854775806", "9223372036854775807"}, small.values...)
	all = []set{{}}
	for _, key := range small.keys {
		for _, without := range all {
			for _, value := range values {
				all = append(all, labels.Merge(without, set{key: value}))
			}
		}
	}
	return all
}()

// extent returns the worlds that apimachinery matches.
func extent(t require.TestingT, text string) (matched []set) {
	s := parseUpstream(t, text)
	for _, world := range worlds {
		if s.Matches(labels.Set(world)) {
			matched = append(matched, world)
		}
	}
	return matched
}

func requireValid(t require.TestingT, l set) {
	require.Empty(t, metav1validation.ValidateLabels(l, nil))
}

func TestOneSelectorAgainstBruteForce(t *testing.T) {
	proptest.ForAll(t, 1500, small.text, func(t require.TestingT, text string) {
		s, matched := parse(t, text), extent(t, text)
		require.Equal(t, matched != nil, s.Satisfiable())
		require.Equal(t, matched, extent(t, s.Canonical()), s.Canonical())

		witness, ok := s.Witness()
		require.Equal(t, matched != nil, ok)
		if ok {
			requireValid(t, witness)
			require.True(t, parseUpstream(t, text).Matches(labels.Set(witness)), witness)
			require.Len(t, witness, len(slices.MinFunc(matched, func(a, b set) int { return len(a) - len(b) })))
		}

		require.Equal(t, matched != nil, s.Contradictions() == nil)
		for _, c := range s.Contradictions() {
			require.Empty(t, extent(t, strings.TrimSuffix(c.Want+","+c.Found, ",")), c)
			require.NotEmpty(t, extent(t, c.Found), "%v blames a clause that is not needed", c)
		}

		for _, value := range small.values {
			possible := slices.ContainsFunc(matched, func(world set) bool { got, has := world["a"]; return has && got == value })
			require.Equal(t, possible, s.MayMatch(set{"a": value, "unrelated": "x"}), "a=%s", value)
		}
	})
}

func requireComparisons(t require.TestingT, texts [2]string) {
	s, u := parse(t, texts[0]), parse(t, texts[1])
	ofS, ofU, theirU := extent(t, texts[0]), extent(t, texts[1]), parseUpstream(t, texts[1])
	shared := 0
	for _, world := range ofS {
		if theirU.Matches(labels.Set(world)) {
			shared++
		}
	}
	implies, same := shared == len(ofS), shared == len(ofS) && shared == len(ofU)
	require.Equal(t, shared > 0, s.Overlaps(u))
	require.Equal(t, implies, s.Implies(u))
	require.Equal(t, same, s.Equivalent(u))
	require.Equal(t, same, s.Canonical() == u.Canonical(), "%s and %s", s.Canonical(), u.Canonical())

	example, found := s.Counterexample(u)
	require.Equal(t, !implies, found)
	if found {
		requireValid(t, example)
		require.True(t, s.Matches(example) && !theirU.Matches(labels.Set(example)), example)
	}
}

func TestTwoSelectorsAgainstBruteForce(t *testing.T) {
	oneKey := small
	oneKey.keys = small.keys[:1]
	draw := func(r *rand.Rand) [2]string {
		v := proptest.Pick(r, small, oneKey)
		common := v.clause(r)
		return proptest.Pick(r, [2]string{v.text(r), v.text(r)}, [2]string{common + "," + v.clause(r), v.clause(r) + "," + common})
	}
	proptest.ForAll(t, 4000, draw, requireComparisons)
}

func TestCounterexamplesAtTheEndsOfARange(t *testing.T) {
	for texts, want := range map[[2]string]string{
		{"k<3,k!=0", "k>0"}:              "00",
		{"k>0,k<9", "k<8"}:               "8",
		{"k>0", "k<9223372036854775807"}: "9223372036854775807",
	} {
		example, _ := parse(t, texts[0]).Counterexample(parse(t, texts[1]))
		assert.Equal(t, set{"k": want}, example, texts)
	}
}

// allSpellings lists every valid value that reads as the digit.
func allSpellings(digit int) (all []string) {
	for zeros := range 63 {
		all = append(all, strings.Repeat("0", zeros)+strconv.Itoa(digit))
	}
	return all
}

// A narrow range has only finitely many values, so a list can equal it or exhaust it.
func TestRangesAgainstLists(t *testing.T) {
	type input struct {
		Members []string
		Dropped string
	}
	span := slices.Concat(allSpellings(4), allSpellings(5), allSpellings(6))
	draw := func(r *rand.Rand) (in input) {
		for digit := 4; digit <= 6; digit++ {
			n := proptest.Pick(r, 0, 1, 31, 32, 62, 63)
			in.Members = append(in.Members, proptest.Some(r, n, n, allSpellings(digit)...)...)
		}
		in.Members = append(in.Members, proptest.Pick(r, span...))
		in.Dropped = proptest.Pick(r, in.Members...)
		return in
	}
	proptest.ForAll(t, 300, draw, func(t require.TestingT, in input) {
		others := slices.DeleteFunc(slices.Clone(span), func(v string) bool { return slices.Contains(in.Members, v) })
		list := parse(t, "k in ("+strings.Join(in.Members, ",")+")")
		bounded := parse(t, "k>3,k<7,k notin ("+strings.Join(append(others, "x", "7"), ",")+")")
		require.True(t, list.Equivalent(bounded))
		require.Equal(t, list.Canonical(), bounded.Canonical())
		for _, value := range span {
			require.Equal(t, list.Matches(set{"k": value}), parse(t, "k="+value).Implies(bounded))
		}
		require.True(t, parse(t, list.Canonical()).Equivalent(list))

		fewer := list.And(parse(t, "k!="+in.Dropped))
		example, _ := bounded.Counterexample(fewer)
		require.Equal(t, set{"k": in.Dropped}, example)
		require.NotEqual(t, bounded.Canonical(), fewer.Canonical())
	})
	assert.False(t, parse(t, "k>4,k<6,k notin ("+strings.Join(allSpellings(5), ",")+")").Satisfiable())
}

func TestCanonical(t *testing.T) {
	for text, want := range map[string]string{
		"b==2,a=1":              "a in (1),b in (2)",
		"a in (x,y),a!=y,a":     "a in (x)",
		"a!=y,a!=x":             "a notin (x,y)",
		"a,a!=x":                "a,a notin (x)",
		"!a,a!=x":               "!a",
		"a>1,a>3,a<9,a!=2,a!=5": "a>3,a<9,a notin (5)",
		"a<5,a":                 "a<5",
		"a<0":                   "nothing,!nothing",
		"":                      "",
	} {
		assert.Equal(t, want, parse(t, text).Canonical(), text)
	}
}

func TestContradictionsNameTheClausesThatClash(t *testing.T) {
	for text, want := range map[string][2]string{
		"k!=c,k=a,k,k=b,k=d":      {"k=b", "k=a"},
		"k,k>5,k<6":               {"k<6", "k>5"},
		"k!=a,k<0":                {"k<0", ""},
		"k in (a,b),k!=a,k!=b":    {"k!=b", "k in (a,b),k!=a"},
		"a=1,!k,z=2,k notin (),k": {"k", "!k"},
	} {
		assert.Equal(t, []reason.Reason{{Code: reason.Contradiction, Subject: "k", Want: want[0], Found: want[1]}}, parse(t, text).Contradictions(), text)
	}
	assert.Len(t, parse(t, "a,!a,b,!b").Contradictions(), 2)
	assert.Equal(t, []reason.Reason{{Code: reason.MatchesNothing}}, selector.Selector{}.Contradictions())
}

func TestAlgebraOfTheZeroSelector(t *testing.T) {
	var nothing selector.Selector
	assert.True(t, nothing.Implies(nothing) && nothing.Implies(parse(t, "a")) && nothing.Equivalent(parse(t, "a,!a")))
	assert.False(t, parse(t, "a").Implies(nothing) || selector.Everything().Implies(nothing) || nothing.Overlaps(selector.Everything()))
	assert.False(t, selector.FromMap(set{"a b": "c"}).Satisfiable() || selector.FromMap(set{"a": "b c"}).Satisfiable())
}

// FuzzAlgebra has no model, so it checks each claim by the labels that come with it.
func FuzzAlgebra(f *testing.F) {
	f.Add("a>1,a<4,a!=2", "a in (3,03),!b")
	f.Add("a notin (x,x2),b", "a!=x3,b>9223372036854775806")
	f.Fuzz(func(t *testing.T, first, second string) {
		s, _ := selector.Parse(first)
		u, _ := selector.Parse(second)
		canonical := parse(t, s.Canonical())
		require.Equal(t, s.Canonical(), canonical.Canonical())
		require.True(t, s.Equivalent(canonical))
		require.Equal(t, s.Equivalent(u), s.Canonical() == u.Canonical())
		require.Equal(t, s.Implies(u), s.And(u).Canonical() == s.Canonical())
		if witness, ok := s.And(u).Witness(); ok {
			requireValid(t, witness)
			require.True(t, s.Matches(witness) && u.Matches(witness) && s.MayMatch(witness))
		}
		if example, found := s.Counterexample(u); found {
			requireValid(t, example)
			require.True(t, s.Matches(example) && !u.Matches(example))
		}
	})
}
