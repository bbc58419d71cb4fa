package nodepool

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

// dryRun schedules pods on a private cluster, so that the scheduler's own filters decide which
// go to existing nodes, and in which domains the others need new ones. Stand-ins take the place of
// the nodes that are not chosen yet.
//
// The names that it makes up start with "?", which no real name does.
type dryRun struct {
	*packing
	cluster  *fit.Cluster
	existing map[string]bool
	// lastUsed is the existing node that is tried first.
	lastUsed string
	moves    []move

	// buying is false while only existing nodes are tried.
	buying    bool
	standIns  map[string]*standIn
	openSites map[*cohort][]*standIn
	serial    int
}

// move is one pod bound in the dry run, to an existing node or else to a stand-in.
type move struct {
	pod      int
	cohort   *cohort
	existing string
	standIn  *standIn
	// before and after are the parcels of a shared stand-in. The move that founds one has no before.
	before, after *parcel
	// inferred is set if the filters were not asked, as the answer follows from those for other moves.
	inferred bool
}

func (k *packing) newDryRun(options PackOptions) (*dryRun, error) {
	r := &dryRun{packing: k, cluster: fit.NewCluster(k.taintOption), existing: map[string]bool{}, standIns: map[string]*standIn{}, openSites: map[*cohort][]*standIn{}}
	if options.Cluster != nil {
		r.cluster = options.Cluster.Clone()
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
		claim.Name = cmp.Or(claim.Name, fmt.Sprintf("in-flight-%d", i))
		if err := r.addInFlight(&claim, field.NewPath("inFlight").Index(i)); err != nil {
			return nil, err
		}
	}
	k.inhabited = len(r.existing) > 0
	return r, nil
}

func (r *dryRun) addInFlight(claim *Claim, path *field.Path) error {
	owner, t, err := r.resolveClaim(claim, path)
	if err != nil {
		return err
	}
	if r.names[claim.Name] {
		return field.Duplicate(path.Child("name"), claim.Name)
	}
	r.existing[claim.Name], r.names[claim.Name] = true, true
	r.budgets[owner] = r.budgets[owner].less(t)

	r.cluster.SetNode(owner.nodeFor(claim, t))
	for i, pod := range claim.Pods {
		if pod == nil {
			return field.Required(path.Child("pods").Index(i), "the pod is nil")
		}
		r.cluster.SetPod(understudy(pod, r.newName(), claim.Name))
	}
	for _, d := range owner.overheadOf(t).daemons {
		r.cluster.SetPod(understudy(d.pod, r.newName(), claim.Name))
	}
	return nil
}

func (r *dryRun) newName() string {
	r.serial++
	return "?n" + strconv.Itoa(r.serial)
}

// understudy returns a shallow copy of a pod, without its status, under a name and on a node.
func understudy(pod *corev1.Pod, name, node string) *corev1.Pod {
	copied := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	copied.Name, copied.Spec.NodeName = name, node
	return copied
}

func podName(i int) string { return "?" + strconv.Itoa(i) }

func (r *dryRun) accepts(c *cohort, node string) bool {
	named := c.pod.Spec.NodeName
	return (named == "" || named == node) && r.cluster.Check(understudy(c.pod, "?", node)).Count() > 0
}

func (r *dryRun) feasible(c *cohort) []string {
	return r.cluster.Check(understudy(c.pod, "?", c.pod.Spec.NodeName)).Feasible()
}

// bind makes a move of the cohort's next member.
func (r *dryRun) bind(m move) {
	m.pod = m.cohort.waiting()[0]
	m.cohort.assigned++
	r.moves = append(r.moves, m)
	if m.standIn == nil {
		r.lastUsed = m.existing
	} else if m.after != nil {
		m.standIn.parcel = m.after
	}
	r.cluster.SetPod(understudy(m.cohort.pod, podName(m.pod), cmp.Or(m.existing, r.enter(m.standIn))))
}

// undo takes back all moves but the first n.
func (r *dryRun) undo(n int) {
	for _, m := range slices.Backward(r.moves[n:]) {
		if m.cohort.assigned--; m.before != nil {
			m.standIn.parcel = m.before
		}
		r.cluster.DeletePod(m.cohort.pod.Namespace, podName(m.pod))
		r.leave(m.standIn)
	}
	r.moves = r.moves[:n]
}

// assign places pods on existing nodes, and returns the rest as parcels.
func (r *dryRun) assign() []*parcel {
	var cast []*cohort
	for _, c := range r.cohorts {
		if c.invalid == nil && (c.rehearsed || r.inhabited) {
			cast = append(cast, c)
		}
	}
	slices.SortStableFunc(cast, func(a, b *cohort) int {
		return cmp.Or(cmp.Compare(a.turn(), b.turn()), cmp.Compare(a.leeway(), b.leeway()),
			cmp.Compare(b.usage.of(corev1.ResourceCPU), a.usage.of(corev1.ResourceCPU)),
			cmp.Compare(b.usage.of(corev1.ResourceMemory), a.usage.of(corev1.ResourceMemory)))
	})
	// A stand-in is an empty domain, which makes spread stricter. So see first whether any is needed.
	if r.inhabited && slices.ContainsFunc(cast, func(c *cohort) bool { return c.spreads }) {
		r.play(cast)
		if !slices.ContainsFunc(cast, func(c *cohort) bool { return len(c.waiting()) > 0 && r.route(parcelOf(c, nil)) }) {
			return r.parcels()
		}
		r.undo(0)
	}
	r.buying = true
	r.play(cast)
	return r.parcels()
}

// turn puts followers first, as they take their anchors along. Pods that spread come after those
// that they may count.
func (c *cohort) turn() int {
	switch {
	case c.follows:
		return 0
	case !c.rehearsed:
		return 3
	case c.spreads:
		return 2
	}
	return 1
}

// leeway puts the cohorts with few zones to choose from first, before others take those or lead their
// anchors elsewhere.
func (c *cohort) leeway() int {
	if !c.rehearsed || len(c.options) == 0 {
		return 0
	}
	return c.options[0].selection.Markets().Count()
}

// play goes through the cohorts until none gets further: one may wait for another.
func (r *dryRun) play(cast []*cohort) {
	for before := -1; before < len(r.moves); {
		before = len(r.moves)
		for _, c := range cast {
			r.placeCohort(c)
			r.closeSites()
		}
		cast = slices.DeleteFunc(slices.Clone(cast), func(c *cohort) bool { return !c.rehearsed || len(c.waiting()) == 0 })
	}
}

func (r *dryRun) placeCohort(c *cohort) {
	start, patience := len(r.moves), 4
	for len(c.waiting()) > 0 && r.ctx.Err() == nil && (r.placeNext(c) || r.placeWithAnchor(c) || c.clings && r.join(c, r.feasible(c), true)) {
		if r.moves[len(r.moves)-1].standIn == nil {
			start = len(r.moves)
		} else if len(r.moves)-start >= patience {
			r.repeat(cycleOf(r.moves[start:]))
			start, patience = len(r.moves), 2*patience
		}
	}
}

// placeNext binds one member: to an existing node, else beside the pods that it clings to, else at a site.
func (r *dryRun) placeNext(c *cohort) bool {
	sites := r.sitesOf(c)
	if r.lastUsed != "" && r.accepts(c, r.lastUsed) {
		r.bind(move{cohort: c, existing: r.lastUsed})
		return true
	}
	feasible := r.feasible(c)
	if i := slices.IndexFunc(feasible, func(name string) bool { return r.existing[name] }); i >= 0 {
		r.bind(move{cohort: c, existing: feasible[i]})
		return true
	}
	if c.clings && r.join(c, feasible, false) {
		return true
	}
	for _, site := range sites {
		if _, found := slices.BinarySearch(feasible, site.name); found {
			if c.clings { // the first of a group that only wants its own kind
				return r.found(c, site, site.parcel)
			}
			r.bind(move{cohort: c, standIn: site})
			return true
		}
	}
	return false
}

// placeWithAnchor binds a pod that the cohort follows, where a member can then be bound too.
func (r *dryRun) placeWithAnchor(c *cohort) bool {
	start := len(r.moves)
	followed := func() bool {
		if r.ctx.Err() == nil && r.placeNext(c) {
			return true
		}
		r.undo(start)
		return false
	}
	for _, anchor := range c.anchors {
		if anchor.invalid != nil || len(anchor.waiting()) == 0 {
			continue
		}
		sites := r.sitesOf(anchor)
		feasible := r.feasible(anchor)
		for _, name := range feasible {
			if r.existing[name] && r.ctx.Err() == nil {
				if r.bind(move{cohort: anchor, existing: name}); followed() {
					return true
				}
			}
		}
		if r.leadToSite(c, anchor, sites, feasible, followed) {
			return true
		}
	}
	return false
}

func (r *dryRun) leadToSite(c, anchor *cohort, sites []*standIn, feasible []string, followed func() bool) bool {
	if c.clings {
		return slices.ContainsFunc(r.sitesOf(c), func(site *standIn) bool {
			pair := site.parcel.joinedBy(anchor)
			return pair != nil && r.route(pair) && r.found(anchor, site, pair) && followed()
		})
	}
	for _, site := range sites {
		if _, found := slices.BinarySearch(feasible, site.name); found && !anchor.clings {
			if r.bind(move{cohort: anchor, standIn: site}); followed() {
				return true
			}
		}
	}
	return false
}

// parcels records the moves to existing nodes, and returns all that need new ones.
func (r *dryRun) parcels() (parcels []*parcel) {
	filled := map[*standIn]*parcel{}
	for _, m := range r.moves {
		if m.standIn == nil {
			r.fates[m.pod].existing = m.existing
			continue
		}
		p := filled[m.standIn]
		if p == nil {
			p = clonePointer(m.standIn.parcel)
			filled[m.standIn], parcels = p, append(parcels, p)
		}
		p.pods = append(p.pods, m.pod)
	}
	for _, c := range r.cohorts {
		p := parcelOf(c, nil)
		switch p.pods = c.waiting(); {
		case len(p.pods) == 0 || r.ctx.Err() != nil:
		case c.invalid != nil:
			r.refuseAll(p.pods, c.refusalFor([]reason.Reason{{Code: reason.InvalidTerm, Field: "spec", Want: c.invalid.Error()}}))
		case !c.rehearsed:
			parcels = append(parcels, p)
		case len(r.sitesOf(c)) == 0:
			p.pins = r.deadEnd(c)
			r.refuse(p)
		default:
			var names []string
			for _, site := range r.sitesOf(c) {
				names = append(names, site.name)
			}
			r.refuseAll(p.pods, c.refusalFor(r.objections(c, names)))
			r.closeSites()
		}
	}
	return parcels
}

func (c *cohort) refusalFor(causes []reason.Reason) *Refusal {
	return &Refusal{wishes: c.wishes, usage: c.usage, causes: causes}
}
