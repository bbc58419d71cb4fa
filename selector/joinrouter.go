package selector

import (
	"math"
	"slices"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

// router finds the members of a Join that match one object. It files each by its object selector. Where
// many are alike in that, it files them under a route: a label that they require of namespaces. So a
// thousand namespaces can each select app=web, and a pod meets few selectors but those of its own.
type router[S comparable] struct {
	unrouted postings.Reverse[*member[S]]
	routed   postings.Reverse[*member[S]] // its namespaces are routes
	// The number of members that are found by each label of an object, and by each route.
	byObject, byRoute load
}

// filing is where a member is in a router.
type filing[S comparable] struct {
	routed  bool
	labels  []string
	entries []*postings.Entry[*member[S]]
}

func anyValueOf(key string) string     { return key + "*" }
func labelOf(key, value string) string { return key + "=" + value }

func (r *router[S]) add(m *member[S]) {
	// Testing this many selectors costs about as much as following the routes.
	const few = 8
	if m.scope.selector.form().IsZero() {
		return
	}
	objects, f := m.objects.form(), &m.filing
	labels, rivals := r.byObject.lightest(objects, 1)
	if rivals >= few {
		routes, _ := r.byRoute.lightest(m.scope.selector.form(), objects.Terms())
		if routes != nil {
			labels, f.routed = routes, true
		}
	}
	f.labels = labels
	if !f.routed {
		r.byObject.count(labels, true)
		f.entries = append(f.entries, r.unrouted.Add(m, "", objects))
		return
	}
	r.byRoute.count(labels, true)
	for _, route := range labels {
		f.entries = append(f.entries, r.routed.Add(m, route, objects))
	}
}

func (r *router[S]) remove(m *member[S]) {
	filed, counted := &r.unrouted, &r.byObject
	if m.filing.routed {
		filed, counted = &r.routed, &r.byRoute
	}
	for _, entry := range m.filing.entries {
		filed.Remove(entry)
	}
	counted.count(m.filing.labels, false)
	m.filing = filing[S]{}
}

// appendMatches fills dst, which must be empty, with the members that match an object, by id.
func (r *router[S]) appendMatches(dst []*member[S], n *namespace, labels map[string]string) []*member[S] {
	if n == nil {
		return dst
	}
	dst = r.unrouted.AppendMatches(dst, "", labels)
	if r.byRoute.Len() > 0 {
		for _, route := range n.routes {
			dst = r.routed.AppendMatches(dst, route, labels)
		}
	}
	dst = slices.DeleteFunc(dst, func(m *member[S]) bool { return !m.scope.selector.Matches(n.labels) })
	slices.SortFunc(dst, byID)
	return slices.Compact(dst) // invalid labels can give two routes one name
}

// load counts members by a label that leads to them.
type load struct{ cow.Map[string, int] }

func (l *load) count(labels []string, more bool) {
	for _, label := range labels {
		cow.Count(&l.Map, label, more)
	}
}

// lightest returns the labels of the required clause that lead to the fewest members, and how many. It
// returns none if s requires no label. Each label will hold a selector of so many terms.
func (l *load) lightest(s constraint.Conjunction, terms int) (best []string, members int) {
	members = math.MaxInt
	for _, clause := range s.Clauses() {
		if clause.Absent {
			continue
		}
		labels, count := labelsOf(&clause, terms), 0
		for _, label := range labels {
			count += l.Get(label)
		}
		if count < members {
			best, members = labels, count
		}
	}
	return best, members
}

func labelsOf(clause *constraint.Clause, terms int) []string {
	// A long selector is not filed once for each of many values, which would cost their product.
	const long = 64
	if clause.Complement || min(len(clause.Values), terms) > long {
		return []string{anyValueOf(clause.Key)}
	}
	labels := make([]string, len(clause.Values))
	for i, value := range clause.Values {
		labels[i] = labelOf(clause.Key, value)
	}
	return labels
}
