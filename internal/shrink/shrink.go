// Package shrink gives memory back after deletions, which Go's maps and slices do not do alone.
package shrink

import (
	"iter"
	"maps"
	"slices"
)

// A container is rebuilt once it is less than a quarter full, unless it is too small to matter.
const (
	slack    = 4
	smallest = 16
)

// Map is a map that is rebuilt when most of its entries are gone. The zero value is ready to use.
type Map[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// Get returns the key's value, or the zero value.
func (m *Map[K, V]) Get(key K) V { return m.entries[key] }

// Lookup returns the key's value, and whether it has one.
func (m *Map[K, V]) Lookup(key K) (V, bool) {
	value, ok := m.entries[key]
	return value, ok
}

// All yields the entries in no fixed order.
func (m *Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.entries) }

// Set adds or replaces an entry.
func (m *Map[K, V]) Set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

// Delete removes an entry, in amortised constant time.
func (m *Map[K, V]) Delete(key K) {
	delete(m.entries, key)
	if m.peak > smallest && len(m.entries) < m.peak/slack {
		// maps.Clone would keep the old size.
		smaller := make(map[K]V, len(m.entries))
		maps.Copy(smaller, m.entries)
		m.entries, m.peak = smaller, len(smaller)
	}
}

// Slice returns s, in a smaller array if most of its own is unused.
func Slice[S ~[]E, E any](s S) S {
	if cap(s) > smallest && len(s) < cap(s)/slack {
		return slices.Clone(s)
	}
	return s
}

// SwapDelete removes s[i] by moving the last element into its place.
func SwapDelete[S ~[]E, E any](s S, i int) S {
	last := len(s) - 1
	s[i] = s[last]
	clear(s[last:])
	return Slice(s[:last])
}

// ByBytes is [Map.Get] without the copy that turning the key into a string would take.
func ByBytes[V any](m *Map[string, V], key []byte) V { return m.entries[string(key)] }
