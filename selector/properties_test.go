package selector_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/selector"
)

func genLabels() gopter.Gen { return gen.MapOf(gen.OneConstOf("a", "b"), gen.OneConstOf("", "x", "1")) }

func genRequirements() gopter.Gen {
	return gen.SliceOf(gen.OneConstOf("a", "!a", "a=x", "a!=x", "a in (x,1)", "a>0", "a<2", "b=", "b notin (x,1)", "b<0", "b>9223372036854775807"))
}

func TestAndMatchesWhatBothMatch(t *testing.T) {
	proptest.Check(t, 300, prop.ForAll(func(ours, theirs []string, object set) bool {
		both := parse(t, strings.Join(ours, ",")).And(parse(t, strings.Join(theirs, ",")))
		return both.Matches(object) == parseUpstream(t, strings.Join(slices.Concat(ours, theirs), ",")).Matches(labels.Set(object))
	}, genRequirements(), genRequirements(), genLabels()))
}

func TestRepeatsDoNotChangeWhatSimplifyGives(t *testing.T) {
	proptest.Check(t, 300, prop.ForAll(func(requirements []string) bool {
		s := parse(t, strings.Join(requirements, ","))
		simple := s.Simplify()
		return simple.Equal(s.And(s).Simplify()) && simple.Equal(simple.Simplify())
	}, genRequirements()))
	assert.Equal(t, selector.Selector{}, parse(t, "b<0").Simplify())
}

func TestInNamespaceMatchesTheNamesGiven(t *testing.T) {
	name := gen.OneConstOf("", "db", "shop", "web")
	proptest.Check(t, 200, prop.ForAll(func(names []string, name string) bool {
		given := slices.Clone(names)
		s := selector.InNamespace(given...)
		untouched := slices.Equal(names, given)
		clear(given)
		return untouched && s.Matches(set{"kubernetes.io/metadata.name": name}) == slices.Contains(names, name) && !s.Matches(nil)
	}, gen.SliceOf(name), name))
	assert.Equal(t, selector.Selector{}, selector.InNamespace())
}

func TestOnlyNilStandsForTheOtherSelector(t *testing.T) {
	proptest.Check(t, 200, prop.ForAll(func(isNil bool, written, ifNil, object set) bool {
		given, want := &metav1.LabelSelector{MatchLabels: written}, written
		if isNil {
			given, want = nil, ifNil
		}
		s, err := selector.FromLabelSelectorOr(given, selector.FromMap(ifNil))
		return err == nil && s.Matches(object) == labels.SelectorFromSet(want).Matches(labels.Set(object))
	}, gen.Bool(), genLabels(), genLabels(), genLabels()))

	s, err := selector.FromLabelSelectorOr(&metav1.LabelSelector{MatchLabels: set{"a b": ""}}, selector.Everything())
	require.Error(t, err)
	assert.Equal(t, selector.Selector{}, s)
}
