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
// failure is reported with its input and the seed.
func ForAll[T any](t *testing.T, inputs int, draw func(*rand.Rand) T, holds func(t require.TestingT, input T)) {
	t.Helper()
	seed := Seed(t)
	parameters := gopter.DefaultTestParametersWithSeed(seed)
	parameters.MinSuccessfulTests = inputs * int(setting(t, "KUBEMATCH_EFFORT"))
	generator := func(p *gopter.GenParameters) *gopter.GenResult {
		return gopter.NewGenResult(drawn[T]{draw(p.Rng)}, gopter.NoShrinker)
	}
	properties := gopter.NewProperties(parameters)
	properties.Property(t.Name(), prop.ForAllNoShrink(func(input drawn[T]) string {
		return failures(func(t require.TestingT) { holds(t, input.value) })
	}, generator))

	var report strings.Builder
	if !properties.Run(gopter.NewFormatedReporter(false, 160, &report)) {
		t.Fatalf("KUBEMATCH_SEED=%d\n%s", seed, report.String())
	}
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

// drawn keeps gopter from taking a nil input for a discarded one.
type drawn[T any] struct{ value T }

// String lets an input print itself, which fmt does not do for an unexported field.
func (d drawn[T]) String() string { return fmt.Sprintf("%+v", d.value) }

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
