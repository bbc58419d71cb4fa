package postings

import (
	"cmp"
	"iter"

	"github.com/kubematch/kubematch/internal/index/cow"
)

// Groups holds a set of slots for each key that has any. The zero value is empty.
type Groups[K comparable] struct{ sets cow.Map[K, Set] }

// Fork returns a copy that shares g's storage.
func (g *Groups[K]) Fork() Groups[K] { return Groups[K]{g.sets.Fork()} }

// Len returns the number of keys.
func (g *Groups[K]) Len() int { return g.sets.Len() }

// All yields each key with its slots.
func (g *Groups[K]) All() iter.Seq2[K, *Set] {
	return func(yield func(K, *Set) bool) {
		for i := range g.sets.Len() {
			if !yield(g.sets.KeyAt(i), g.sets.RefAt(i)) {
				return
			}
		}
	}
}

// Get returns the slots of a key, for reading.
func (g *Groups[K]) Get(key K) *Set { return cmp.Or(g.sets.Ref(key), &noSlots) }

var noSlots Set

// Put adds the slot to the key's group, or removes it.
func (g *Groups[K]) Put(key K, slot int, member bool) {
	at := g.sets.Add(key)
	slots := g.sets.EditAt(at)
	slots.Put(slot, member)
	if slots.Len() == 0 {
		g.sets.DeleteAt(at)
	}
}
