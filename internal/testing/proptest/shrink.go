package proptest

import (
	"math/rand"
	"slices"

	"github.com/leanovate/gopter"
)

// simplest is the choice for which Intn(n) is 0 for each n up to 22, and Float64 is 0.98. So a list is
// as short as it may be, Pick takes the first, and Chance is false.
const simplest int64 = 9 * 232792560 << 32

// mostTries bounds the time that shrinking one failure takes.
const mostTries = 2000

// choices is a source of randomness that replays some choices, and keeps all that it gives.
type choices struct {
	rand.Source
	replay, made []int64
}

func (c *choices) Int63() int64 {
	if i := len(c.made); i < len(c.replay) {
		c.made = append(c.made, c.replay[i])
	} else {
		c.made = append(c.made, c.Source.Int63())
	}
	return c.made[len(c.made)-1]
}

// drawn is an input with the choices that made it.
type drawn[T any] struct {
	value T
	made  []int64
}

// String is empty because gopter would otherwise print every input, even those that pass.
func (drawn[T]) String() string { return "" }

func drawFrom[T any](c *choices, draw func(*rand.Rand) T) drawn[T] {
	value := draw(rand.New(c))
	return drawn[T]{value, c.made}
}

// shrinker offers the inputs that come from fewer or simpler choices. After a success it goes on with
// the next edit, as those before it are likely to fail again.
func shrinker[T any](draw func(*rand.Rand) T) gopter.Shrinker {
	next, tries := 0, 0
	return func(failed any) gopter.Shrink {
		made := failed.(drawn[T]).made
		edits := editsOf(made)
		left := len(edits)
		return func() (any, bool) {
			for left > 0 && tries < mostTries {
				next %= len(edits)
				replay := edits[next]()
				left, next, tries = left-1, next+1, tries+1
				if smaller := drawFrom(&choices{Source: rand.NewSource(1), replay: replay}, draw); isSimpler(smaller.made, made) {
					return smaller, true
				}
			}
			return nil, false
		}
	}
}

// editsOf returns the ways to simplify or to drop a run of choices, the longest runs first, and then
// those to lower one that may be the length of a list, and drop what may be its first item.
func editsOf(made []int64) (edits []func() []int64) {
	plain := slices.Repeat([]int64{simplest}, len(made))
	for size := len(made); size > 0; size /= 2 {
		for start := 0; start+size <= len(made); start += size {
			before, run, after := made[:start], plain[:size], made[start+size:]
			if !slices.Equal(made[start:start+size], run) {
				edits = append(edits, func() []int64 { return slices.Concat(before, run, after) })
			}
			edits = append(edits, func() []int64 { return slices.Concat(before, after, run) })
		}
	}
	for i := range made {
		lowered := []int64{max(made[i]-1<<32, 0)}
		for end := i + 1; end <= min(i+4, len(made)); end++ {
			edits = append(edits, func() []int64 { return slices.Concat(made[:i], lowered, made[end:]) })
		}
	}
	return edits
}

// isSimpler orders choices by their number, and then by how many are not the simplest.
func isSimpler(a, b []int64) bool {
	others := func(made []int64) int {
		return len(slices.DeleteFunc(slices.Clone(made), func(c int64) bool { return c == simplest }))
	}
	return len(a) < len(b) || len(a) == len(b) && others(a) < others(b)
}
