package selector

import (
	"sync"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
)

// ReverseIndex finds the selectors that match one object, such as the Services or the disruption
// budgets of a pod. K identifies a selector. Selectors that require no label, like tier!=web, are
// tested on every call. A ReverseIndex is safe for concurrent use. Its zero value is empty and
// ready to use; a nil ReverseIndex stays empty.
type ReverseIndex[K comparable] struct {
	mu      sync.RWMutex
	filed   postings.Reverse[K]
	entries cow.Map[K, *postings.Entry[K]]
}

// NewReverseIndex returns an empty ReverseIndex.
func NewReverseIndex[K comparable]() *ReverseIndex[K] { return &ReverseIndex[K]{} }

// Set adds a selector, or replaces it. The namespace "" means that it selects in all.
func (x *ReverseIndex[K]) Set(key K, namespace string, s Selector) {
	if x == nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if old := x.entries.Get(key); old != nil {
		x.filed.Remove(old)
	}
	x.entries.Set(key, x.filed.Add(key, namespace, s.form()))
}

// Delete removes a selector, if it is there.
func (x *ReverseIndex[K]) Delete(key K) {
	if x == nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if old := x.entries.Get(key); old != nil {
		x.filed.Remove(old)
		x.entries.Delete(key)
	}
}

// Len returns the number of selectors.
func (x *ReverseIndex[K]) Len() int {
	if x == nil {
		return 0
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.entries.Len()
}

// AppendMatches appends the keys of the selectors that match an object. The namespace "" means that
// the object has none, so only selectors for all namespaces apply. The order depends only on the
// updates made so far. With room in dst it does not allocate.
func (x *ReverseIndex[K]) AppendMatches(dst []K, namespace string, labels map[string]string) []K {
	if x == nil {
		return dst
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.filed.AppendMatches(dst, namespace, labels)
}
