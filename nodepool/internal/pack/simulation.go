package pack

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// simulation schedules pods on a private cluster, so that the scheduler's own filters decide which
// go to existing nodes, and in which domains the others need new ones. Placeholders take the place of
// the nodes that are not chosen yet.
//
// The names that it makes up start with "?", which no real name does.
type simulation struct {
	*packing
	cluster  *fit.Cluster
	existing map[string]bool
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
	podGroup    *podGroup
	existing    string
	placeholder *placeholder
	// before and after are the items of a shared placeholder. The move that founds one has no before.
	before, after *item
	// inferred is set if the filters were not asked, as the answer follows from those for other moves.
	inferred bool
}

func (k *packing) newSimulation(options Options) (*simulation, error) {
	r := &simulation{packing: k, cluster: fit.NewCluster(k.TaintOption), existing: map[string]bool{}, placeholders: map[string]*placeholder{}, openSites: map[*podGroup][]*placeholder{}}
	if options.Cluster != nil {
		r.cluster = options.Cluster.Clone()
	}
	for _, m := range options.Starting {
		r.cluster.SetNode(m.Daemons.WithheldFrom(m.Ready))
	}
	for _, name := range r.cluster.Nodes() {
		r.existing[name], k.names[name] = true, true
	}
	for _, pod := range k.pods {
		if pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != "" { // it must not stand in its own way
			r.cluster.DeletePod(pod.Namespace, pod.Name)
		}
	}
	for i, claim := range options.InFlight {
		if r.names[claim.Node.Name] {
			return nil, field.Duplicate(field.NewPath("inFlight").Index(i).Child("name"), claim.Node.Name)
		}
		r.addInFlight(claim)
	}
	k.hasNodes = len(r.existing) > 0
	return r, nil
}

func (r *simulation) addInFlight(claim InFlight) {
	name := claim.Node.Name
	r.existing[name], r.names[name] = true, true
	r.remaining[claim.Pool] = r.remaining[claim.Pool].Less(claim.Type)
	r.cluster.SetNode(claim.Node)
	for _, pod := range claim.Pods {
		r.cluster.SetPod(assumedPod(pod, r.newName(), name))
	}
	for _, d := range claim.Pool.OverheadOf(claim.Type).Daemons {
		r.cluster.SetPod(assumedPod(d.Pod, r.newName(), name))
	}
}

func (r *simulation) newName() string {
	r.serial++
	return "?n" + strconv.Itoa(r.serial)
}

// assumedPod returns a shallow copy of a pod, without its status, under a name and on a node.
func assumedPod(pod *corev1.Pod, name, node string) *corev1.Pod {
	copied := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	copied.Name, copied.Spec.NodeName = name, node
	return copied
}

func podName(i int) string { return "?" + strconv.Itoa(i) }

func (r *simulation) accepts(c *podGroup, node string) bool {
	named := c.pod.Spec.NodeName
	return (named == "" || named == node) && r.cluster.CheckOn(assumedPod(c.pod, "?", ""), node).Count() > 0
}

func (r *simulation) feasible(c *podGroup) []string {
	return r.cluster.Check(assumedPod(c.pod, "?", c.pod.Spec.NodeName)).Feasible()
}

// bind makes a move of the group's next member.
func (r *simulation) bind(m move) {
	m.pod = m.podGroup.waiting()[0]
	m.podGroup.assigned++
	r.moves = append(r.moves, m)
	if m.placeholder == nil {
		r.lastUsed = m.existing
	} else if m.after != nil {
		m.placeholder.item = m.after
	}
	r.cluster.SetPod(assumedPod(m.podGroup.pod, podName(m.pod), cmp.Or(m.existing, r.enter(m.placeholder))))
}

// undo takes back all moves but the first n.
func (r *simulation) undo(n int) {
	for _, m := range slices.Backward(r.moves[n:]) {
		m.podGroup.assigned--
		if m.before != nil {
			m.placeholder.item = m.before
		}
		r.cluster.DeletePod(m.podGroup.pod.Namespace, podName(m.pod))
		r.leave(m.placeholder)
	}
	r.moves = r.moves[:n]
}

// assign places pods on existing nodes, and returns the rest as items.
func (r *simulation) assign() []*item {
	var groups []*podGroup
	for _, c := range r.groups {
		if c.invalid == nil && (c.simulated || r.hasNodes) {
			groups = append(groups, c)
		}
	}
	slices.SortStableFunc(groups, func(a, b *podGroup) int {
		return cmp.Or(cmp.Compare(a.stage(), b.stage()), cmp.Compare(a.choices(), b.choices()),
			cmp.Compare(b.requests.Of(corev1.ResourceCPU), a.requests.Of(corev1.ResourceCPU)),
			cmp.Compare(b.requests.Of(corev1.ResourceMemory), a.requests.Of(corev1.ResourceMemory)))
	})
	// A placeholder is an empty domain, which makes spread stricter. So see first whether any is needed.
	if r.hasNodes && slices.ContainsFunc(groups, func(c *podGroup) bool { return c.spreads }) {
		r.placeGroups(groups)
		if !slices.ContainsFunc(groups, func(c *podGroup) bool { return len(c.waiting()) > 0 && r.route(itemOf(c, nil)) }) {
			return r.items()
		}
		r.undo(0)
	}
	r.buying = true
	r.placeGroups(groups)
	return r.items()
}

// stage puts followers first, as they take their targets along. Pods that spread come after those
// that they may count.
func (c *podGroup) stage() int {
	switch {
	case c.hasAffinity:
		return 0
	case !c.simulated:
		return 3
	case c.spreads:
		return 2
	}
	return 1
}

// choices puts the groups with few zones to choose from first, before others take those or lead their
// targets elsewhere.
func (c *podGroup) choices() int {
	if !c.simulated || len(c.options) == 0 {
		return 0
	}
	return c.options[0].Types.Markets().Count()
}

// placeGroups goes through the groups until none gets further: one may wait for another.
func (r *simulation) placeGroups(groups []*podGroup) {
	for before := -1; before < len(r.moves); {
		before = len(r.moves)
		for _, c := range groups {
			r.placeGroup(c)
			r.closeSites()
		}
		groups = slices.DeleteFunc(slices.Clone(groups), func(c *podGroup) bool { return !c.simulated || len(c.waiting()) == 0 })
	}
}

func (r *simulation) placeGroup(c *podGroup) {
	start, window := len(r.moves), 4
	for len(c.waiting()) > 0 && r.ctx.Err() == nil && (r.placeNext(c) || r.placeWithTarget(c) || c.sameNode && r.join(c, r.feasible(c), true)) {
		if r.moves[len(r.moves)-1].placeholder == nil {
			start = len(r.moves)
		} else if len(r.moves)-start >= window {
			r.repeat(cycleOf(r.moves[start:]))
			start, window = len(r.moves), 2*window
		}
	}
}

// placeNext binds one member: to an existing node, else beside the pods that it clings to, else at a site.
func (r *simulation) placeNext(c *podGroup) bool {
	sites := r.sitesOf(c)
	if r.lastUsed != "" && r.accepts(c, r.lastUsed) {
		r.bind(move{podGroup: c, existing: r.lastUsed})
		return true
	}
	feasible := r.feasible(c)
	if i := slices.IndexFunc(feasible, func(name string) bool { return r.existing[name] }); i >= 0 {
		r.bind(move{podGroup: c, existing: feasible[i]})
		return true
	}
	if c.sameNode && r.join(c, feasible, false) {
		return true
	}
	for _, site := range sites {
		if _, found := slices.BinarySearch(feasible, site.name); found {
			if c.sameNode { // the first of a group that only wants its own kind
				return r.found(c, site, site.item)
			}
			r.bind(move{podGroup: c, placeholder: site})
			return true
		}
	}
	return false
}

// placeWithTarget binds a pod that the group follows, where a member can then be bound too.
func (r *simulation) placeWithTarget(c *podGroup) bool {
	start := len(r.moves)
	followed := func() bool {
		if r.ctx.Err() == nil && r.placeNext(c) {
			return true
		}
		r.undo(start)
		return false
	}
	for _, target := range c.targets {
		if target.invalid != nil || len(target.waiting()) == 0 {
			continue
		}
		sites := r.sitesOf(target)
		feasible := r.feasible(target)
		for _, name := range feasible {
			if r.existing[name] && r.ctx.Err() == nil {
				r.bind(move{podGroup: target, existing: name})
				if followed() {
					return true
				}
			}
		}
		if r.leadToSite(c, target, sites, feasible, followed) {
			return true
		}
	}
	return false
}

func (r *simulation) leadToSite(c, target *podGroup, sites []*placeholder, feasible []string, followed func() bool) bool {
	if c.sameNode {
		return slices.ContainsFunc(r.sitesOf(c), func(site *placeholder) bool {
			pair := site.item.joinedBy(target)
			return pair != nil && r.route(pair) && r.found(target, site, pair) && followed()
		})
	}
	for _, site := range sites {
		if _, found := slices.BinarySearch(feasible, site.name); found && !target.sameNode {
			r.bind(move{podGroup: target, placeholder: site})
			if followed() {
				return true
			}
		}
	}
	return false
}

// items records the moves to existing nodes, and returns all that need new ones.
func (r *simulation) items() (items []*item) {
	filled := map[*placeholder]*item{}
	for _, m := range r.moves {
		if m.placeholder == nil {
			r.outcomes[m.pod].existing = m.existing
			continue
		}
		p := filled[m.placeholder]
		if p == nil {
			p = m.placeholder.item.clone()
			filled[m.placeholder], items = p, append(items, p)
		}
		p.pods = append(p.pods, m.pod)
	}
	for _, c := range r.groups {
		p := itemOf(c, nil)
		p.pods = c.waiting()
		switch {
		case len(p.pods) == 0 || r.ctx.Err() != nil:
		case c.invalid != nil:
			r.refuseAll(p.pods, c.refusalFor([]reason.Reason{{Code: reason.InvalidTerm, Field: "spec", Want: c.invalid.Error()}}))
		case !c.simulated:
			items = append(items, p)
		case len(r.sitesOf(c)) == 0:
			p.pins = r.deadEnd(c)
			r.refuse(p)
		default:
			var names []string
			for _, site := range r.sitesOf(c) {
				names = append(names, site.name)
			}
			r.refuseAll(p.pods, c.refusalFor(r.reasonsOn(c, names)))
			r.closeSites()
		}
	}
	return items
}

func (c *podGroup) refusalFor(causes []reason.Reason) *provision.Refusal {
	return &provision.Refusal{Pod: c.data, Requests: c.requests, Causes: causes}
}
