package selector

import (
	"iter"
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
			if position, set := j.namespaces.byName.Index(j.objects.ClassRow(class).Namespace()); set && search.namespaces.Has(position) {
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
		if namespace != "" || j.objects.ClassRow(class).Namespace() == "" {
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

func (j *Join[S, O]) matchesOf(slot int) []*member[S] {
	return j.objects.Class(j.objects.ClassOf(slot)).Value
}

// link records that a member matches the classes, where that is new. It overwrites the list.
func (j *Join[S, O]) link(m *member[S], classes []int, changes *Changes[S, O]) {
	linked := classes[:0]
	for _, class := range classes {
		matches := j.objects.Class(class).Value
		if at, known := slices.BinarySearchFunc(matches, m, byID); !known {
			j.objects.SetValue(class, slices.Insert(matches, at, m))
			linked = append(linked, class)
		}
	}
	changes.Added = j.appendPairs(changes.Added, m, linked)
}

// unlink ends matches that were recorded.
func (j *Join[S, O]) unlink(m *member[S], classes []int, changes *Changes[S, O]) {
	for _, class := range classes {
		matches := j.objects.Class(class).Value
		at, _ := slices.BinarySearchFunc(matches, m, byID)
		j.objects.SetValue(class, slices.Delete(matches, at, at+1))
	}
	changes.Removed = j.appendPairs(changes.Removed, m, classes)
}

func (j *Join[S, O]) appendPairs(pairs []Pair[S, O], m *member[S], classes []int) []Pair[S, O] {
	count := 0
	for _, class := range classes {
		count += j.objects.Class(class).Members.Len()
	}
	pairs = slices.Grow(pairs, count)
	for _, class := range classes {
		for _, object := range j.objects.Class(class).Members.All() {
			pairs = append(pairs, Pair[S, O]{m.key, object.Key})
		}
	}
	return pairs
}

// rematchAll finds the selectors of each object in a namespace anew.
func (j *Join[S, O]) rematchAll(name string, changes *Changes[S, O]) {
	n, labels := j.namespaces.byName.Ref(name), map[string]string{}
	for _, class := range j.classesIn(name, Everything()) {
		clear(labels)
		j.objects.ClassRow(class).CopyTo(labels)
		before := j.objects.Class(class).Value
		j.match(class, n, labels)
		after := j.objects.Class(class)
		for _, object := range after.Members.All() {
			changes.record(object.Key, before, after.Value)
		}
	}
}

// match gives a class a new list of its selectors. In a nil namespace it has none.
func (j *Join[S, O]) match(class int, n *namespace, labels map[string]string) {
	j.found = j.router.appendMatches(j.found[:0], n, labels)
	j.objects.SetValue(class, append([]*member[S](nil), j.found...))
	clear(j.found)
}

// record adds the difference between an object's matches before and after.
func (c *Changes[S, O]) record(object O, before, after []*member[S]) {
	for m := range missing(before, after) {
		c.Removed = append(c.Removed, Pair[S, O]{m.key, object})
	}
	for m := range missing(after, before) {
		c.Added = append(c.Added, Pair[S, O]{m.key, object})
	}
}

// missing yields the members of one sorted list that are not in another.
func missing[S comparable](members, from []*member[S]) iter.Seq[*member[S]] {
	return func(yield func(*member[S]) bool) {
		rest := from
		for _, m := range members {
			for len(rest) > 0 && rest[0].id < m.id {
				rest = rest[1:]
			}
			if (len(rest) == 0 || rest[0] != m) && !yield(m) {
				return
			}
		}
	}
}
