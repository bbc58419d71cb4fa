package pack

import (
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// maxSites bounds the combinations of domains that one group is offered.
const maxSites = 1024

// placeholder stands for nodes that could be bought.
//
// A site stands for any number of them, for one group in one combination of domains. Its node stays
// empty, as the next one to be bought would be, and its pods go to an overflow node that has the same
// domains and no room. A shared placeholder is a single node, for pods that must be together.
type placeholder struct {
	name   string
	shared bool
	// site is the placeholder itself or, for a shared one, the site at which it was started.
	site *placeholder
	item *item
	// Its labels are those of the offer under the option.
	option *provision.Option
	offer  *machines.Offer
	pods   int
	// fullFor is the last group for which a shared one had no room.
	fullFor *podGroup
}

func (holder *placeholder) overflow() string { return holder.name + "+" }

// node has room for anything, or for nothing.
func (holder *placeholder) node(name string, open bool) *corev1.Node {
	node := holder.option.Node(name, holder.offer)
	node.Status.Capacity = nil
	for name := range node.Status.Allocatable {
		node.Status.Allocatable[name] = *resource.NewQuantity(math.MaxInt64, resource.DecimalSI)
	}
	if !open {
		node.Status.Allocatable = nil
	}
	return node
}

func (s *simulation) newPlaceholder(it *item) *placeholder {
	sized, _ := s.buyer.sizedFor(it.option, it)
	made := &placeholder{name: s.newName(), item: it, option: it.option, offer: sized.Types.Cheapest()}
	made.site = made
	return made
}

// enter counts one more pod of a placeholder, which may be nil, and returns the node that holds it.
func (s *simulation) enter(holder *placeholder) (node string) {
	if holder == nil {
		return ""
	}
	holder.pods++
	if holder.shared {
		return holder.name
	}
	if holder.pods == 1 {
		s.placeholders[holder.overflow()] = holder
		s.cluster.SetNode(holder.node(holder.overflow(), false))
	}
	return holder.overflow()
}

func (s *simulation) leave(holder *placeholder) {
	if holder == nil {
		return
	}
	holder.pods--
	if holder.pods == 0 && holder.shared {
		s.remove(holder.name)
	} else if holder.pods == 0 {
		s.remove(holder.overflow())
	}
}

func (s *simulation) remove(name string) {
	delete(s.placeholders, name)
	s.cluster.DeleteNode(name)
}

// sitesOf opens a site in each combination of domains that some pool offers the group. They come in
// the order of its options, and then of price.
func (s *simulation) sitesOf(g *podGroup) []*placeholder {
	sites, open := s.openSites[g]
	if open || !s.buying || !g.simulated {
		return sites
	}
	keys, seen := g.siteKeys(), map[string]bool{}
	for _, o := range g.options {
		first := len(sites)
		s.split(g, o, keys, nil, func(it *item) bool {
			var domains []byte
			for _, pin := range it.pins {
				domains = framework.AppendText(strconv.AppendBool(domains, pin.Absent), pin.Values...)
			}
			if !seen[string(domains)] {
				seen[string(domains)], sites = true, append(sites, s.newPlaceholder(it))
			}
			return len(sites) < maxSites
		})
		slices.SortStableFunc(sites[first:], func(a, b *placeholder) int { return machines.CompareOffers(a.offer, b.offer) })
	}
	for _, site := range sites {
		s.cluster.SetNode(site.node(site.name, true))
	}
	s.openSites[g] = sites
	return sites
}

func (g *podGroup) siteKeys() []string {
	keys := slices.Clone(g.domainKeys)
	if g.sameNode { // its targets will lie in the same domains
		for _, target := range g.targets {
			keys = append(keys, target.domainKeys...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// deadEnd is for a group without sites. If a pool would serve it but for the need to settle its
// domains, as minValues can bring about, it returns pins that show this.
func (s *simulation) deadEnd(g *podGroup) (pins []provision.Requirement) {
	it := itemOf(g, nil)
	if !s.buyer.route(it) {
		return nil
	}
	for _, key := range g.siteKeys() {
		choices := pinsFor(it.option, key)
		if i := slices.IndexFunc(choices, func(pin provision.Requirement) bool { return with(it.option, []provision.Requirement{pin}) != nil }); i >= 0 {
			pins, it.option = append(pins, choices[i]), with(it.option, choices[i:i+1])
		}
	}
	return pins
}

// split yields an item for each way to pin the keys under the option, until told to stop.
func (s *simulation) split(g *podGroup, o *provision.Option, keys []string, pins []provision.Requirement, yield func(*item) bool) bool {
	it := itemOf(g, pins)
	it.option = o
	if o == nil || !s.buyer.serves(o, it) {
		return true
	}
	if len(keys) == 0 {
		return yield(it)
	}
	for _, pin := range pinsFor(o, keys[0]) {
		if !s.split(g, with(o, []provision.Requirement{pin}), keys[1:], append(slices.Clip(pins), pin), yield) {
			return false
		}
	}
	return true
}

// pinsFor returns a rule for each value that a node could have for the key, and one for none.
func pinsFor(o *provision.Option, key string) (pins []provision.Requirement) {
	var values []string
	switch own := o.Pool.OwnLabel(key, o.Requirements); {
	case o.Pool.Decides(key):
		values = o.Types.Values(key, maxSites)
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

func (s *simulation) closeSites() {
	for _, sites := range s.openSites {
		for _, site := range sites {
			s.cluster.DeleteNode(site.name)
		}
	}
	clear(s.openSites)
}

// startShared binds a member of the group to a new shared placeholder, whose labels suit the whole item.
func (s *simulation) startShared(g *podGroup, site *placeholder, suiting *item) bool {
	model := s.newPlaceholder(suiting)
	model.site = site
	holder := s.openShared(model)
	if !s.accepts(g, holder.name) {
		s.remove(holder.name)
		return false
	}
	alone := itemOf(g, suiting.pins)
	alone.option = suiting.option
	s.bind(move{group: g, placeholder: holder, after: alone})
	return true
}

// openShared adds an empty shared placeholder with the labels of another.
func (s *simulation) openShared(like *placeholder) *placeholder {
	holder := &placeholder{name: s.newName(), shared: true, site: like.site, option: like.option, offer: like.offer}
	s.placeholders[holder.name] = holder
	s.cluster.SetNode(holder.node(holder.name, true))
	return holder
}

// join binds a member of the group to a shared placeholder that the filters accept, if some machine holds
// them all: one of its present pool, unless any will do.
func (s *simulation) join(g *podGroup, anyPool bool) bool {
	for name := range s.check(g).All() {
		holder := s.placeholders[name]
		if holder == nil || !holder.shared || holder.fullFor == g && !anyPool {
			continue
		}
		joined := holder.item.joinedBy(g)
		if joined != nil {
			joined.pins = s.pinsWith(holder, g)
		}
		if joined != nil && s.buyer.route(joined) && (anyPool || joined.option.Pool == holder.item.option.Pool) {
			s.bind(move{group: g, placeholder: holder, before: holder.item, after: joined})
			return true
		}
		holder.fullFor, g.noRoom = g, true
	}
	return false
}

// pinsWith also pins the placeholder to its present domains for the keys that matter only to the group.
func (s *simulation) pinsWith(holder *placeholder, g *podGroup) []provision.Requirement {
	pins := holder.item.pins
	for _, key := range g.domainKeys {
		if !slices.ContainsFunc(pins, func(pin provision.Requirement) bool { return pin.Key == key }) {
			value, present := s.cluster.Node(holder.name).Labels[key]
			pins = append(slices.Clip(pins), pinTo(key, value, present))
		}
	}
	return pins
}

func pinTo(key, value string, present bool) provision.Requirement {
	pin := provision.Requirement{Clause: constraint.Clause{Key: key, Operator: constraint.DoesNotExist, Constraint: constraint.Constraint{Absent: true}}, List: "spec", Index: -1}
	if present {
		pin.Operator, pin.Constraint = constraint.Equals, constraint.Constraint{Values: []string{value}}
	}
	return pin
}
