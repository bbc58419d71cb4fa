package postings

import (
	"cmp"
	"slices"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/shrink"
)

// Reverse finds the selectors that match one set of labels. Each selector is filed under the
// required clause whose values the fewest selectors mention, and verified when those values turn
// up. The zero Reverse is empty.
type Reverse[K any] struct {
	everywhere  cabinet[K]
	byNamespace shrink.Map[string, *cabinet[K]]
}

// Entry is a selector in a [Reverse].
type Entry[K any] struct {
	key       K
	selector  constraint.Conjunction
	under     int // the clause it is filed under, or -1
	terms     int // its clauses and their values
	places    []place[K]
	namespace string
}

// cabinet holds the selectors of one namespace.
type cabinet[K any] struct {
	shelves shrink.Map[string, *shelf[K]]
	inUse   []*shelf[K] // those on which something is filed
	loose   folder[K]   // selectors that require no label
	entries int
}

// shelf holds the folders of one label key.
type shelf[K any] struct {
	key      string
	byValue  shrink.Map[string, *folder[K]]
	anyValue folder[K]
	mentions int // clauses that require the key
	filed    int
	position int // in inUse
}

type folder[K any] struct {
	cards    []card[K]
	mentions int // clauses that list the value
}

// card and place point at each other, so that an entry leaves a folder in constant time.
type (
	card[K any] struct {
		entry *Entry[K]
		place int32
		// These repeat the entry, which a failing selector then need not load.
		proven  int32 // the clause that holds for all labels that lead here, or -1
		clauses []constraint.Clause
	}
	place[K any] struct {
		folder *folder[K]
		card   int
	}
)

// Add files a selector for a namespace, or for all with "".
func (r *Reverse[K]) Add(key K, namespace string, selector constraint.Conjunction) *Entry[K] {
	e := &Entry[K]{key: key, namespace: namespace, selector: selector}
	if selector.IsZero() {
		return e
	}
	c := r.cabinet(namespace)
	if c == nil {
		c = &cabinet[K]{}
		r.byNamespace.Set(namespace, c)
	}
	c.entries++
	clauses := selector.Clauses()
	for i := range clauses {
		e.terms += 1 + len(clauses[i].Values)
		if !clauses[i].Absent {
			c.mention(&clauses[i])
		}
	}
	c.file(e)
	return e
}

// Remove takes out what Add returned.
func (r *Reverse[K]) Remove(e *Entry[K]) {
	if e.selector.IsZero() {
		return
	}
	c := r.cabinet(e.namespace)
	c.unfile(e)
	clauses := e.selector.Clauses()
	for i := range clauses {
		if !clauses[i].Absent {
			c.unmention(&clauses[i])
		}
	}
	if c.entries--; c.entries == 0 {
		r.byNamespace.Delete(e.namespace)
	}
}

func (r *Reverse[K]) cabinet(namespace string) *cabinet[K] {
	if namespace == "" {
		return &r.everywhere
	}
	return r.byNamespace.Get(namespace)
}

// AppendMatches appends the keys of the selectors that match an object, in an order that depends
// only on the calls to Add and Remove so far.
func (r *Reverse[K]) AppendMatches(dst []K, namespace string, labels map[string]string) []K {
	if r.everywhere.entries > 0 {
		dst = r.everywhere.appendMatches(dst, labels)
	}
	if c := r.byNamespace.Get(namespace); c != nil {
		dst = c.appendMatches(dst, labels)
	}
	return dst
}

func (c *cabinet[K]) appendMatches(dst []K, labels map[string]string) []K {
	// Where there are many more shelves than labels, it is quicker to look up the labels.
	const onStack = 64
	shelves := c.inUse
	if len(shelves) > 4*len(labels) && len(labels) <= onStack {
		shelves = make([]*shelf[K], 0, onStack)
		for key := range labels {
			if s := c.shelves.Get(key); s != nil && s.filed > 0 {
				shelves = append(shelves, s)
			}
		}
		slices.SortFunc(shelves, func(a, b *shelf[K]) int { return cmp.Compare(a.position, b.position) })
	}
	for _, s := range shelves {
		if value, ok := labels[s.key]; ok {
			if f := s.byValue.Get(value); f != nil {
				dst = f.appendMatches(dst, labels)
			}
			dst = s.anyValue.appendMatches(dst, labels)
		}
	}
	return c.loose.appendMatches(dst, labels)
}

// appendMatches verifies the folder's selectors.
func (f *folder[K]) appendMatches(dst []K, labels map[string]string) []K {
	for i := range f.cards {
		c := &f.cards[i]
		if constraint.Hold(c.clauses[:max(c.proven, 0)], labels) && constraint.Hold(c.clauses[c.proven+1:], labels) {
			dst = append(dst, c.entry.key)
		}
	}
	return dst
}
