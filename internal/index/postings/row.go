package postings

import (
	"hash/maphash"
	"math/bits"

	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Label is one value of one key. It never changes, and within a table equal labels are one pointer.
type Label struct {
	Text string
	key  *string
}

// Row is the labels of one slot, after its namespace. It is never changed once stored.
type Row []*Label

// Get returns the row's label of a key, or nil. No row has a nil key.
func (r Row) Get(k *Key) *Label {
	if k == nil {
		return nil
	}
	for _, l := range r {
		if l.key == k.name {
			return l
		}
	}
	return nil
}

// Namespace returns the row's namespace.
func (r Row) Namespace() string { return r[0].Text }

// Empty reports whether the row has no labels.
func (r Row) Empty() bool { return len(r) == 1 }

// Labels returns the row's labels in a new map.
func (r Row) Labels() map[string]string {
	labels := make(map[string]string, len(r)-1)
	r.CopyTo(labels)
	return labels
}

// CopyTo adds the row's labels to a map.
func (r Row) CopyTo(labels map[string]string) {
	for _, l := range r[1:] {
		labels[*l.key] = l.Text
	}
}

// Matches reports whether the row's labels meet every clause.
func (r Row) Matches(all constraint.Conjunction) bool { return !all.IsZero() && r.meets(all.Clauses()) }

func (r Row) meets(clauses []constraint.Clause) bool {
	for i := range clauses {
		if !clauses[i].Allows(r.Lookup(clauses[i].Key)) {
			return false
		}
	}
	return true
}

// Lookup returns the value of the label of that name, and whether the row has one.
func (r Row) Lookup(name string) (text string, present bool) {
	for _, l := range r[1:] {
		if *l.key == name {
			return l.Text, true
		}
	}
	return "", false
}

// Hash returns the same number for the same namespace and labels.
func Hash(seed maphash.Seed, namespace string, labels map[string]string) uint64 {
	hash := maphash.String(seed, namespace)
	for key, value := range labels {
		high, low := bits.Mul64(maphash.String(seed, key), ^maphash.String(seed, value))
		hash += high ^ low // a sum, as the labels come in any order
	}
	return hash
}

// Equal reports whether the row has that namespace and just those labels.
func (r Row) Equal(namespace string, labels map[string]string) bool {
	return len(r) == 1+len(labels) && r.agreeing(namespace, labels) == len(r)
}

// agreeing returns how many elements, from the start, are that namespace and among those labels.
func (r Row) agreeing(namespace string, labels map[string]string) int {
	if len(r) == 0 || r.Namespace() != namespace {
		return 0
	}
	for i := 1; i < len(r); i++ {
		if text, ok := labels[*r[i].key]; !ok || text != r[i].Text {
			return i
		}
	}
	return len(r)
}
