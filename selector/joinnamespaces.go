package selector

import (
	"iter"
	"maps"
	"slices"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
)

const namespaceNameLabel = "kubernetes.io/metadata.name"

// namespaces holds the namespaces of a Join, and the selectors on them.
type namespaces[S comparable] struct {
	byName cow.Map[string, namespace] // a position is a slot in labels
	labels postings.Table
	scopes cow.Map[string, *scope[S]]
	filed  postings.Reverse[*scope[S]]
}

type namespace struct {
	labels map[string]string
	routes []string // those of a router that lead here
}

// scope is a namespace selector, with all the members that share it.
type scope[S comparable] struct {
	text     string
	selector Selector
	entry    *postings.Entry[*scope[S]]
	members  cow.Map[*member[S], struct{}]
}

// set returns the labels that the namespace had, which are nil only if it is new.
func (x *namespaces[S]) set(name string, labels map[string]string) (before map[string]string) {
	n := namespace{labels: make(map[string]string, len(labels)+1)}
	maps.Copy(n.labels, labels)
	n.labels[namespaceNameLabel] = name
	for key, value := range n.labels {
		n.routes = append(n.routes, anyValueOf(key), labelOf(key, value))
	}
	before = x.byName.Get(name).labels
	x.byName.Set(name, n)
	slot, _ := x.byName.Index(name)
	x.labels.Put(slot, "", n.labels)
	return before
}

func (x *namespaces[S]) delete(name string) (existed bool) {
	slot, existed := x.byName.Index(name)
	if existed {
		x.labels.Remove(slot)
		x.byName.Delete(name)
	}
	return existed
}

// flipped returns the scopes that a namespace enters and leaves when its labels change.
func (x *namespaces[S]) flipped(before, after map[string]string) (entered, left []*scope[S]) {
	if maps.Equal(before, after) {
		return nil, nil
	}
	only := func(these, others map[string]string) []*scope[S] {
		return slices.DeleteFunc(x.filed.AppendMatches(nil, "", these), func(s *scope[S]) bool { return s.selector.Matches(others) })
	}
	return only(after, before), only(before, after)
}

func (x *namespaces[S]) enter(m *member[S], s Selector) {
	text := s.String()
	m.scope = x.scopes.Get(text)
	if m.scope == nil {
		m.scope = &scope[S]{text: text, selector: s}
		m.scope.entry = x.filed.Add(m.scope, "", s.form())
		x.scopes.Set(text, m.scope)
	}
	m.scope.members.Set(m, struct{}{})
}

func (x *namespaces[S]) leave(m *member[S]) {
	m.scope.members.Delete(m)
	if m.scope.members.Len() == 0 {
		x.filed.Remove(m.scope.entry)
		x.scopes.Delete(m.scope.text)
	}
}

func membersOf[S comparable](scopes []*scope[S]) iter.Seq[*member[S]] {
	return func(yield func(*member[S]) bool) {
		for _, s := range scopes {
			for m := range s.members.All() {
				if !yield(m) {
					return
				}
			}
		}
	}
}
