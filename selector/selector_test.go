package selector_test

import (
	"encoding/json"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

func TestOperators(t *testing.T) {
	for _, c := range []struct {
		text          string
		absent        bool
		passes, fails []string
	}{
		{"k", false, []string{"", "a"}, nil},
		{"!k", true, nil, []string{"", "a"}},
		{"k=a", false, []string{"a"}, []string{"", "A", "ab"}},
		{"k==a", false, []string{"a"}, []string{"", "b"}},
		{"k=", false, []string{""}, []string{"a"}},
		{"k!=a", true, []string{"", "b"}, []string{"a"}},
		{"k!=", true, []string{"a"}, []string{""}},
		{"k in (a,b)", false, []string{"a", "b"}, []string{"", "c"}},
		{"k notin (a,b)", true, []string{"", "c"}, []string{"a", "b"}},
		{"k in (j,i,h,g,f,e,d,c,b,a)", false, []string{"a", "e", "j"}, []string{"", "k"}},
		{"k notin (j,i,h,g,f,e,d,c,b,a)", true, []string{"", "k"}, []string{"a", "e", "j"}},
		{"k>7", false, []string{"8", "008", "+8", "9223372036854775807"}, []string{"7", "-8", "", "8.5", "8Gi", "0x10", "9223372036854775808"}},
		{"k<007", false, []string{"6", "0", "-8", "-9223372036854775808"}, []string{"7", "", "-", "-9223372036854775809"}},
		{"k>9223372036854775807", false, nil, []string{"9223372036854775807", "0", "-1"}},
		{"k>1,k<4,k!=2", false, []string{"3", "02"}, []string{"1", "2", "4"}},
	} {
		s := parse(t, c.text)
		assert.Equal(t, c.absent, s.Matches(set{"other": "a"}), "%s without the label", c.text)
		assert.Equal(t, c.absent, s.Matches(nil), "%s on nil", c.text)
		for _, value := range c.passes {
			assert.True(t, s.Matches(set{"k": value}), "%s on %q", c.text, value)
		}
		for _, value := range c.fails {
			assert.False(t, s.Matches(set{"k": value}), "%s on %q", c.text, value)
		}
	}
}

func TestNothingAndEverything(t *testing.T) {
	for _, all := range []selector.Selector{selector.Everything(), parse(t, ""), parse(t, " \n"), selector.FromMap(nil), selector.FromMap(set{})} {
		assert.True(t, all.Matches(nil) && all.Matches(set{"a": "b"}))
		assert.Empty(t, all.String())
		assert.False(t, all.And(selector.Selector{}).Matches(nil))
		assert.False(t, selector.Selector{}.And(all).Matches(nil))
	}
	var nothing selector.Selector
	assert.False(t, nothing.Matches(nil) || nothing.MayMatch(nil) || nothing.Satisfiable())
	assert.False(t, parse(t, nothing.String()).Satisfiable())
	assert.Equal(t, []reason.Reason{{Code: reason.MatchesNothing}}, nothing.Explain(nil))
}

func TestFromMapIsNotValidated(t *testing.T) {
	odd := set{"a b": "c,d=e"}
	s := selector.FromMap(odd)
	assert.True(t, s.Matches(odd))
	assert.True(t, s.MayMatch(odd))
	assert.False(t, s.Satisfiable())
	assert.Equal(t, `"a b"="c,d=e"`, s.String())

	_, err := selector.Parse(selector.FromMap(set{"a": "c,d=e"}).String())
	assert.Error(t, err, "a value must not read back as a second requirement")
}

func TestMatchesAgreesWithAPIMachinery(t *testing.T) {
	type input struct {
		First, Second string
		Labels        []set
	}
	draw := func(r *rand.Rand) input {
		return input{wide.text(r), wide.clause(r), proptest.List(r, 8, 8, wide.labels)}
	}
	proptest.ForAll(t, 2000, draw, func(t require.TestingT, in input) {
		first, second := parse(t, in.First), parse(t, in.Second)
		theirFirst, theirSecond := parseUpstream(t, in.First), parseUpstream(t, in.Second)
		requirements, _ := theirFirst.Requirements()
		for _, l := range in.Labels {
			want := theirFirst.Matches(labels.Set(l))
			require.Equal(t, want, first.Matches(l), l)
			require.Equal(t, want && theirSecond.Matches(labels.Set(l)), first.And(second).Matches(l), l)
			require.Equal(t, labels.SelectorFromSet(in.Labels[0]).Matches(labels.Set(l)), selector.FromMap(in.Labels[0]).Matches(l), l)

			var failing, explained []string
			for _, r := range requirements {
				if !r.Matches(labels.Set(l)) {
					failing = append(failing, r.String())
				}
			}
			for _, why := range first.Explain(l) {
				explained = append(explained, why.Want)
			}
			require.Equal(t, failing, explained, l)
		}
	})
}

func TestExplain(t *testing.T) {
	assert.Equal(t, []reason.Reason{
		{Code: reason.LabelMismatch, Subject: "canary", Want: "!canary", Found: "canary="},
		{Code: reason.LabelMissing, Subject: "env", Want: "env=prod"},
		{Code: reason.LabelMismatch, Subject: "tier", Want: "tier in (api,web)", Found: "tier=db"},
	}, parse(t, "tier in (web,api),app,env=prod,!canary").Explain(set{"app": "shop", "tier": "db", "canary": ""}))
}

func TestText(t *testing.T) {
	var config struct{ Pods selector.Selector }
	require.NoError(t, json.Unmarshal([]byte(`{"Pods": "b, a=1"}`), &config))
	require.Error(t, json.Unmarshal([]byte(`{"Pods": "a,"}`), &config))
	text, err := json.Marshal(config)
	require.NoError(t, err)
	assert.JSONEq(t, `{"Pods": "a=1,b"}`, string(text))
}

func TestMatchesDoesNotAllocate(t *testing.T) {
	s := parse(t, "a=1,b notin (j,i,h,g,f,e,d,c,b,a),c>5,!d")
	hit, notANumber := set{"a": "1", "b": "z", "c": "6"}, set{"a": "1", "c": "many"}
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		if !s.Matches(hit) || s.Matches(notANumber) {
			t.Error("wrong answer")
		}
	}))
}

func TestPitfallAbsentReadAsEmpty(t *testing.T) {
	s, with, without := selector.FromMap(set{"dev/main": ""}), set{"dev/main": ""}, set{"other": ""}
	assert.True(t, s.Matches(with))
	assert.False(t, s.Matches(without))

	objects := selector.NewIndex[string]()
	objects.Set("A", "", with)
	objects.Set("B", "", without)
	assert.Equal(t, []string{"A"}, objects.AppendMatches(nil, "", s))

	selectors := selector.NewReverseIndex[string]()
	selectors.Set("s", "", s)
	assert.Equal(t, []string{"s"}, selectors.AppendMatches(nil, "", with))
	assert.Empty(t, selectors.AppendMatches(nil, "", without))
}

func TestPitfallNilReadAsEmpty(t *testing.T) {
	for written, matches := range map[*metav1.LabelSelector]bool{nil: false, {}: true} {
		s, err := selector.FromLabelSelector(written)
		require.NoError(t, err)
		for form, converted := range roundTrips(t, s) {
			assert.Equal(t, matches, converted.Matches(set{"a": "b"}), form)
			assert.Equal(t, matches, converted.Matches(nil), form)
		}
	}
}

func TestPitfallOverlapJudgedByText(t *testing.T) {
	wider, narrower := parse(t, "env=prod"), parse(t, "env=prod,region=us")
	assert.True(t, wider.Overlaps(narrower))
	assert.True(t, narrower.Overlaps(wider))
	assert.True(t, wider.Overlaps(parse(t, "region=us")))
	assert.False(t, wider.Overlaps(parse(t, "env=production")))
}

func TestPitfallParserEdge(t *testing.T) {
	s := parse(t, "x in (a,,)")
	assert.True(t, s.Matches(set{"x": "a"}))
	assert.True(t, s.Matches(set{"x": ""}))
	assert.False(t, s.Matches(set{}))
}

func TestPitfallUnknownReadAsAbsent(t *testing.T) {
	assert.True(t, parse(t, "disk=ssd").MayMatch(set{"zone": "a"}))
	assert.False(t, parse(t, "disk=ssd,zone=b").MayMatch(set{"zone": "a"}))
}

func TestPitfallAbsentReadAsUnknown(t *testing.T) {
	assert.False(t, parse(t, "size=24xlarge").Matches(set{"zone": "a"}))
}
