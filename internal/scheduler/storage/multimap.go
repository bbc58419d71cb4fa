package storage

import (
	"iter"

	"github.com/kubematch/kubematch/internal/index/cow"
)

// multimap holds a set of values for each key that has any.
type multimap[K, V comparable] struct {
	sets cow.Map[K, cow.Map[V, struct{}]]
}

func (m *multimap[K, V]) fork() multimap[K, V] { return multimap[K, V]{m.sets.Fork()} }

func (m *multimap[K, V]) put(key K, value V, member bool) {
	set := m.sets.Edit(key)
	if member {
		set.Add(value)
		return
	}
	set.Delete(value)
	if set.Len() == 0 {
		m.sets.Delete(key)
	}
}

func (m *multimap[K, V]) count(key K) int {
	if set := m.sets.Ref(key); set != nil {
		return set.Len()
	}
	return 0
}

// of yields the values of a key. The multimap must not change meanwhile.
func (m *multimap[K, V]) of(key K) iter.Seq[V] {
	return func(yield func(V) bool) {
		set := m.sets.Ref(key)
		for i := 0; set != nil && i < set.Len(); i++ {
			if !yield(set.KeyAt(i)) {
				return
			}
		}
	}
}
