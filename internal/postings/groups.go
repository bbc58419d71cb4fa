package postings

import "github.com/kubematch/kubematch/internal/shrink"

// Groups holds a set of slots for each key that has any. The zero value is empty.
type Groups[K comparable] struct {
	all       []Group[K]
	positions shrink.Map[K, int]
}

// Group is the slots of one key.
type Group[K comparable] struct {
	Key   K
	Slots Set
}

// All returns the groups, which are valid until the next Put.
func (g *Groups[K]) All() []Group[K] { return g.all }

// Get returns the slots of a key, valid until the next Put, or nil if it has none.
func (g *Groups[K]) Get(key K) *Set {
	if at, ok := g.positions.Lookup(key); ok {
		return &g.all[at].Slots
	}
	return nil
}

// Put adds the slot to the key's group, or removes it.
func (g *Groups[K]) Put(key K, slot int, member bool) {
	at, ok := g.positions.Lookup(key)
	if !ok {
		at = len(g.all)
		g.positions.Set(key, at)
		g.all = append(g.all, Group[K]{Key: key})
	}
	if g.all[at].Slots.Put(slot, member); g.all[at].Slots.Len() == 0 {
		g.positions.Set(g.all[len(g.all)-1].Key, at)
		g.positions.Delete(key)
		g.all = shrink.SwapDelete(g.all, at)
	}
}
