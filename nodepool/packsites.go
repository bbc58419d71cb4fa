package nodepool

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/machines"
)

// maxSites bounds the combinations of domains that one cohort is offered.
const maxSites = 1024

// standIn stands for nodes that could be bought.
//
// A site stands for any number of them, for one cohort in one combination of domains. Its node stays
// empty, as the next one to be bought would be, and its pods go to an annex that has the same
// domains and no room. A shared stand-in is a single node, for pods that must be together.
type standIn struct {
	name   string
	shared bool
	// site is the stand-in itself or, for a shared one, the site at which it was founded.
	site   *standIn
	parcel *parcel
	// Its labels are those of the offer under the option.
	option *option
	offer  *machines.Offer
	pods   int
	// fullFor is the last cohort for which a shared one had no room.
	fullFor *cohort
}

func (s *standIn) annex() string { return s.name + "+" }

// node has room for anything, or for nothing.
func (s *standIn) node(name string, open bool) *corev1.Node {
	o := s.option
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: o.pool.labelsFor(name, s.offer.Type, instancetype.Offering(s.offer.Offering), o.rules)},
		Spec:       corev1.NodeSpec{Taints: o.pool.taints()},
	}
	if open {
		node.Status.Allocatable = corev1.ResourceList{}
		for name := range o.pool.index.Machine(s.offer.Type).Allocatable {
			node.Status.Allocatable[name] = *resource.NewQuantity(math.MaxInt64, resource.DecimalSI)
		}
	}
	return node
}

func (r *dryRun) newStandIn(p *parcel) *standIn {
	s := p.option.selection.Clone()
	p.option.pool.keepHolding(s, p.usage, r.budgets[p.option.pool], p.pins)
	made := &standIn{name: r.newName(), parcel: p, option: p.option, offer: s.Cheapest()}
	made.site = made
	return made
}

// enter counts one more pod of a stand-in, which may be nil, and returns the node that holds it.
func (r *dryRun) enter(s *standIn) (node string) {
	if s == nil {
		return ""
	}
	if s.pods++; s.shared {
		return s.name
	}
	if s.pods == 1 {
		r.standIns[s.annex()] = s
		r.cluster.SetNode(s.node(s.annex(), false))
	}
	return s.annex()
}

func (r *dryRun) leave(s *standIn) {
	if s == nil {
		return
	}
	if s.pods--; s.pods == 0 && s.shared {
		r.remove(s.name)
	} else if s.pods == 0 {
		r.remove(s.annex())
	}
}

func (r *dryRun) remove(name string) {
	delete(r.standIns, name)
	r.cluster.DeleteNode(name)
}

// sitesOf opens a site in each combination of domains that some pool offers the cohort. They come in
// the order of its options, and then of price.
func (r *dryRun) sitesOf(c *cohort) []*standIn {
	sites, open := r.openSites[c]
	if open || !r.buying || !c.rehearsed {
		return sites
	}
	keys, seen := c.siteKeys(), map[string]bool{}
	for _, o := range c.options {
		if !r.serves(o, parcelOf(c, nil)) {
			continue
		}
		first := len(sites)
		r.split(c, o, keys, nil, func(p *parcel) bool {
			var domains fingerprint
			for _, pin := range p.pins {
				domains.flag(pin.Absent)
				domains.text(pin.Values...)
			}
			if !seen[string(domains.bytes)] {
				seen[string(domains.bytes)], sites = true, append(sites, r.newStandIn(p))
			}
			return len(sites) < maxSites
		})
		slices.SortStableFunc(sites[first:], func(a, b *standIn) int { return machines.CompareOffers(a.offer, b.offer) })
	}
	for _, site := range sites {
		r.cluster.SetNode(site.node(site.name, true))
	}
	r.openSites[c] = sites
	return sites
}

func (c *cohort) siteKeys() []string {
	keys := slices.Clone(c.domainKeys)
	if c.clings { // its anchors will lie in the same domains
		for _, anchor := range c.anchors {
			keys = append(keys, anchor.domainKeys...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// deadEnd is for a cohort without sites. If a pool would serve it but for the need to settle its
// domains, as minValues can bring about, it returns pins that show this.
func (r *dryRun) deadEnd(c *cohort) (pins []rule) {
	p := parcelOf(c, nil)
	if !r.route(p) {
		return nil
	}
	for _, key := range c.siteKeys() {
		choices := p.option.pinsFor(key)
		if i := slices.IndexFunc(choices, func(pin rule) bool { return p.option.with([]rule{pin}) != nil }); i >= 0 {
			pins, p.option = append(pins, choices[i]), p.option.with(choices[i:i+1])
		}
	}
	return pins
}

// split yields a parcel for each way to pin the keys under the option, until told to stop.
func (r *dryRun) split(c *cohort, o *option, keys []string, pins []rule, yield func(*parcel) bool) bool {
	p := parcelOf(c, pins)
	if p.option = o; o == nil || !r.serves(o, p) {
		return true
	}
	if len(keys) == 0 {
		return yield(p)
	}
	for _, pin := range o.pinsFor(keys[0]) {
		if !r.split(c, o.with([]rule{pin}), keys[1:], append(slices.Clip(pins), pin), yield) {
			return false
		}
	}
	return true
}

// pinsFor returns a rule for each value that a node could have for the key, and one for none.
func (o *option) pinsFor(key string) (pins []rule) {
	var values []string
	switch own := o.pool.ownLabel(key, o.rules); {
	case o.pool.index.Decides(key):
		values = o.selection.Values(key, maxSites)
	case !own.Complement:
		values = own.Values
	default:
		if example, found := own.Example(); found {
			values = []string{example}
		}
	}
	for _, value := range values {
		pins = append(pins, pinTo(key, value, true))
	}
	return append(pins, pinTo(key, "", false))
}

func (r *dryRun) closeSites() {
	for _, sites := range r.openSites {
		for _, site := range sites {
			r.cluster.DeleteNode(site.name)
		}
	}
	clear(r.openSites)
}

// found binds a member of the cohort to a new shared stand-in, whose labels suit the whole parcel.
func (r *dryRun) found(c *cohort, site *standIn, suiting *parcel) bool {
	model := r.newStandIn(suiting)
	model.site = site
	s := r.openShared(model)
	if !r.accepts(c, s.name) {
		r.remove(s.name)
		return false
	}
	alone := parcelOf(c, suiting.pins)
	alone.option = suiting.option
	r.bind(move{cohort: c, standIn: s, after: alone})
	return true
}

// openShared adds an empty shared stand-in with the labels of another.
func (r *dryRun) openShared(like *standIn) *standIn {
	s := &standIn{name: r.newName(), shared: true, site: like.site, option: like.option, offer: like.offer}
	r.standIns[s.name] = s
	r.cluster.SetNode(s.node(s.name, true))
	return s
}

// join binds a member of the cohort to a shared stand-in among those nodes, if some machine holds
// them all: one of its present pool, unless any will do.
func (r *dryRun) join(c *cohort, nodes []string, anyPool bool) bool {
	for _, name := range nodes {
		s := r.standIns[name]
		if s == nil || !s.shared || s.fullFor == c && !anyPool {
			continue
		}
		joined := s.parcel.joinedBy(c)
		if joined != nil {
			joined.pins = r.pinsWith(s, c)
		}
		if joined != nil && r.route(joined) && (anyPool || joined.option.pool == s.parcel.option.pool) {
			r.bind(move{cohort: c, standIn: s, before: s.parcel, after: joined})
			return true
		}
		s.fullFor, c.crowdedOut = c, true
	}
	return false
}

// pinsWith also pins the stand-in to its present domains for the keys that matter only to the cohort.
func (r *dryRun) pinsWith(s *standIn, c *cohort) []rule {
	pins := s.parcel.pins
	for _, key := range c.domainKeys {
		if !slices.ContainsFunc(pins, func(pin rule) bool { return pin.Key == key }) {
			value, present := r.cluster.Node(s.name).Labels[key]
			pins = append(slices.Clip(pins), pinTo(key, value, present))
		}
	}
	return pins
}

func pinTo(key, value string, present bool) rule {
	pin := rule{Clause: constraint.Clause{Key: key, Operator: constraint.DoesNotExist, Constraint: constraint.Constraint{Absent: true}}, list: "spec", index: -1}
	if present {
		pin.Operator, pin.Constraint = constraint.Equals, constraint.Constraint{Values: []string{value}}
	}
	return pin
}
