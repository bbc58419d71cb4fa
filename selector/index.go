package selector

import (
	"sync"

	"github.com/kubematch/kubematch/internal/index/postings"
)

// Index finds the objects that one selector matches, without looking at the others. K identifies an
// object. An Index is safe for concurrent use. Its zero value is empty and ready to use; a nil Index
// stays empty. To feed it from an informer, use [FollowIndex].
type Index[K comparable] struct {
	mu       sync.RWMutex
	objects  postings.Objects[K, struct{}]
	searches *sync.Pool // a pointer, as the runtime's list of pools would keep the whole Index alive
}

// NewIndex returns an empty Index.
func NewIndex[K comparable]() *Index[K] { return &Index[K]{} }

// Set adds an object, or replaces its namespace and labels. The namespace "" means that it has
// none, as for a Node.
func (x *Index[K]) Set(key K, namespace string, labels map[string]string) {
	if x == nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.searches == nil {
		x.searches = &sync.Pool{New: func() any { return new(postings.Search) }}
	}
	x.objects.Put(key, namespace, labels)
}

// Delete removes an object, if it is there.
func (x *Index[K]) Delete(key K) {
	if x == nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.objects.Remove(key)
}

// Len returns the number of objects.
func (x *Index[K]) Len() int {
	if x == nil {
		return 0
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.objects.Len()
}

// Count returns the number of objects in the namespace that s matches. The namespace "" means all.
func (x *Index[K]) Count(namespace string, s Selector) (n int) {
	x.find(namespace, s, func(found *postings.Search) { n = x.objects.Count(found) })
	return n
}

// AppendMatches appends the keys of the objects in the namespace that s matches. The namespace ""
// means all. The order depends only on the updates made so far. With room in dst it does not
// allocate.
func (x *Index[K]) AppendMatches(dst []K, namespace string, s Selector) []K {
	x.find(namespace, s, func(found *postings.Search) { dst = x.objects.AppendKeys(dst, found) })
	return dst
}

func (x *Index[K]) find(namespace string, s Selector, use func(*postings.Search)) {
	if x == nil {
		return
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.objects.Len() == 0 {
		return
	}
	search := x.searches.Get().(*postings.Search)
	x.objects.Find(search, namespace, s.form())
	use(search)
	x.searches.Put(search)
}
