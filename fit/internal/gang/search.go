package gang

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

const (
	// searchSteps and stepsPerPod bound the cycles of a search. They settle any gang of a few pods on a few
	// nodes, and let a large one be packed in some twenty ways.
	searchSteps, stepsPerPod = 50_000, 20
	// mostRemembered is the size of the largest gang whose dead ends are worth their memory.
	mostRemembered = 64
)

// search tries other orders and nodes. If it runs out of steps, it leaves a doubt.
func (p *placer) search(b *bound, open []domain) bool {
	members := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return m.group == nil })
	// Those with the fewest places go first, and small ones fill the gaps.
	scarcity := map[*group]int64{}
	for _, g := range b.groups {
		scarcity[g] = b.places(g)
	}
	slices.SortStableFunc(members, func(x, y *member) int { return cmp.Compare(scarcity[x.group], scarcity[y.group]) })
	orders, anyOrder := [][]*member{members}, b.anyOrder()
	if len(b.groups) > 1 && p.start.placed+len(members) > p.need {
		// If some may be left out, the small ones make up the number soonest.
		orders = append(orders, slices.Clone(members))
		slices.Reverse(orders[1])
	}
	try := func(members []*member, d domain, steps int) (found, finished bool) {
		w := walk{placer: p, anyOrder: anyOrder, steps: min(steps, p.steps), deadEnds: map[string]bool{}}
		p.steps -= w.steps
		found = w.extend(p.begin(d), members)
		p.steps += max(w.steps, 0)
		return found, w.steps >= 0
	}
	// One packing of each domain comes before a second of any.
	for _, d := range slices.Concat(b.gatherings(open), open) {
		for _, order := range orders {
			if found, _ := try(order, d, min(2*len(members), p.steps/2)); found {
				return true
			}
		}
	}
	for _, d := range open {
		switch found, finished := try(members, d, p.steps); {
		case found:
			return true
		case !finished:
			p.doubts = append(p.doubts, reason.Reason{Code: reason.NotChecked, Subject: "every other order and choice of nodes for the pods, as there are too many"})
			return false
		}
	}
	return false
}

// places returns how many pods like g's the cluster has resources for.
func (b *bound) places(g *group) (places int64) {
	for slot, room := range g.room {
		if room > 0 {
			here := int64(framework.Unlimited)
			for name, want := range g.wants {
				here = min(here, freeOn(b.start.state.Node(slot), name)/want)
			}
			places += here
		}
	}
	return places
}

// gatherings returns the parts of the domains in which members that attract each other have room. A search
// of a whole domain would seldom get back to the choice of the first node.
func (b *bound) gatherings(open []domain) []domain {
	at := slices.IndexFunc(b.groups, func(g *group) bool { return len(g.rules.Affinity()) > 0 })
	if at < 0 {
		return nil
	}
	var parts []domain
	for _, d := range open {
		parts = append(parts, split(b.start.state, d, b.groups[at].rules.Affinity()[0].TopologyKey())...)
	}
	parts, _ = b.roomFor(b.need-b.start.placed, parts)
	return parts
}

// anyOrder reports whether members that fit in one order fit on the same nodes in every order.
func (b *bound) anyOrder() bool {
	for _, g := range b.groups {
		// Priority decides which nominated pods are in the way.
		if g.chooses || g.pinned() || podspec.Priority(g.pod) != podspec.Priority(b.groups[0].pod) {
			return false
		}
		for _, m := range g.members {
			c := b.start.state.Start(m.pod)
			related := slices.ContainsFunc(c.Filters, func(f framework.Filter) bool {
				_, tracks := f.(framework.CopyTracker)
				return tracks
			})
			c.Done()
			if related {
				return false
			}
		}
	}
	return true
}

// walk is a depth-first search of one domain.
type walk struct {
	*placer
	anyOrder bool
	// steps is below 0 once the walk was cut short.
	steps    int
	path     []move
	deadEnds map[string]bool
}

// move is a member on a node.
type move struct {
	*member
	slot int
}

// extend places more of the members that are left. Once enough have a place, it goes on without turning back.
func (w *walk) extend(a attempt, left []*member) bool {
	w.keep(a)
	key := w.position(len(left))
	if a.placed+len(left) < w.need || w.deadEnds[key] {
		return false
	}
	tried := map[int]bool{}
	for i, m := range left {
		rest := left[i+1:]
		switch {
		case w.steps < 0 || w.anyOrder && a.placed+len(left)-i < w.need:
			return a.placed >= w.need
		case tried[m.class]:
			continue
		case !w.anyOrder:
			rest = slices.Concat(left[:i], rest)
		}
		tried[m.class] = true
		if w.tryNodes(a, m, rest) {
			return true
		}
	}
	if key != "" {
		w.deadEnds[key] = true
	}
	return a.placed >= w.need
}

// tryNodes takes the nodes in one fixed order, which packs them where the scheduler's scores would spread.
func (w *walk) tryNodes(a attempt, m *member, rest []*member) bool {
	c := w.filter(a.state, m.pod, a.within)
	feasible := slices.Clone(c.Feasible)
	a.unchecked = distinct.Append(slices.Clip(a.unchecked), c.SortedUnchecked()...)
	c.Done()
	if feasible.Count() == 0 {
		w.steps--
	}
	for slot := range feasible.All() {
		w.steps--
		if w.steps < 0 {
			break
		}
		next := a
		next.state, next.placed, a.nodes[m.index] = a.state.Fork(), a.placed+1, a.state.Names.At(slot)
		next.state.Bind(m.pod, a.nodes[m.index])
		w.path = append(w.path, move{m, slot})
		if w.extend(next, rest) {
			return true
		}
		w.path, a.nodes[m.index] = w.path[:len(w.path)-1], ""
	}
	return false
}

// position is equal for paths that lead to the same cluster, or "" if it is not worth remembering.
func (w *walk) position(left int) string {
	if len(w.members) > mostRemembered {
		return ""
	}
	// The order counts only among the members that choose volumes or devices.
	moves := slices.Clone(w.path)
	rank := func(m move) int {
		if m.group.chooses {
			return -1
		}
		return m.slot*(mostRemembered+1) + m.class
	}
	slices.SortStableFunc(moves, func(x, y move) int { return cmp.Compare(rank(x), rank(y)) })
	key := []byte{byte(left)}
	for _, m := range moves {
		key = binary.AppendUvarint(append(key, byte(m.class)), uint64(m.slot))
	}
	return string(key)
}
