package selector_test

import (
	"fmt"
	"math/rand"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/selector"
)

func TestParseAndPrint(t *testing.T) {
	for text, printed := range map[string]string{
		"b=2,a=1":                    "a=1,b=2",
		"a==1":                       "a==1",
		"a!=2,a!=1":                  "a!=2,a!=1",
		"k in (b,a,b)":               "k in (a,b)",
		" k\tnotin\r\n( b , a ) ,!j": "!j,k notin (a,b)",
		"k in(a)":                    "k in (a)",
		"! k":                        "!k",
		"k in ()":                    "k in ()",
		"k in (a,)":                  "k in (,a)",
		"k in (,a)":                  "k in (,a)",
		"k in (a,,b)":                "k in (,a,b)",
		"k in (a,,)":                 "k in (,a)",
		"k=,j!=":                     "j!=,k=",
		"in in (in,notin),notin=in":  "in in (in,notin),notin=in",
		"k>007,k<10":                 "k>7,k<10",
		"k<0,k>9223372036854775807":  "k<0,k>9223372036854775807",
		"example.com/A_b.c=D-e":      "example.com/A_b.c=D-e",
	} {
		assert.Equal(t, printed, parse(t, text).String(), text)
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		"a,":                           "expected a label key, but the text ends",
		",a":                           `"," at position 1: expected a label key`,
		"!":                            "expected a label key, but the text ends",
		"!k=v":                         `"=" at position 3: expected a comma or the end`,
		"k>=1":                         `"=" at position 3: expected an integer`,
		"k=a b":                        `"b" at position 5: expected a comma or the end`,
		"k IN (a)":                     `"IN" at position 3: expected one of = ==`,
		"k in a":                       `"a" at position 6: expected '('`,
		"k in (a":                      "expected a comma or ')', but the text ends",
		"k in (a b)":                   `"b" at position 9: expected a comma or ')'`,
		"k>":                           "expected an integer",
		"k>1.5":                        "expected an integer",
		"k<9223372036854775808":        "an integer that fits in 64 bits",
		"k>-1":                         `"-1" at position 3: a label value`,
		"k>+1":                         `"+1" at position 3: a label value`,
		`k="v"`:                        "at position 3: a label value",
		"k in (a,b-)":                  `"b-" at position 9: a label value`,
		"k=" + strings.Repeat("v", 64): "up to 63",
		"Example.com/k":                "at position 1: a label key",
		"\ufeffk":                      `"\ufeffk" at position 1`,
		"a=b\x00,c=d":                  `"b\x00" at position 3`,
	} {
		s, err := selector.Parse(text)
		require.ErrorContains(t, err, want, text)
		assert.False(t, s.Satisfiable(), text)
	}
}

var commas = regexp.MustCompile(`,[, \t\r\n]*,`)

// requireParsesLikeAPIMachinery allows for four differences. Before 1.35 apimachinery trips over
// some runs of commas in a list, it takes a NUL for the end of the text, it prints a bound with
// its leading zeros, and it has no >=0, which must stand where it takes >0.
func requireParsesLikeAPIMachinery(t require.TestingT, text string) {
	ours, err := selector.Parse(text)
	if strings.Contains(text, "\x00") {
		require.Error(t, err)
		return
	}
	if err == nil && strings.Contains(text, ">=0") {
		require.Contains(t, ours.String(), ">=0")
		text = strings.ReplaceAll(text, ">=0", ">0")
		ours, err = selector.Parse(text)
		require.NoError(t, err)
	}
	theirs, theirErr := labels.ParseToRequirements(commas.ReplaceAllString(text, ",,,"))
	require.Equal(t, theirErr == nil, err == nil, "theirs: %v, ours: %v", theirErr, err)
	if err != nil {
		return
	}
	var want, got []string
	for _, r := range theirs {
		if r.Operator() == selection.GreaterThan || r.Operator() == selection.LessThan {
			bound, _ := strconv.ParseInt(r.ValuesUnsorted()[0], 10, 64)
			plain, _ := labels.NewRequirement(r.Key(), r.Operator(), []string{strconv.FormatInt(bound, 10)})
			r = *plain
		}
		want = append(want, r.String())
	}
	converted, err := ours.ToAPIMachinery()
	require.NoError(t, err)
	requirements, _ := converted.Requirements()
	for _, r := range requirements {
		got = append(got, r.String())
	}
	// Its sort is not stable on long lists.
	require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
	if len(want) <= 12 {
		require.Equal(t, strings.Join(want, ","), ours.String())
	}
	require.Equal(t, ours.String(), parse(t, ours.String()).String())
}

func TestParseAgreesWithAPIMachinery(t *testing.T) {
	token := func(r *rand.Rand) string {
		return proptest.Pick(r, "a", "in", "notin", "07", "-1", "a.b/c", "/", "é", " ", "\n", "=", "==", "!=", "!", "<", ">", "(", ")", ",", ",,", "")
	}
	draw := func(r *rand.Rand) string {
		text := wide.text(r)
		for range r.Intn(3) {
			from := r.Intn(len(text) + 1)
			text = text[:from] + token(r) + text[min(from+r.Intn(2), len(text)):]
		}
		return proptest.Pick(r, text, text, strings.Join(proptest.List(r, 1, 6, token), ""))
	}
	proptest.ForAll(t, 10000, draw, requireParsesLikeAPIMachinery)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "a=b,!c", "x in (a,,)", "example.com/k notin (a, b),n>007,n<9", "a==,b!=", "in in (in)", "0>=0", "a>=01", "a in (,\f,)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { requireParsesLikeAPIMachinery(t, text) })
}

func TestLengthLimit(t *testing.T) {
	longest := "k" + strings.Repeat(" ", selector.MaxLength-1)
	assert.Equal(t, "k", parse(t, longest).String())
	_, err := selector.Parse(longest + " ")
	require.EqualError(t, err, "invalid selector: a selector may have at most 1048576 bytes, and this has 1048577")

	_, err = selector.Parse(strings.Repeat("k", selector.MaxLength))
	require.Error(t, err)
	assert.Less(t, len(err.Error()), 400, "an error must not repeat a long text")
}

// A step that is quadratic in a selector's length would run into the test's timeout on these.
func TestLongestSelectors(t *testing.T) {
	repeat := func(format string) string {
		var text strings.Builder
		for i := 0; text.Len() < selector.MaxLength-100; i++ {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for _, text := range []string{
		repeat("k%d,") + "z", repeat("k!=%d,") + "k<99999999", repeat("k>%d,") + "z", "k in (" + repeat("%d,") + "0)", "k>0,k notin (" + repeat("%d,") + "0)",
	} {
		s := parse(t, text)
		witness, ok := s.Witness()
		require.True(t, ok && s.Matches(witness))
		assert.True(t, s.Implies(s))
		assert.NotEmpty(t, s.Canonical())
		assert.Len(t, s.And(parse(t, "k,!k")).Contradictions(), 1)

		index := selector.NewReverseIndex[int]()
		index.Set(1, "", s)
		index.Set(2, "", s)
		assert.Len(t, index.AppendMatches(nil, "", witness), 2)
	}
}
