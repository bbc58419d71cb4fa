// Package proptest runs the project's gopter properties. Only tests import it.
//
// Runs are seeded, so a failure repeats. KUBEMATCH_SEED picks another seed, and KUBEMATCH_EFFORT
// multiplies the number of inputs.
package proptest

import (
	"fmt"
	"math/rand"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/prop"
	"github.com/stretchr/testify/require"
)

// ForAll checks that the assertions in holds pass on each of a number of drawn inputs. The first
// failure is shrunk, and reported with its input and the seed.
//
// Shrinking edits the random choices and draws again, so draw should make the whole input, not a seed for it.
func ForAll[T any](t *testing.T, inputs int, draw func(*rand.Rand) T, holds func(t require.TestingT, input T)) {
	t.Helper()
	if report := falsify(Parameters(t, inputs), draw, holds); report != "" {
		t.Fatalf("KUBEMATCH_SEED=%d\n%s", Seed(t), report)
	}
}

// Check runs a property on gopter's own generators, whose lists and maps it keeps short.
func Check(t *testing.T, inputs int, property gopter.Prop) {
	t.Helper()
	parameters := Parameters(t, inputs)
	parameters.MaxSize = 6
	properties := gopter.NewProperties(parameters)
	properties.Property(t.Name(), property)
	var report strings.Builder
	if !properties.Run(gopter.NewFormatedReporter(false, 160, &report)) {
		t.Fatalf("KUBEMATCH_SEED=%d\n%s", Seed(t), report.String())
	}
}

// Parameters are gopter's, with the seed and the effort of this test run.
func Parameters(tb testing.TB, inputs int) *gopter.TestParameters {
	tb.Helper()
	parameters := gopter.DefaultTestParametersWithSeed(Seed(tb))
	parameters.MinSuccessfulTests = inputs * int(setting(tb, "KUBEMATCH_EFFORT"))
	return parameters
}

// falsify returns the report of a failure, or "".
func falsify[T any](parameters *gopter.TestParameters, draw func(*rand.Rand) T, holds func(require.TestingT, T)) string {
	generator := func(p *gopter.GenParameters) *gopter.GenResult {
		return gopter.NewGenResult(drawFrom(&choices{Source: p.Rng}, draw), shrinker(draw))
	}
	result := prop.ForAll(func(input drawn[T]) string {
		return failures(func(t require.TestingT) { holds(t, input.value) })
	}, generator).Check(parameters)
	if result.Passed() {
		return ""
	}
	report := strings.Join(result.Labels, "")
	if result.Error != nil {
		report += fmt.Sprintf("%v\n%s", result.Error, result.ErrorStack)
	}
	for _, arg := range result.Args {
		report += fmt.Sprintf("Input, shrunk %d times: %+v", arg.Shrinks, arg.Arg.(drawn[T]).value)
	}
	return report
}

// Seed returns the seed of this test run.
func Seed(tb testing.TB) int64 {
	tb.Helper()
	return setting(tb, "KUBEMATCH_SEED")
}

func setting(tb testing.TB, name string) int64 {
	tb.Helper()
	text, set := os.LookupEnv(name)
	if !set {
		return 1
	}
	n, err := strconv.ParseInt(text, 10, 64)
	require.NoError(tb, err, name)
	return n
}

// recorder collects testify's complaints in the form that gopter wants: a text, empty on success.
type recorder struct{ strings.Builder }

func (r *recorder) Errorf(format string, args ...any) { fmt.Fprintf(&r.Builder, format+"\n", args...) }
func (r *recorder) FailNow()                          { panic(r) }

func failures(run func(require.TestingT)) (text string) {
	r := new(recorder)
	defer func() {
		if cause := recover(); cause != nil && cause != any(r) {
			panic(cause)
		}
		text = r.String()
	}()
	run(r)
	return ""
}
