package pack

import (
	"cmp"
	"iter"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// simulation schedules pods on a private cluster, so that the scheduler's own filters decide which
// go to existing nodes, and in which domains the others need new ones. Placeholders stand for the
// nodes that are not chosen yet.
type simulation struct {
	call    *call
	groups  []*podGroup
	buyer   *buyer
	cluster *fit.Cluster
	// lastUsed is the existing node that is tried first.
	lastUsed string
	moves    []move

	// buying is false while only existing nodes are tried.
	buying       bool
	placeholders map[string]*placeholder
	openSites    map[*podGroup][]*placeholder
	serial       int
}

// move is one pod bound in the simulation, to an existing node or else to a placeholder.
type move struct {
	pod         int
	group       *podGroup
	existing    string
	placeholder *placeholder
	// before and after are the items of a shared placeholder. The move that starts one has no before.
	before, after *item
	// inferred is set if the filters were not asked, as the answer follows from those for the last period
	// moves of the group.
	inferred bool
	period   int
}

func (a *attempt) newSimulation() *simulation {
	return &simulation{call: a.call, groups: a.groups, buyer: a.buyer, cluster: a.call.base.Clone(), placeholders: map[string]*placeholder{}, openSites: map[*podGroup][]*placeholder{}}
}

func (s *simulation) newName() string {
	s.serial++
	return madeUp + "n" + strconv.Itoa(s.serial)
}

func (s *simulation) check(g *podGroup) fit.Result { return s.cluster.Check(g.next()) }

func (s *simulation) accepts(g *podGroup, node string) bool {
	return accepts(s.cluster, g.next(), node)
}

// bind makes a move of the group's next member.
func (s *simulation) bind(m move) {
	m.pod = m.group.waiting()[0]
	m.group.assigned++
	s.moves = append(s.moves, m)
	if m.placeholder == nil {
		s.lastUsed = m.existing
	} else if m.after != nil {
		m.placeholder.item = m.after
	}
	m.group.put(s.cluster, m.pod, cmp.Or(m.existing, s.enter(m.placeholder)))
}

// undo takes back all moves but the first n.
func (s *simulation) undo(n int) {
	for _, m := range slices.Backward(s.moves[n:]) {
		m.group.assigned--
		if m.before != nil {
			m.placeholder.item = m.before
		}
		s.cluster.DeletePod(m.group.workload.pod.Namespace, m.group.nameOf(m.pod))
		s.leave(m.placeholder)
	}
	s.moves = s.moves[:n]
}

// restart takes back all moves at once.
func (s *simulation) restart() {
	for _, g := range s.groups {
		g.assigned = 0
	}
	s.cluster, s.moves, s.lastUsed = s.call.base.Clone(), nil, ""
}

// assign places pods on existing nodes, and returns the rest as items.
func (s *simulation) assign() []*item {
	groups := s.inOrder()
	// A placeholder is an empty domain, which makes spread stricter. So see first whether any is needed.
	if s.call.hasNodes && slices.ContainsFunc(groups, func(g *podGroup) bool { return g.spreads }) {
		s.placeGroups(groups)
		if !slices.ContainsFunc(groups, func(g *podGroup) bool { return len(g.waiting()) > 0 && g.canBuy }) {
			return s.items()
		}
		s.restart()
	}
	s.buying = true
	s.placeGroups(groups)
	return s.items()
}

// inOrder returns the groups to simulate, those with the fewest choices first.
func (s *simulation) inOrder() (groups []*podGroup) {
	for _, g := range s.groups {
		if g.invalid != nil || !g.simulated && !s.call.hasNodes || s.call.ctx.Err() != nil {
			continue
		}
		g.canBuy = s.buyer.route(itemOf(g, nil))
		if s.call.hasNodes {
			result := s.check(g)
			g.choices, g.notChecked = result.Count(), append(g.notChecked, result.NotChecked()...)
		}
		groups = append(groups, g)
	}
	slices.SortStableFunc(groups, func(a, b *podGroup) int {
		return cmp.Or(
			cmp.Compare(b.workload.hints.promoted, a.workload.hints.promoted),
			trueFirst(!a.canBuy, !b.canBuy),
			cmp.Compare(a.choices, b.choices),
			trueFirst(a.hasAffinity, b.hasAffinity), // they take their targets along
			trueFirst(a.simulated, b.simulated),
			cmp.Compare(a.markets(), b.markets()),
			trueFirst(!a.spreads, !b.spreads), // after the pods that they may count
			cmp.Compare(a.level, b.level),
			trueFirst(!a.hasPreferences(), !b.hasPreferences()), // after the pods that they would rather avoid
			cmp.Compare(b.workload.requests.Of(corev1.ResourceCPU), a.workload.requests.Of(corev1.ResourceCPU)),
			cmp.Compare(b.workload.requests.Of(corev1.ResourceMemory), a.workload.requests.Of(corev1.ResourceMemory)),
		)
	})
	return groups
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// markets counts the zones and capacity types that a new node for the group has to choose from.
func (g *podGroup) markets() int {
	if !g.simulated || len(g.options) == 0 {
		return 0
	}
	return g.options[0].Types.Markets().Count()
}

// placeGroups goes through the groups until none gets further: one may wait for another.
func (s *simulation) placeGroups(groups []*podGroup) {
	for before := -1; before < len(s.moves); {
		before = len(s.moves)
		for _, g := range groups {
			g.overtaken = g.overtaken || g.assigned == 0 && len(s.moves) > 0 && (g.canBuy || g.choices > 0)
			s.placeGroup(g)
			s.closeSites()
		}
		groups = slices.DeleteFunc(slices.Clone(groups), func(g *podGroup) bool { return !g.simulated || len(g.waiting()) == 0 })
	}
}

func (s *simulation) placeGroup(g *podGroup) {
	start, window := len(s.moves), 4
	for len(g.waiting()) > 0 && s.call.ctx.Err() == nil {
		placed := s.placeNext(g) || s.placeWithTarget(g) || g.sameNode && s.join(g, true)
		switch {
		case !placed:
			return
		case s.moves[len(s.moves)-1].placeholder == nil:
			start = len(s.moves)
		case len(s.moves)-start >= window:
			s.repeat(cycleOf(s.moves[start:]))
			start, window = len(s.moves), 2*window
		}
	}
}

// placeNext binds one member: to an existing node, else at a site, else beside the pods whose node it
// must share.
func (s *simulation) placeNext(g *podGroup) bool {
	sites := s.sitesOf(g)
	if node := s.firstExisting(g); node != "" {
		s.bind(move{group: g, existing: node})
		return true
	}
	for site := range s.accepting(g, sites) {
		if g.sameNode { // the first of a group that only wants its own kind
			return s.startShared(g, site, site.item)
		}
		s.bind(move{group: g, placeholder: site})
		return true
	}
	return g.sameNode && s.join(g, false)
}

// firstExisting returns the node that the last pod went to if it takes a member, and else the first by
// name that does. Nodes that are still starting come last.
func (s *simulation) firstExisting(g *podGroup) (first string) {
	if !s.call.hasNodes || g.workload.hints.newNodesOnly {
		return ""
	}
	if s.lastUsed != "" && !s.call.existing[s.lastUsed] && s.accepts(g, s.lastUsed) {
		return s.lastUsed
	}
	framework.Open(s.cluster).Read(func(state *framework.State) {
		cycle := state.Start(g.next())
		defer cycle.Done()
		cycle.Run()
		first, _ = s.call.nodeOrder.First(cycle)
	})
	return first
}

// accepting yields the sites that take the group's next member, as the cluster was at the first.
func (s *simulation) accepting(g *podGroup, sites []*placeholder) iter.Seq[*placeholder] {
	return func(yield func(*placeholder) bool) {
		if len(sites) == 0 {
			return
		}
		result := s.cluster.CheckOn(g.next(), namesOf(sites)...)
		for _, site := range sites {
			if result.Has(site.name) && !yield(site) {
				return
			}
		}
	}
}

func namesOf(sites []*placeholder) []string {
	names := make([]string, len(sites))
	for i, site := range sites {
		names[i] = site.name
	}
	return names
}

// placeWithTarget binds a pod that the group has affinity for, where a member can then be bound too.
func (s *simulation) placeWithTarget(g *podGroup) bool {
	start := len(s.moves)
	followed := func() bool {
		if s.call.ctx.Err() == nil && s.placeNext(g) {
			return true
		}
		s.undo(start)
		return false
	}
	for _, target := range g.targets {
		if target.invalid != nil || len(target.waiting()) == 0 {
			continue
		}
		sites := s.sitesOf(target)
		if s.call.hasNodes && !g.workload.hints.newNodesOnly && s.leadToExisting(target, followed) || s.leadToSite(g, target, sites, followed) {
			return true
		}
	}
	return false
}

func (s *simulation) leadToExisting(target *podGroup, followed func() bool) bool {
	for _, name := range s.check(target).Feasible() {
		if s.call.isExisting(name) && s.call.ctx.Err() == nil {
			s.bind(move{group: target, existing: name})
			if followed() {
				return true
			}
		}
	}
	return false
}

func (s *simulation) leadToSite(g, target *podGroup, sites []*placeholder, followed func() bool) bool {
	if g.sameNode {
		return slices.ContainsFunc(s.sitesOf(g), func(site *placeholder) bool {
			pair := site.item.joinedBy(target)
			return pair != nil && s.buyer.route(pair) && s.startShared(target, site, pair) && followed()
		})
	}
	if target.sameNode {
		return false
	}
	for site := range s.accepting(target, sites) {
		s.bind(move{group: target, placeholder: site})
		if followed() {
			return true
		}
	}
	return false
}

// items records the moves to existing nodes, refuses the pods that the rules leave no place, and returns
// all that need new nodes.
func (s *simulation) items() (items []*item) {
	filled := map[*placeholder]*item{}
	for _, m := range s.moves {
		if m.placeholder == nil {
			s.buyer.outcomes[m.pod].Existing = m.existing
			continue
		}
		it := filled[m.placeholder]
		if it == nil {
			it = m.placeholder.item.clone()
			filled[m.placeholder], items = it, append(items, it)
		}
		it.pods = append(it.pods, m.pod)
	}
	for _, g := range s.groups {
		g.overtaken = g.overtaken && len(g.waiting()) > 0
		if len(g.waiting()) == 0 || s.call.ctx.Err() != nil {
			continue
		}
		it := itemOf(g, nil)
		it.pods = g.waiting()
		switch {
		case g.invalid != nil:
			s.buyer.refuseAll(it.pods, g.refusalFor([]reason.Reason{{Code: reason.InvalidTerm, Field: "spec", Want: g.invalid.Error()}}))
		case !g.simulated && s.buyer.route(it):
			g.overtaken = false
			items = append(items, it)
		case len(s.sitesOf(g)) == 0:
			it.pins = s.deadEnd(g)
			s.buyer.refuse(it)
		default:
			s.buyer.refuseAll(it.pods, g.refusalOn(s.cluster, g.strict, namesOf(s.sitesOf(g)), true))
			s.closeSites()
		}
	}
	return items
}
