package selector

import (
	"cmp"
	"slices"
	"sync"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
)

// Join keeps every match between selectors and objects, as NetworkPolicies and webhooks select: by
// the labels of an object, and by those of its namespace. S identifies a selector, and O an object.
//
// Each change returns the matches that it added and removed, in an order that depends only on the
// changes made so far. It costs in proportion to what it touches, except that a selector that
// requires no label, like tier!=web, is tested against every change of an object that it could reach.
//
// An object in a namespace that was not set matches nothing. For objects without one, set the
// namespace "". A Join is safe for concurrent use. Its zero value is empty and ready to use; a nil
// Join stays empty. To feed it from an informer, use [Follow].
type Join[S, O comparable] struct {
	mu         sync.RWMutex
	members    cow.Map[S, *member[S]]
	lastID     uint64
	router     router[S]
	namespaces namespaces[S]
	objects    postings.Objects[O, []*member[S]] // each class has its matches, sorted by id

	// Working memory of the writer.
	search  searches
	classes []int
	found   []*member[S]
}

// Pair is a match.
type Pair[S, O comparable] struct {
	Selector S `json:"selector"`
	Object   O `json:"object"`
}

// Changes is the difference that one change made to the matches of a [Join].
type Changes[S, O comparable] struct {
	Added   []Pair[S, O] `json:"added,omitempty"`
	Removed []Pair[S, O] `json:"removed,omitempty"`
}

// member is a selector in a Join.
type member[S comparable] struct {
	key     S
	id      uint64
	objects Selector
	scope   *scope[S]
	filing  filing[S]
}

func byID[S comparable](a, b *member[S]) int { return cmp.Compare(a.id, b.id) }

// NewJoin returns an empty Join.
func NewJoin[S, O comparable]() *Join[S, O] { return &Join[S, O]{} }

// SetSelector adds a selector, or replaces it. It matches the objects that objects matches, in the
// namespaces that namespaces matches.
func (j *Join[S, O]) SetSelector(key S, namespaces, objects Selector) (changes Changes[S, O]) {
	if j == nil {
		return changes
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	m := j.members.Get(key)
	switch {
	case m == nil:
		j.lastID++
		m = &member[S]{key: key, id: j.lastID}
		j.members.Set(key, m)
	case m.objects.Equal(objects) && m.scope.selector.Equal(namespaces):
		return changes
	default:
		j.withdraw(m, namespaces, objects, &changes)
	}
	m.objects = objects
	j.namespaces.enter(m, namespaces)
	j.router.add(m)
	j.classes = j.appendClasses(j.classes[:0], &j.search, m)
	j.link(m, j.classes, &changes)
	return changes
}

// DeleteSelector removes a selector, if it is there.
func (j *Join[S, O]) DeleteSelector(key S) (changes Changes[S, O]) {
	if j == nil {
		return changes
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if m := j.members.Get(key); m != nil {
		j.withdraw(m, Selector{}, Selector{}, &changes)
		j.members.Delete(key)
	}
	return changes
}

// withdraw takes a member out of the indexes, and ends the matches that its successor lacks.
func (j *Join[S, O]) withdraw(m *member[S], namespaces, objects Selector, changes *Changes[S, O]) {
	j.classes = slices.DeleteFunc(j.appendClasses(j.classes[:0], &j.search, m), func(class int) bool {
		row := j.objects.Class(class).Row
		return row.Matches(objects.form()) && j.inScope(row.Namespace(), namespaces)
	})
	j.unlink(m, j.classes, changes)
	j.router.remove(m)
	j.namespaces.leave(m)
}

// SetObject adds an object, or replaces its namespace and labels.
func (j *Join[S, O]) SetObject(key O, namespace string, labels map[string]string) (changes Changes[S, O]) {
	if j == nil {
		return changes
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	before, class, isNew := j.objects.Put(key, namespace, labels)
	if isNew {
		class.Value = j.match(j.namespaces.byName.Ref(namespace), labels)
	}
	changes.record(key, before, class.Value)
	return changes
}

// DeleteObject removes an object, if it is there.
func (j *Join[S, O]) DeleteObject(key O) (changes Changes[S, O]) {
	if j == nil {
		return changes
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	changes.record(key, j.objects.Remove(key), nil)
	return changes
}

// SetNamespace adds a namespace, or replaces its labels. As on the API server, its label
// kubernetes.io/metadata.name is always its name.
func (j *Join[S, O]) SetNamespace(name string, labels map[string]string) (changes Changes[S, O]) {
	if j == nil {
		return changes
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	before := j.namespaces.set(name, labels)
	if before == nil {
		j.rematchAll(name, &changes)
		return changes
	}
	entered, left := j.namespaces.flipped(before, j.namespaces.byName.Ref(name).labels)
	affected := 0
	for _, s := range slices.Concat(entered, left) {
		affected += s.members.Len()
	}
	if affected == 0 {
		return changes
	}
	// Start from the side that has fewer.
	j.objects.Find(&j.search.objects, name, Everything().form())
	if affected > j.search.objects.Count() {
		j.rematchAll(name, &changes)
		return changes
	}
	for m := range membersOf(left) {
		j.unlink(m, j.classesIn(name, m.objects), &changes)
	}
	for m := range membersOf(entered) {
		j.link(m, j.classesIn(name, m.objects), &changes)
	}
	return changes
}

// DeleteNamespace removes a namespace, if it is there. Its objects stay, and match nothing until it
// is set again.
func (j *Join[S, O]) DeleteNamespace(name string) (changes Changes[S, O]) {
	if j == nil {
		return changes
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.namespaces.delete(name) {
		j.rematchAll(name, &changes)
	}
	return changes
}

// AppendObjects appends the objects that a selector matches.
func (j *Join[S, O]) AppendObjects(dst []O, selector S) []O {
	if j == nil {
		return dst
	}
	j.mu.RLock()
	defer j.mu.RUnlock()
	if m := j.members.Get(selector); m != nil {
		for _, class := range j.appendClasses(nil, new(searches), m) {
			dst = append(dst, j.objects.Class(class).Keys...)
		}
	}
	return dst
}

// AppendSelectors appends the selectors that match an object, in the order in which they were added.
func (j *Join[S, O]) AppendSelectors(dst []S, object O) []S {
	if j == nil {
		return dst
	}
	j.mu.RLock()
	defer j.mu.RUnlock()
	for _, m := range j.objects.ValueOf(object) {
		dst = append(dst, m.key)
	}
	return dst
}
