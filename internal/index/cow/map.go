package cow

import (
	"hash/maphash"
	"iter"
	"math/bits"
)

// Up to this many entries, comparing every key is quicker than hashing one. They fit one page.
const maxUnindexed = 8

// Map is a hash map whose entries also have positions, from 0 to Len-1. A new key goes to the end,
// and a deletion moves the last entry into the gap. So the order depends only on the writes made.
type Map[K comparable, V any] struct {
	entries Vector[entry[K, V]]
	index   Vector[cell] // open addressing with linear probing; empty for a small map
	seed    maphash.Seed
}

type entry[K comparable, V any] struct {
	value V // first, as an empty last field would be padded
	key   K
}

// Fork forks the value, if it is of a type that can be.
func (e *entry[K, V]) Fork() entry[K, V] {
	if value, nested := any(&e.value).(forker[V]); nested {
		return entry[K, V]{value.Fork(), e.key}
	}
	return *e
}

// cell is one place of the index. The zero cell is free.
type cell struct {
	hash    uint32
	ordinal uint32 // the entry's position, plus one
}

// Fork returns a copy that shares m's storage.
func (m *Map[K, V]) Fork() Map[K, V] {
	return Map[K, V]{entries: m.entries.Fork(), index: m.index.Fork(), seed: m.seed}
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return m.entries.Len() }

// Index returns the key's position, and whether it has one.
func (m *Map[K, V]) Index(key K) (int, bool) {
	i, _, found := m.find(key)
	return i, found
}

// find also returns the key's hash, if the map has an index.
func (m *Map[K, V]) find(key K) (i int, hash uint32, found bool) {
	if len(m.index.tail) == 0 {
		for i := range m.entries.tail {
			if m.entries.tail[i].key == key {
				return i, 0, true
			}
		}
		return 0, 0, false
	}
	hash, mask := uint32(maphash.Comparable(m.seed, key)), m.index.Len()-1
	for at := int(hash) & mask; ; at = (at + 1) & mask {
		c := m.index.Ref(at)
		if c.ordinal == 0 {
			return 0, hash, false
		}
		if i := int(c.ordinal) - 1; c.hash == hash && m.entries.Ref(i).key == key {
			return i, hash, true
		}
	}
}

// KeyAt returns the key at a position.
func (m *Map[K, V]) KeyAt(i int) K { return m.entries.Ref(i).key }

// RefAt returns the value at a position, for reading.
func (m *Map[K, V]) RefAt(i int) *V { return &m.entries.Ref(i).value }

// EditAt returns the value at a position, for writing.
func (m *Map[K, V]) EditAt(i int) *V { return &m.entries.Edit(i).value }

// Ref returns the key's value for reading, or nil.
func (m *Map[K, V]) Ref(key K) *V {
	if i, _, found := m.find(key); found {
		return m.RefAt(i)
	}
	return nil
}

// Lookup returns the key's value, and whether it has one.
func (m *Map[K, V]) Lookup(key K) (value V, ok bool) {
	if i, _, found := m.find(key); found {
		return *m.RefAt(i), true
	}
	return value, false
}

// Get returns the key's value, or the zero value.
func (m *Map[K, V]) Get(key K) V {
	value, _ := m.Lookup(key)
	return value
}

// All yields the entries by position.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, e := range m.entries.All() {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

// Add returns the key's position, after giving it the zero value if it had none.
func (m *Map[K, V]) Add(key K) int {
	i, hash, found := m.find(key)
	if found {
		return i
	}
	m.entries.Append(entry[K, V]{key: key})
	n := m.Len()
	switch {
	case n <= m.index.Len()/4*3:
		m.link(cell{hash, uint32(n)})
	case n > maxUnindexed:
		m.reindex()
	}
	return n - 1
}

// Edit returns the key's value for writing, after giving it the zero value if it had none.
func (m *Map[K, V]) Edit(key K) *V { return m.EditAt(m.Add(key)) }

// Set adds or replaces an entry.
func (m *Map[K, V]) Set(key K, value V) { *m.Edit(key) = value }

// Put sets an entry if it is present, and else deletes it.
func (m *Map[K, V]) Put(key K, value V, present bool) {
	if present {
		m.Set(key, value)
	} else {
		m.Delete(key)
	}
}

// Delete removes the key's entry, if it has one.
func (m *Map[K, V]) Delete(key K) {
	if i, _, found := m.find(key); found {
		m.DeleteAt(i)
	}
}

// DeleteAt removes the entry at a position.
func (m *Map[K, V]) DeleteAt(i int) {
	last := m.Len() - 1
	if m.index.Len() > 0 {
		m.unlink(m.cellOf(i))
		if i != last {
			m.index.Edit(m.cellOf(last)).ordinal = uint32(i + 1)
		}
	}
	m.entries.SwapDelete(i)
	if last < m.index.Len()/8 {
		m.reindex()
	}
}

func (m *Map[K, V]) hash(key K) uint32 { return uint32(maphash.Comparable(m.seed, key)) }

// cellOf returns where the index has the entry at a position.
func (m *Map[K, V]) cellOf(i int) int {
	mask := m.index.Len() - 1
	at := int(m.hash(m.KeyAt(i))) & mask
	for m.index.Ref(at).ordinal != uint32(i+1) {
		at = (at + 1) & mask
	}
	return at
}

func (m *Map[K, V]) link(c cell) {
	mask := m.index.Len() - 1
	at := int(c.hash) & mask
	for m.index.Ref(at).ordinal != 0 {
		at = (at + 1) & mask
	}
	*m.index.Edit(at) = c
}

// unlink frees a cell, and moves back those that probing would no longer reach.
func (m *Map[K, V]) unlink(gap int) {
	mask := m.index.Len() - 1
	for at := (gap + 1) & mask; m.index.Ref(at).ordinal != 0; at = (at + 1) & mask {
		if c := m.index.At(at); (at-int(c.hash))&mask >= (at-gap)&mask {
			*m.index.Edit(gap), gap = c, at
		}
	}
	*m.index.Edit(gap) = cell{}
}

// reindex builds an index that is between a third and two thirds full.
func (m *Map[K, V]) reindex() {
	m.index = Vector[cell]{}
	if m.Len() <= maxUnindexed {
		return
	}
	m.seed = maphash.MakeSeed()
	for range 1 << bits.Len(uint(m.Len()*3/2)) {
		m.index.Append(cell{})
	}
	for i, e := range m.entries.All() {
		m.link(cell{m.hash(e.key), uint32(i + 1)})
	}
}

// Count adds one to the number under a key, or else takes one off. The key goes when that is 0.
func Count[K comparable](m *Map[K, int], key K, more bool) {
	at := m.Add(key)
	switch n := m.EditAt(at); {
	case more:
		*n++
	case *n > 1:
		*n--
	default:
		m.DeleteAt(at)
	}
}
