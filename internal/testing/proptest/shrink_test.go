package proptest

import (
	"math/rand"
	"testing"

	"github.com/leanovate/gopter"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func drawWords(r *rand.Rand) []string {
	return List(r, 0, 20, func(r *rand.Rand) string {
		if Chance(r, 0.5) {
			return Pick(r, "a", "b", "c", "bad")
		}
		return "plain"
	})
}

func TestAFailureIsShrunk(t *testing.T) {
	for seed := range int64(20) {
		report := falsify(gopter.DefaultTestParametersWithSeed(seed), drawWords, func(t require.TestingT, words []string) {
			require.NotContains(t, words, "bad")
		})
		assert.Regexp(t, `(?s)should not contain.*times: \[bad\]$`, report, "seed %d", seed)
	}
}

func TestAPanicIsReportedWithItsInput(t *testing.T) {
	report := falsify(gopter.DefaultTestParametersWithSeed(1), drawWords, func(_ require.TestingT, words []string) { _ = words[len(words)-len(words)/3*9:] })
	assert.Regexp(t, `(?s)out of range.*times: \[plain plain plain\]$`, report)
}

func TestAPropertyThatHoldsHasNoReport(t *testing.T) {
	assert.Empty(t, falsify(gopter.DefaultTestParametersWithSeed(1), drawWords, func(t require.TestingT, words []string) {
		require.LessOrEqual(t, len(words), 20)
	}))
}
