package selector

import (
	"slices"

	"github.com/kubematch/kubematch/internal/index/postings"
)

// searches is the working memory for finding the objects of a member.
type searches struct{ namespaces, objects postings.Search }

// appendClasses finds the classes of a member's objects. It searches all namespaces at once, unless that
// finds many more classes than the member has namespaces.
func (j *Join[S, O]) appendClasses(classes []int, search *searches, m *member[S]) []int {
	const classesPerSearch = 8 // about as many as can be tested in the time of one more search
	j.namespaces.labels.Find(&search.namespaces, "", m.scope.selector.form())
	inScope := search.namespaces.Count()
	if inScope == 0 {
		return classes
	}
	j.objects.Find(&search.objects, "", m.objects.form())
	if search.objects.Count() <= classesPerSearch*inScope || inScope == j.namespaces.byName.Len() {
		for class := range search.objects.All {
			if position, set := j.namespaces.byName.Index(j.objects.Class(class).Row.Namespace()); set && search.namespaces.Has(position) {
				classes = append(classes, class)
			}
		}
		return classes
	}
	for position := range search.namespaces.All {
		classes = j.appendClassesIn(classes, &search.objects, j.namespaces.byName.KeyAt(position), m.objects)
	}
	return classes
}

func (j *Join[S, O]) appendClassesIn(classes []int, search *postings.Search, namespace string, objects Selector) []int {
	j.objects.Find(search, namespace, objects.form())
	for class := range search.All {
		// To a table, the namespace "" means all.
		if namespace != "" || j.objects.Class(class).Row.Namespace() == "" {
			classes = append(classes, class)
		}
	}
	return classes
}

// classesIn is appendClassesIn for the writer. The result is good until its next search.
func (j *Join[S, O]) classesIn(namespace string, objects Selector) []int {
	j.classes = j.appendClassesIn(j.classes[:0], &j.search.objects, namespace, objects)
	return j.classes
}

func (j *Join[S, O]) inScope(namespace string, namespaces Selector) bool {
	n := j.namespaces.byName.Ref(namespace)
	return n != nil && namespaces.Matches(n.labels)
}

// link records that a member matches the classes, where that is new. It overwrites the list.
func (j *Join[S, O]) link(m *member[S], classes []int, changes *Changes[S, O]) {
	linked := classes[:0]
	for _, slot := range classes {
		class := j.objects.Class(slot)
		if at, known := slices.BinarySearchFunc(class.Value, m, byID); !known {
			class.Value, linked = slices.Insert(class.Value, at, m), append(linked, slot)
		}
	}
	changes.Added = j.appendPairs(changes.Added, m, linked)
}

// unlink ends matches that were recorded.
func (j *Join[S, O]) unlink(m *member[S], classes []int, changes *Changes[S, O]) {
	for _, slot := range classes {
		class := j.objects.Class(slot)
		at, _ := slices.BinarySearchFunc(class.Value, m, byID)
		class.Value = slices.Delete(class.Value, at, at+1)
	}
	changes.Removed = j.appendPairs(changes.Removed, m, classes)
}

func (j *Join[S, O]) appendPairs(pairs []Pair[S, O], m *member[S], classes []int) []Pair[S, O] {
	count := 0
	for _, class := range classes {
		count += len(j.objects.Class(class).Keys)
	}
	pairs = slices.Grow(pairs, count)
	for _, class := range classes {
		for _, object := range j.objects.Class(class).Keys {
			pairs = append(pairs, Pair[S, O]{m.key, object})
		}
	}
	return pairs
}

// rematchAll finds the selectors of each object in a namespace anew.
func (j *Join[S, O]) rematchAll(name string, changes *Changes[S, O]) {
	n, labels := j.namespaces.byName.Ref(name), map[string]string{}
	for _, slot := range j.classesIn(name, Everything()) {
		class := j.objects.Class(slot)
		clear(labels)
		class.Row.CopyTo(labels)
		after := j.match(n, labels)
		for _, object := range class.Keys {
			changes.record(object, class.Value, after)
		}
		class.Value = after
	}
}

// match returns a new list of an object's selectors. In a nil namespace it has none.
func (j *Join[S, O]) match(n *namespace, labels map[string]string) []*member[S] {
	j.found = j.router.appendMatches(j.found[:0], n, labels)
	defer clear(j.found)
	return append([]*member[S](nil), j.found...)
}

// record adds the difference between an object's matches before and after.
func (c *Changes[S, O]) record(object O, before, after []*member[S]) {
	c.Removed = appendMissing(c.Removed, object, before, after)
	c.Added = appendMissing(c.Added, object, after, before)
}

// appendMissing pairs the object with the members of one sorted list that are not in another.
func appendMissing[S, O comparable](pairs []Pair[S, O], object O, members, from []*member[S]) []Pair[S, O] {
	for _, m := range members {
		for len(from) > 0 && from[0].id < m.id {
			from = from[1:]
		}
		if len(from) == 0 || from[0] != m {
			pairs = append(pairs, Pair[S, O]{m.key, object})
		}
	}
	return pairs
}
