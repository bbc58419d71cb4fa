package selector_test

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/selector"
)

// arguments may be nil, empty or invalid.
type arguments struct {
	Text         string
	Written      *metav1.LabelSelector
	Labels       set
	Requirements []selector.Requirement
	Values       []string
	Edits        []string
}

func drawArguments(seed int64) *arguments {
	r := rand.New(rand.NewSource(seed))
	a := &arguments{
		Text: wide.text(r) + proptest.Pick(r, "", "", ","), Written: drawLabelSelector(r), Labels: proptest.Pick(r, nil, wide.labels(r), wide.labels(r)),
		Values: proptest.Some(r, 1, 12, wide.values...), Edits: proptest.Some(r, 0, 2, "a=1", "b-", "c=", "="),
	}
	for range r.Intn(3) {
		a.Requirements = append(a.Requirements, selector.Requirement{
			Key: "a", Operator: proptest.Pick(r, selector.In, selector.NotIn, selector.Gt, ""), Values: proptest.Some(r, 0, 3, wide.values...),
		})
	}
	return a
}

// compiled is everything that outlives the call that made it.
type compiled struct {
	selectors []selector.Selector
	objects   *selector.Index[int]
	reverse   *selector.ReverseIndex[int]
	results   []any
}

func (a *arguments) compile(t require.TestingT) compiled {
	c := compiled{selectors: []selector.Selector{{}, selector.FromMap(a.Labels)}, objects: selector.NewIndex[int](), reverse: selector.NewReverseIndex[int]()}
	keep := func(s selector.Selector, err error) {
		c.selectors, c.results = append(c.selectors, s), append(c.results, fmt.Sprint(err))
	}
	keep(selector.Parse(a.Text))
	keep(selector.FromLabelSelector(a.Written))
	keep(selector.FromRequirements(a.Requirements...))
	theirs, err := labels.NewRequirement("a", selection.In, a.Values)
	require.NoError(t, err)
	keep(selector.FromAPIMachinery(labels.NewSelector().Add(*theirs)))

	edited, err := selector.Edit(a.Labels, a.Edits, selector.EditOptions{})
	c.results = append(c.results, edited, fmt.Sprint(err))
	c.objects.Set(0, "", a.Labels)
	for i, s := range c.selectors {
		c.reverse.Set(i, "", s)
	}
	return c
}

// ask returns the results of every exported method.
func (c compiled) ask(l set) (results []any) {
	var workloads []selector.Workload
	for i, s := range c.selectors {
		other := c.selectors[(i+1)%len(c.selectors)]
		witness, _ := s.Witness()
		example, _ := s.Counterexample(other)
		written, writeErr := s.ToLabelSelector()
		theirs, convertErr := s.ToAPIMachinery()
		listed, _ := s.Values("a").List()
		results = append(results,
			listed, s.Values("a").Excluded(), s.Simplify(), s.Equal(other), s.Incompatibilities(other, nil),
			s, s.And(other), s.Matches(l), s.MayMatch(l), s.Explain(l), s.Requirements(), s.Satisfiable(), s.Contradictions(), s.Canonical(),
			s.Overlaps(other), s.Implies(other), s.Equivalent(other), witness, example, written, fmt.Sprint(theirs, writeErr, convertErr),
			c.objects.Count("", s), c.objects.AppendMatches(nil, "", s))
		workloads = append(workloads, selector.Workload{Selector: s, Template: l})
	}
	return append(results, selector.Lint(workloads), c.reverse.AppendMatches(nil, "", l))
}

func toJSON(t require.TestingT, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func TestArgumentsAreNeitherChangedNorKept(t *testing.T) {
	proptest.ForAll(t, 400, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		given, twin := drawArguments(seed), drawArguments(seed)
		ours, twins := given.compile(t), twin.compile(t)
		require.Equal(t, toJSON(t, twins.results), toJSON(t, ours.results))
		want := toJSON(t, twins.ask(twin.Labels))

		proptest.Scramble([]any{ours.results, ours.ask(given.Labels)})
		require.Equal(t, drawArguments(seed), given)

		proptest.Scramble(given)
		require.Equal(t, want, toJSON(t, ours.ask(twin.Labels)))
	})
}

func TestPitfallTheCallersObjectChanged(t *testing.T) {
	written := &metav1.LabelSelector{MatchExpressions: []expression{
		{Key: "z", Operator: "In", Values: []string{"c", "a", "c", "b"}}, {Key: "a", Operator: "NotIn", Values: []string{"y", "x"}},
	}}
	before := written.DeepCopy()
	s, err := selector.FromLabelSelector(written)
	require.NoError(t, err)
	assert.Equal(t, "a notin (x,y),z in (a,b,c)", s.String())
	assert.Equal(t, before, written)
}

func TestNilAndZeroIndexes(t *testing.T) {
	for want, index := range []*selector.Index[int]{nil, {}} {
		index.Delete(1)
		assert.Zero(t, index.Count("", selector.Everything()))
		index.Set(1, "", nil)
		assert.Equal(t, want, index.Len())
		assert.Len(t, index.AppendMatches([]int{0}, "", selector.Everything()), 1+want)
	}
	for want, index := range []*selector.ReverseIndex[int]{nil, {}} {
		index.Delete(1)
		index.Set(1, "", selector.Everything())
		assert.Equal(t, want, index.Len())
		assert.Len(t, index.AppendMatches([]int{0}, "", nil), 1+want)
	}
	assert.Error(t, (*selector.Selector)(nil).UnmarshalText([]byte("a")))
}
