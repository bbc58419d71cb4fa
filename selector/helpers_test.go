package selector_test

import (
	"math/rand"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/selector"
)

type set = map[string]string

func parse(t require.TestingT, text string) selector.Selector {
	s, err := selector.Parse(text)
	require.NoError(t, err, text)
	return s
}

func parseUpstream(t require.TestingT, text string) labels.Selector {
	s, err := labels.Parse(text)
	require.NoError(t, err, text)
	return s
}

// vocabulary is what drawn selectors and labels are made of.
type vocabulary struct{ keys, values, bounds []string }

// small makes selectors meet often. Two of its values spell the same integer.
var small = vocabulary{
	keys:   []string{"a", "b"},
	values: []string{"", "x", "y", "0", "1", "01", "2", "3"},
	bounds: []string{"0", "1", "2", "3", "9223372036854775806", "9223372036854775807"},
}

// wide has enough values for a list to be searched instead of scanned.
var wide = vocabulary{
	keys:   []string{"a", "b", "in", "example.com/c"},
	values: []string{"", "x", "X", "y", "in", "notin", "0", "1", "01", "2", "10", "1.5", "8Gi", "9223372036854775807", "9223372036854775808"},
	bounds: small.bounds,
}

func (v vocabulary) clause(r *rand.Rand) string {
	key := proptest.Pick(r, v.keys...)
	switch r.Intn(9) {
	case 0:
		return key
	case 1:
		return "!" + key
	case 2, 3:
		return key + proptest.Pick(r, ">", "<") + proptest.Pick(r, v.bounds...)
	case 4, 5:
		return key + proptest.Pick(r, "=", "==", "!=", "!=") + proptest.Pick(r, v.values...)
	}
	values := proptest.Some(r, 1, proptest.Pick(r, 2, 3, len(v.values)), v.values...)
	return key + proptest.Pick(r, " in (", " notin (") + strings.Join(values, ",") + ")"
}

// text draws a valid selector.
func (v vocabulary) text(r *rand.Rand) string {
	return strings.Join(proptest.List(r, 0, 4, v.clause), ",")
}

// labels draws labels, some with values that the API server would refuse.
func (v vocabulary) labels(r *rand.Rand) set {
	drawn := set{}
	for _, key := range v.keys {
		switch r.Intn(10) {
		case 0, 1:
		case 2:
			drawn[key] = proptest.Pick(r, "-1", "+2", "-", "-9223372036854775808", "-9223372036854775809", " 1", "1_0")
		default:
			drawn[key] = proptest.Pick(r, v.values...)
		}
	}
	return drawn
}
