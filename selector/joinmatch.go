package selector

import (
	"iter"
	"slices"

	"github.com/kubematch/kubematch/internal/index/postings"
)

// searches is the working memory for finding the objects of a member.
type searches struct{ namespaces, objects postings.Search }

// appendSlots finds the objects of a member. It searches all namespaces at once, unless that finds
// many more objects than the member has namespaces.
func (j *Join[S, O]) appendSlots(slots []int, search *searches, m *member[S]) []int {
	const objectsPerSearch = 8 // about as many as can be tested in the time of one more search
	j.namespaces.labels.Find(&search.namespaces, "", m.scope.selector.form())
	inScope := search.namespaces.Count()
	if inScope == 0 {
		return slots
	}
	j.labels.Find(&search.objects, "", m.objects.form())
	if search.objects.Count() <= objectsPerSearch*inScope || inScope == j.namespaces.byName.Len() {
		for slot := range search.objects.All {
			if position, set := j.namespaces.byName.Index(j.labels.Row(slot).Namespace()); set && search.namespaces.Has(position) {
				slots = append(slots, slot)
			}
		}
		return slots
	}
	for position := range search.namespaces.All {
		slots = j.appendSlotsIn(slots, &search.objects, j.namespaces.byName.KeyAt(position), m.objects)
	}
	return slots
}

func (j *Join[S, O]) appendSlotsIn(slots []int, search *postings.Search, namespace string, objects Selector) []int {
	j.labels.Find(search, namespace, objects.form())
	for slot := range search.All {
		// To a table, the namespace "" means all.
		if namespace != "" || j.labels.Row(slot).Namespace() == "" {
			slots = append(slots, slot)
		}
	}
	return slots
}

// slotsIn is appendSlotsIn for the writer. The result is good until its next search.
func (j *Join[S, O]) slotsIn(namespace string, objects Selector) []int {
	j.slots = j.appendSlotsIn(j.slots[:0], &j.search.objects, namespace, objects)
	return j.slots
}

func (j *Join[S, O]) inScope(slot int, namespaces Selector) bool {
	n := j.namespaces.byName.Ref(j.labels.Row(slot).Namespace())
	return n != nil && namespaces.Matches(n.labels)
}

// link records that a member matches the objects, where that is new.
func (j *Join[S, O]) link(m *member[S], slots []int, changes *Changes[S, O]) {
	for i, slot := range slots {
		matches := j.objects.EditAt(slot)
		if at, linked := slices.BinarySearchFunc(*matches, m, byID); !linked {
			*matches = slices.Insert(*matches, at, m)
			changes.Added = append(slices.Grow(changes.Added, len(slots)-i), Pair[S, O]{m.key, j.objects.KeyAt(slot)})
		}
	}
}

// unlink ends matches that were recorded.
func (j *Join[S, O]) unlink(m *member[S], slots []int, changes *Changes[S, O]) {
	changes.Removed = slices.Grow(changes.Removed, len(slots))
	for _, slot := range slots {
		matches := j.objects.EditAt(slot)
		at, _ := slices.BinarySearchFunc(*matches, m, byID)
		*matches = slices.Delete(*matches, at, at+1)
		changes.Removed = append(changes.Removed, Pair[S, O]{m.key, j.objects.KeyAt(slot)})
	}
}

// rematchAll finds the selectors of each object in a namespace anew.
func (j *Join[S, O]) rematchAll(name string, changes *Changes[S, O]) {
	n, labels := j.namespaces.byName.Ref(name), map[string]string{}
	for _, slot := range j.slotsIn(name, Everything()) {
		clear(labels)
		j.labels.Row(slot).CopyTo(labels)
		j.rematch(slot, n, labels, changes)
	}
}

// rematch finds the selectors of one object anew. In a nil namespace it has none.
func (j *Join[S, O]) rematch(slot int, n *namespace, labels map[string]string, changes *Changes[S, O]) {
	before, after := *j.objects.RefAt(slot), j.router.appendMatches(j.found[:0], n, labels)
	if !slices.Equal(before, after) {
		key := j.objects.KeyAt(slot)
		for m := range missing(before, after) {
			changes.Removed = append(changes.Removed, Pair[S, O]{m.key, key})
		}
		for m := range missing(after, before) {
			changes.Added = append(changes.Added, Pair[S, O]{m.key, key})
		}
		*j.objects.EditAt(slot) = slices.Replace(before, 0, len(before), after...)
	}
	clear(after)
	j.found = after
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
