package selector_test

import (
	"math/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/selector"
)

type expression = metav1.LabelSelectorRequirement

// roundTrips returns s after a trip through each form that can hold it.
func roundTrips(t require.TestingT, s selector.Selector) map[string]selector.Selector {
	must := func(s selector.Selector, err error) selector.Selector {
		require.NoError(t, err)
		return s
	}
	theirs, err := s.ToAPIMachinery()
	require.NoError(t, err)
	trips := map[string]selector.Selector{
		"text":                parse(t, s.String()),
		"requirements":        must(selector.FromRequirements(s.Requirements()...)),
		"apimachinery":        must(selector.FromAPIMachinery(theirs)),
		"apimachinery's text": parse(t, theirs.String()),
	}
	written, err := s.ToLabelSelector()
	if strings.ContainsAny(s.String(), "<>") {
		require.ErrorContains(t, err, "cannot compare integers")
	} else {
		require.NoError(t, err)
		trips["LabelSelector"] = must(selector.FromLabelSelector(written))
	}
	return trips
}

func TestConversionsKeepTheMeaning(t *testing.T) {
	proptest.ForAll(t, 1000, wide.text, func(t require.TestingT, text string) {
		s := parse(t, text)
		trips := roundTrips(t, s)
		r := rand.New(rand.NewSource(1))
		for form, converted := range trips {
			require.Equal(t, s.Canonical(), converted.Canonical(), form)
			require.Len(t, converted.Requirements(), len(s.Requirements()), form)
			l := wide.labels(r)
			require.Equal(t, s.Matches(l), converted.Matches(l), form)
		}
	})
}

// drawLabelSelector draws one that is invalid about half of the time.
func drawLabelSelector(r *rand.Rand) *metav1.LabelSelector {
	word := func(valid []string) string {
		if proptest.Chance(r, 0.04) {
			return proptest.Pick(r, "", "a b", "-1", "a/b", "A.com/b", strings.Repeat("k", 64))
		}
		return proptest.Pick(r, valid...)
	}
	if proptest.Chance(r, 0.02) {
		return nil
	}
	s := &metav1.LabelSelector{MatchLabels: set{}}
	for range r.Intn(3) {
		s.MatchLabels[word(wide.keys)] = word(wide.values)
	}
	for range r.Intn(3) {
		operator := proptest.Pick(r, "In", "NotIn", "Exists", "DoesNotExist")
		e := expression{Key: word(wide.keys), Operator: metav1.LabelSelectorOperator(operator)}
		if strings.HasSuffix(operator, "In") != proptest.Chance(r, 0.1) {
			e.Values = proptest.List(r, 1, proptest.Pick(r, 1, 3, 12), func(*rand.Rand) string { return word(wide.values) })
		}
		if proptest.Chance(r, 0.1) {
			e.Operator = proptest.Pick[metav1.LabelSelectorOperator](r, "", "in", "Gt", "Lt", "=")
		}
		s.MatchExpressions = append(s.MatchExpressions, e)
	}
	return s
}

func TestFromLabelSelectorAgreesWithAPIMachinery(t *testing.T) {
	type input struct {
		Written *metav1.LabelSelector
		Labels  []set
	}
	draw := func(r *rand.Rand) input { return input{drawLabelSelector(r), proptest.List(r, 8, 8, wide.labels)} }
	proptest.ForAll(t, 4000, draw, func(t require.TestingT, in input) {
		theirs, theirErr := metav1.LabelSelectorAsSelector(in.Written)
		ours, err := selector.FromLabelSelector(in.Written)
		require.Equal(t, theirErr == nil, err == nil, "theirs: %v, ours: %v", theirErr, err)
		for _, l := range append(in.Labels, nil) {
			require.Equal(t, err == nil && theirs.Matches(labels.Set(l)), ours.Matches(l), l)
		}
	})
}

func TestFromLabelSelectorNamesEveryFault(t *testing.T) {
	_, err := selector.FromLabelSelector(&metav1.LabelSelector{
		MatchLabels: set{"a b": "c", "good": "value", "k": "-"},
		MatchExpressions: []expression{
			{Key: "k", Operator: "Exists"},
			{Key: "", Operator: "Exists"},
			{Key: "k", Operator: "Gt", Values: []string{"1"}},
			{Key: "k", Operator: "In"},
			{Key: "k", Operator: "DoesNotExist", Values: []string{"a"}},
			{Key: "k", Operator: "NotIn", Values: []string{"z", "a b"}},
		},
	})
	for _, want := range []string{
		`matchLabels: Invalid value: "a b": a label key`,
		`matchLabels[k]: Invalid value: "-": a label value`,
		`matchExpressions[1].key: Invalid value: ""`,
		`matchExpressions[2].operator: Unsupported value: "Gt": supported values: "In", "NotIn", "Exists", "DoesNotExist",`,
		`matchExpressions[3].values: Required value`,
		`matchExpressions[4].values: Forbidden`,
		`matchExpressions[5].values[1]: Invalid value: "a b"`,
	} {
		require.ErrorContains(t, err, want)
	}
	assert.NotContains(t, err.Error(), "matchExpressions[0]")
	assert.NotContains(t, err.Error(), "good")
}

func TestFromRequirementsCountsValues(t *testing.T) {
	for operator, allowed := range map[selector.Operator][3]bool{
		selector.In: {false, true, true}, selector.NotIn: {false, true, true},
		selector.Exists: {true, false, false}, selector.DoesNotExist: {true, false, false},
		selector.Gt: {false, true, false}, selector.Lt: {false, true, false},
		"": {}, "Equals": {},
	} {
		for count, valid := range allowed {
			s, err := selector.FromRequirements(selector.Requirement{Key: "k", Operator: operator, Values: []string{"1", "2"}[:count]})
			assert.Equal(t, valid, err == nil, "%s with %d values", operator, count)
			assert.Equal(t, valid, s.Satisfiable(), "%s with %d values", operator, count)
		}
	}
	_, err := selector.FromRequirements(selector.Requirement{Key: "k", Operator: selector.Gt, Values: []string{"1.5"}})
	assert.EqualError(t, err, `requirements[0].values[0]: Invalid value: "1.5": the bound of Gt must be an integer that fits in 64 bits`)
}

func TestToLabelSelector(t *testing.T) {
	written, err := parse(t, "a=1,a==2,b!=3,c,d==4").ToLabelSelector()
	require.NoError(t, err)
	assert.Equal(t, &metav1.LabelSelector{MatchLabels: set{"a": "1", "d": "4"}, MatchExpressions: []expression{
		{Key: "a", Operator: "In", Values: []string{"2"}}, {Key: "b", Operator: "NotIn", Values: []string{"3"}}, {Key: "c", Operator: "Exists"},
	}}, written)

	written, err = selector.Selector{}.ToLabelSelector()
	require.NoError(t, err)
	assert.Nil(t, written)
}

func TestAPIMachineryEdges(t *testing.T) {
	for theirs, matches := range map[*labels.Selector]bool{new(labels.Selector): false, pointer(labels.Nothing()): false, pointer(labels.Everything()): true} {
		s, err := selector.FromAPIMachinery(*theirs)
		require.NoError(t, err)
		assert.Equal(t, matches, s.Matches(nil))
	}
	_, err := selector.FromAPIMachinery(labels.SelectorFromSet(set{"k": "a b"}))
	require.ErrorContains(t, err, `requirements[0].values[0]: Invalid value: "a b"`)
	_, err = selector.FromMap(set{"k": "a b"}).ToAPIMachinery()
	require.ErrorContains(t, err, `"a b"`)
}

func pointer[T any](value T) *T { return &value }
