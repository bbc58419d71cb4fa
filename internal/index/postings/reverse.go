package postings

import (
	"slices"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Reverse finds the selectors that match one set of labels. Each selector is filed under the
// required clause whose values the fewest selectors mention, and verified when those values turn
// up. The zero Reverse is empty.
type Reverse[K any] struct {
	everywhere  scope[K]
	byNamespace cow.Map[string, scope[K]]
}

// Entry is a selector in a [Reverse], and in its forks. It never changes.
type Entry[K any] struct {
	key       K
	selector  constraint.Conjunction
	terms     int // of the selector
	namespace string
}

// scope holds the selectors of one namespace.
type scope[K any] struct {
	byKey    cow.Map[string, keyBuckets[K]]
	keyless  bucket[K]                 // selectors that require no label
	under    cow.Map[*Entry[K], int]   // the clause that each is filed under, or -1
	mentions cow.Map[string, mentions] // by key
}

// keyBuckets holds the selectors that are filed under one label key.
type keyBuckets[K any] struct {
	byValue  cow.Map[string, bucket[K]]
	anyValue bucket[K]
}

type bucket[K any] struct {
	cow.Map[*Entry[K], candidate[K]]
}

// candidate repeats what a search needs of its entry, which then need not be loaded.
type candidate[K any] struct {
	key     K
	clauses []constraint.Clause
	proven  int // the clause that holds for all labels that lead here, or -1
}

// Fork returns a copy that shares r's storage.
func (r *Reverse[K]) Fork() Reverse[K] { return Reverse[K]{r.everywhere.Fork(), r.byNamespace.Fork()} }

func (s *scope[K]) Fork() scope[K] {
	return scope[K]{s.byKey.Fork(), s.keyless.Fork(), s.under.Fork(), s.mentions.Fork()}
}

func (k *keyBuckets[K]) Fork() keyBuckets[K] {
	return keyBuckets[K]{k.byValue.Fork(), k.anyValue.Fork()}
}

func (b *bucket[K]) Fork() bucket[K] { return bucket[K]{b.Map.Fork()} }

// Add files a selector for a namespace, or for all with "".
func (r *Reverse[K]) Add(key K, namespace string, selector constraint.Conjunction) *Entry[K] {
	e := &Entry[K]{key: key, namespace: namespace, selector: selector, terms: selector.Terms()}
	if selector.IsZero() {
		return e
	}
	s := r.editScope(namespace)
	clauses := selector.Clauses()
	for i := range clauses {
		s.count(&clauses[i], 1)
	}
	s.file(e)
	return e
}

// Remove takes out what Add returned.
func (r *Reverse[K]) Remove(e *Entry[K]) {
	if e.selector.IsZero() {
		return
	}
	s := r.editScope(e.namespace)
	s.unfile(e)
	clauses := e.selector.Clauses()
	for i := range clauses {
		s.count(&clauses[i], -1)
	}
	if s.under.Len() == 0 {
		r.byNamespace.Delete(e.namespace)
	}
}

func (r *Reverse[K]) editScope(namespace string) *scope[K] {
	if namespace == "" {
		return &r.everywhere
	}
	return r.byNamespace.Edit(namespace)
}

// AppendMatches appends the keys of the selectors that match an object, in an order that depends
// only on the calls to Add and Remove so far.
func (r *Reverse[K]) AppendMatches(dst []K, namespace string, labels map[string]string) []K {
	if r.everywhere.under.Len() > 0 {
		dst = r.everywhere.appendMatches(dst, labels)
	}
	if s := r.byNamespace.Ref(namespace); s != nil {
		dst = s.appendMatches(dst, labels)
	}
	return dst
}

func (s *scope[K]) appendMatches(dst []K, labels map[string]string) []K {
	// Where there are many more keys than labels, it is quicker to look up the labels.
	const onStack = 64
	if s.byKey.Len() <= 4*len(labels) || len(labels) > onStack {
		for at := range s.byKey.Len() {
			dst = s.appendUnderKey(dst, at, labels)
		}
		return s.keyless.appendMatches(dst, labels)
	}
	positions := make([]int, 0, onStack)
	for key := range labels {
		if at, ok := s.byKey.Index(key); ok {
			positions = append(positions, at)
		}
	}
	slices.Sort(positions)
	for _, at := range positions {
		dst = s.appendUnderKey(dst, at, labels)
	}
	return s.keyless.appendMatches(dst, labels)
}

func (s *scope[K]) appendUnderKey(dst []K, at int, labels map[string]string) []K {
	value, ok := labels[s.byKey.KeyAt(at)]
	if !ok {
		return dst
	}
	k := s.byKey.RefAt(at)
	if b := k.byValue.Ref(value); b != nil {
		dst = b.appendMatches(dst, labels)
	}
	return k.anyValue.appendMatches(dst, labels)
}

// appendMatches verifies the bucket's selectors.
func (b *bucket[K]) appendMatches(dst []K, labels map[string]string) []K {
	for i := range b.Len() {
		c := b.RefAt(i)
		if constraint.Hold(c.clauses[:max(c.proven, 0)], labels) && constraint.Hold(c.clauses[c.proven+1:], labels) {
			dst = append(dst, c.key)
		}
	}
	return dst
}
