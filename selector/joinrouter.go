package selector

import (
	"math"
	"slices"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/cow"
	"github.com/kubematch/kubematch/internal/postings"
)

// router finds the members of a Join that match one object. It files each by its object selector,
// under a label that it requires of namespaces. So a thousand namespaces can each select app=web,
// and a pod meets only the selector of its own.
type router[S comparable] struct {
	routed   postings.Reverse[*member[S]] // its namespaces are the names of routes
	unrouted postings.Reverse[*member[S]] // members that require nothing of a namespace
	load     cow.Map[string, int]         // the number of members on each route
}

// route is one place where a member is filed. The name "" is that of the unrouted.
type route[S comparable] struct {
	name  string
	entry *postings.Entry[*member[S]]
}

func routeByKey(key string) string          { return key + "*" }
func routeByLabel(key, value string) string { return key + "=" + value }

func (r *router[S]) add(m *member[S]) {
	if m.scope.selector.form().IsZero() {
		return
	}
	names := r.leastLoaded(m)
	if names == nil {
		m.routes = []route[S]{{entry: r.unrouted.Add(m, "", m.objects.form())}}
	}
	for _, name := range names {
		m.routes = append(m.routes, route[S]{name, r.routed.Add(m, name, m.objects.form())})
		*r.load.Edit(name)++
	}
}

// leastLoaded returns the routes for one of the clauses that require a label of the namespace.
func (r *router[S]) leastLoaded(m *member[S]) (best []string) {
	least, terms := math.MaxInt, 0
	for _, clause := range m.objects.form().Clauses() {
		terms += 1 + len(clause.Values)
	}
	for _, clause := range m.scope.selector.form().Clauses() {
		if clause.Absent {
			continue
		}
		names, load := routesFor(&clause, terms), 0
		for _, name := range names {
			load += r.load.Get(name)
		}
		if load < least {
			best, least = names, load
		}
	}
	return best
}

func routesFor(clause *constraint.Clause, terms int) []string {
	// A long selector is not filed once for each of many values, which would cost their product.
	const long = 64
	if clause.Complement || min(len(clause.Values), terms) > long {
		return []string{routeByKey(clause.Key)}
	}
	names := make([]string, len(clause.Values))
	for i, value := range clause.Values {
		names[i] = routeByLabel(clause.Key, value)
	}
	return names
}

func (r *router[S]) remove(m *member[S]) {
	for _, route := range m.routes {
		if route.name == "" {
			r.unrouted.Remove(route.entry)
			continue
		}
		r.routed.Remove(route.entry)
		if load := r.load.Get(route.name); load > 1 {
			r.load.Set(route.name, load-1)
		} else {
			r.load.Delete(route.name)
		}
	}
	m.routes = nil
}

// appendMatches fills dst, which must be empty, with the members that match an object, by id.
func (r *router[S]) appendMatches(dst []*member[S], n *namespace, labels map[string]string) []*member[S] {
	if n == nil {
		return dst
	}
	dst = r.unrouted.AppendMatches(dst, "", labels)
	if r.load.Len() > 0 {
		for _, name := range n.routes {
			dst = r.routed.AppendMatches(dst, name, labels)
		}
	}
	dst = slices.DeleteFunc(dst, func(m *member[S]) bool { return !m.scope.selector.Matches(n.labels) })
	slices.SortFunc(dst, byID)
	return slices.Compact(dst) // invalid labels can give two routes one name
}
