package pack

import (
	"cmp"
	"iter"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// simulation schedules pods on a private cluster, so that the scheduler's own filters decide which
// go to existing nodes, and in which domains the others need new ones. Placeholders stand for the
// nodes that are not chosen yet.
type simulation struct {
	*packing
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

func (k *packing) newSimulation() *simulation {
	return &simulation{packing: k, cluster: k.base.Clone(), placeholders: map[string]*placeholder{}, openSites: map[*podGroup][]*placeholder{}}
}

func (r *simulation) newName() string {
	r.serial++
	return madeUp + "n" + strconv.Itoa(r.serial)
}

// nameOf returns the name of a member in the cluster. Pods need not have names of their own, but the
// claims of a stored pod go by its name.
func (g *podGroup) nameOf(member int) string {
	if g.hasClaims && member == g.indexes[0] && podspec.Admitted(g.pod) {
		return g.pod.Name
	}
	return madeUp + strconv.Itoa(member)
}

// next returns the group's next member, with the preferences that it still has made required.
func (g *podGroup) next() *corev1.Pod { return assumedPod(g.strict, g.nameOf(g.waiting()[0])) }

func (r *simulation) check(g *podGroup) fit.Result { return r.cluster.Check(g.next()) }

func (r *simulation) accepts(g *podGroup, node string) bool { return r.acceptsPod(g.next(), node) }

// acceptsPod leaves a pod that names its node to that node's kubelet.
func (r *simulation) acceptsPod(pod *corev1.Pod, node string) bool {
	if pod.Spec.NodeName != "" {
		return r.cluster.Check(pod).Has(node)
	}
	return r.cluster.CheckOn(pod, node).Count() > 0
}

// put binds a member as it is, as its preferences bind no other pod.
func (r *simulation) put(g *podGroup, member int, node string) {
	pod := assumedPod(g.pod, g.nameOf(member))
	if g.checked() {
		r.cluster.Bind(pod, node)
		return
	}
	pod.Spec.NodeName = node
	r.cluster.SetPod(pod)
}

// bind makes a move of the group's next member.
func (r *simulation) bind(m move) {
	m.pod = m.group.waiting()[0]
	m.group.assigned++
	r.moves = append(r.moves, m)
	if m.placeholder == nil {
		r.lastUsed = m.existing
	} else if m.after != nil {
		m.placeholder.item = m.after
	}
	r.put(m.group, m.pod, cmp.Or(m.existing, r.enter(m.placeholder)))
}

// undo takes back all moves but the first n.
func (r *simulation) undo(n int) {
	for _, m := range slices.Backward(r.moves[n:]) {
		m.group.assigned--
		if m.before != nil {
			m.placeholder.item = m.before
		}
		r.cluster.DeletePod(m.group.pod.Namespace, m.group.nameOf(m.pod))
		r.leave(m.placeholder)
	}
	r.moves = r.moves[:n]
}

// restart takes back all moves at once.
func (r *simulation) restart() {
	for _, g := range r.groups {
		g.assigned = 0
	}
	r.cluster, r.moves, r.lastUsed = r.base.Clone(), nil, ""
}

// assign places pods on existing nodes, and returns the rest as items.
func (r *simulation) assign() []*item {
	groups := r.inOrder()
	// A placeholder is an empty domain, which makes spread stricter. So see first whether any is needed.
	if r.hasNodes && slices.ContainsFunc(groups, func(g *podGroup) bool { return g.spreads }) {
		enough := r.placeOnExisting(groups)
		if enough {
			return r.items()
		}
		r.restart()
	}
	r.buying = true
	r.placeGroups(groups)
	return r.items()
}

// placeOnExisting reports whether no pod is left that a new node could take.
func (r *simulation) placeOnExisting(groups []*podGroup) bool {
	r.placeGroups(groups)
	return !slices.ContainsFunc(groups, func(g *podGroup) bool { return len(g.waiting()) > 0 && g.canBuy })
}

// inOrder returns the groups to simulate, those with the fewest choices first.
func (r *simulation) inOrder() (groups []*podGroup) {
	for _, g := range r.groups {
		if g.invalid != nil || !g.simulated && !r.hasNodes || r.ctx.Err() != nil {
			continue
		}
		g.canBuy = r.route(itemOf(g, nil))
		if r.hasNodes {
			result := r.check(g)
			g.choices = result.Count()
			r.note(result.NotChecked()...)
		}
		groups = append(groups, g)
	}
	slices.SortStableFunc(groups, func(a, b *podGroup) int {
		return cmp.Or(
			cmp.Compare(b.promoted, a.promoted),
			trueFirst(!a.canBuy, !b.canBuy),
			cmp.Compare(a.choices, b.choices),
			trueFirst(a.hasAffinity, b.hasAffinity), // they take their targets along
			trueFirst(a.simulated, b.simulated),
			cmp.Compare(a.markets(), b.markets()),
			trueFirst(!a.spreads, !b.spreads), // after the pods that they may count
			cmp.Compare(a.level, b.level),
			trueFirst(!a.hasPreferences(), !b.hasPreferences()), // after the pods that they would rather avoid
			cmp.Compare(b.requests.Of(corev1.ResourceCPU), a.requests.Of(corev1.ResourceCPU)),
			cmp.Compare(b.requests.Of(corev1.ResourceMemory), a.requests.Of(corev1.ResourceMemory)),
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
func (r *simulation) placeGroups(groups []*podGroup) {
	for before := -1; before < len(r.moves); {
		before = len(r.moves)
		for _, g := range groups {
			g.overtaken = g.overtaken || g.assigned == 0 && len(r.moves) > 0 && (g.canBuy || g.choices > 0)
			r.placeGroup(g)
			r.closeSites()
		}
		groups = slices.DeleteFunc(slices.Clone(groups), func(g *podGroup) bool { return !g.simulated || len(g.waiting()) == 0 })
	}
}

func (r *simulation) placeGroup(g *podGroup) {
	start, window := len(r.moves), 4
	for len(g.waiting()) > 0 && r.ctx.Err() == nil {
		placed := r.placeNext(g) || r.placeWithTarget(g) || g.sameNode && r.join(g, true)
		switch {
		case !placed:
			return
		case r.moves[len(r.moves)-1].placeholder == nil:
			start = len(r.moves)
		case len(r.moves)-start >= window:
			r.repeat(cycleOf(r.moves[start:]))
			start, window = len(r.moves), 2*window
		}
	}
}

// placeNext binds one member: to an existing node, else at a site, else beside the pods whose node it
// must share.
func (r *simulation) placeNext(g *podGroup) bool {
	sites := r.sitesOf(g)
	if node := r.firstExisting(g); node != "" {
		r.bind(move{group: g, existing: node})
		return true
	}
	for site := range r.accepting(g, sites) {
		if g.sameNode { // the first of a group that only wants its own kind
			return r.startShared(g, site, site.item)
		}
		r.bind(move{group: g, placeholder: site})
		return true
	}
	return g.sameNode && r.join(g, false)
}

// firstExisting returns the node that the last pod went to if it takes a member, and else the first by
// name that does. Nodes that are still starting come last.
func (r *simulation) firstExisting(g *podGroup) (first string) {
	if !r.hasNodes || g.newNodesOnly {
		return ""
	}
	if r.lastUsed != "" && !r.existing[r.lastUsed] && r.accepts(g, r.lastUsed) {
		return r.lastUsed
	}
	framework.Open(r.cluster).Read(func(s *framework.State) {
		cycle := s.Start(g.next())
		defer cycle.Done()
		cycle.Run()
		first, _ = r.nodeOrder.First(cycle)
	})
	return first
}

// accepting yields the sites that take the group's next member, as the cluster was at the first.
func (r *simulation) accepting(g *podGroup, sites []*placeholder) iter.Seq[*placeholder] {
	return func(yield func(*placeholder) bool) {
		if len(sites) == 0 {
			return
		}
		result := r.cluster.CheckOn(g.next(), namesOf(sites)...)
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
func (r *simulation) placeWithTarget(g *podGroup) bool {
	start := len(r.moves)
	followed := func() bool {
		if r.ctx.Err() == nil && r.placeNext(g) {
			return true
		}
		r.undo(start)
		return false
	}
	for _, target := range g.targets {
		if target.invalid != nil || len(target.waiting()) == 0 {
			continue
		}
		sites := r.sitesOf(target)
		if r.hasNodes && !g.newNodesOnly && r.leadToExisting(target, followed) || r.leadToSite(g, target, sites, followed) {
			return true
		}
	}
	return false
}

func (r *simulation) leadToExisting(target *podGroup, followed func() bool) bool {
	for _, name := range r.check(target).Feasible() {
		if r.isExisting(name) && r.ctx.Err() == nil {
			r.bind(move{group: target, existing: name})
			if followed() {
				return true
			}
		}
	}
	return false
}

func (r *simulation) leadToSite(g, target *podGroup, sites []*placeholder, followed func() bool) bool {
	if g.sameNode {
		return slices.ContainsFunc(r.sitesOf(g), func(site *placeholder) bool {
			pair := site.item.joinedBy(target)
			return pair != nil && r.route(pair) && r.startShared(target, site, pair) && followed()
		})
	}
	if target.sameNode {
		return false
	}
	for site := range r.accepting(target, sites) {
		r.bind(move{group: target, placeholder: site})
		if followed() {
			return true
		}
	}
	return false
}

// items records the moves to existing nodes, refuses the pods that the rules leave no place, and returns
// all that need new nodes.
func (r *simulation) items() (items []*item) {
	filled := map[*placeholder]*item{}
	for _, m := range r.moves {
		if m.placeholder == nil {
			r.outcomes[m.pod].Existing = m.existing
			continue
		}
		p := filled[m.placeholder]
		if p == nil {
			p = m.placeholder.item.clone()
			filled[m.placeholder], items = p, append(items, p)
		}
		p.pods = append(p.pods, m.pod)
	}
	for _, g := range r.groups {
		g.overtaken = g.overtaken && len(g.waiting()) > 0
		if len(g.waiting()) == 0 || r.ctx.Err() != nil {
			continue
		}
		p := itemOf(g, nil)
		p.pods = g.waiting()
		switch {
		case g.invalid != nil:
			r.refuseAll(p.pods, g.refusalFor([]reason.Reason{{Code: reason.InvalidTerm, Field: "spec", Want: g.invalid.Error()}}))
		case !g.simulated && r.route(p):
			g.overtaken = false
			items = append(items, p)
		case len(r.sitesOf(g)) == 0:
			p.pins = r.deadEnd(g)
			r.refuse(p)
		default:
			r.refuseAll(p.pods, g.refusalFor(r.reasonsOn(g, g.next(), namesOf(r.sitesOf(g)))))
			r.closeSites()
		}
	}
	return items
}

func (g *podGroup) refusalFor(causes []reason.Reason) *provision.Refusal {
	return &provision.Refusal{Pod: g.data, Requests: g.requests, Causes: causes}
}
