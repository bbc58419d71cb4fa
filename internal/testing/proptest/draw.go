package proptest

import (
	"math/rand"

	"k8s.io/apimachinery/pkg/runtime"
)

// Pick returns one of the choices.
func Pick[T any](r *rand.Rand, choices ...T) T {
	return choices[r.Intn(len(choices))]
}

// Chance returns true with the given probability.
func Chance(r *rand.Rand, probability float64) bool {
	return r.Float64() < probability
}

// Some returns between least and most of the choices, without repeats and in any order.
func Some[T any](r *rand.Rand, least, most int, choices ...T) []T {
	var picked []T
	for _, i := range r.Perm(len(choices))[:min(len(choices), least+r.Intn(most-least+1))] {
		picked = append(picked, choices[i])
	}
	return picked
}

// List returns between least and most drawn values.
func List[T any](r *rand.Rand, least, most int, draw func(*rand.Rand) T) []T {
	var list []T
	for range least + r.Intn(most-least+1) {
		list = append(list, draw(r))
	}
	return list
}

// Objects returns a list of one kind as a list of any.
func Objects[T runtime.Object](typed []T) (objects []runtime.Object) {
	for _, object := range typed {
		objects = append(objects, object)
	}
	return objects
}
