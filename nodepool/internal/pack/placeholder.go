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

func (s *placeholder) overflow() string { return s.name + "+" }

// node has room for anything, or for nothing.
func (s *placeholder) node(name string, open bool) *corev1.Node {
	node := s.option.Node(name, s.offer)
	node.Status.Capacity = nil
	for name := range node.Status.Allocatable {
		node.Status.Allocatable[name] = *resource.NewQuantity(math.MaxInt64, resource.DecimalSI)
	}
	if !open {
		node.Status.Allocatable = nil
	}
	return node
}

func (r *simulation) newPlaceholder(p *item) *placeholder {
	sized, _ := r.sizedFor(p.option, p)
	made := &placeholder{name: r.newName(), item: p, option: p.option, offer: sized.Types.Cheapest()}
	made.site = made
	return made
}

// enter counts one more pod of a placeholder, which may be nil, and returns the node that holds it.
func (r *simulation) enter(s *placeholder) (node string) {
	if s == nil {
		return ""
	}
	s.pods++
	if s.shared {
		return s.name
	}
	if s.pods == 1 {
		r.placeholders[s.overflow()] = s
		r.cluster.SetNode(s.node(s.overflow(), false))
	}
	return s.overflow()
}

func (r *simulation) leave(s *placeholder) {
	if s == nil {
		return
	}
	s.pods--
	if s.pods == 0 && s.shared {
		r.remove(s.name)
	} else if s.pods == 0 {
		r.remove(s.overflow())
	}
}

func (r *simulation) remove(name string) {
	delete(r.placeholders, name)
	r.cluster.DeleteNode(name)
}

// sitesOf opens a site in each combination of domains that some pool offers the group. They come in
// the order of its options, and then of price.
func (r *simulation) sitesOf(c *podGroup) []*placeholder {
	sites, open := r.openSites[c]
	if open || !r.buying || !c.simulated {
		return sites
	}
	keys, seen := c.siteKeys(), map[string]bool{}
	for _, o := range c.options {
		if !r.serves(o, itemOf(c, nil)) {
			continue
		}
		first := len(sites)
		r.split(c, o, keys, nil, func(p *item) bool {
			var domains []byte
			for _, pin := range p.pins {
				domains = framework.AppendText(strconv.AppendBool(domains, pin.Absent), pin.Values...)
			}
			if !seen[string(domains)] {
				seen[string(domains)], sites = true, append(sites, r.newPlaceholder(p))
			}
			return len(sites) < maxSites
		})
		slices.SortStableFunc(sites[first:], func(a, b *placeholder) int { return machines.CompareOffers(a.offer, b.offer) })
	}
	for _, site := range sites {
		r.cluster.SetNode(site.node(site.name, true))
	}
	r.openSites[c] = sites
	return sites
}

func (c *podGroup) siteKeys() []string {
	keys := slices.Clone(c.domainKeys)
	if c.sameNode { // its targets will lie in the same domains
		for _, target := range c.targets {
			keys = append(keys, target.domainKeys...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// deadEnd is for a group without sites. If a pool would serve it but for the need to settle its
// domains, as minValues can bring about, it returns pins that show this.
func (r *simulation) deadEnd(c *podGroup) (pins []provision.Requirement) {
	p := itemOf(c, nil)
	if !r.route(p) {
		return nil
	}
	for _, key := range c.siteKeys() {
		choices := pinsFor(p.option, key)
		if i := slices.IndexFunc(choices, func(pin provision.Requirement) bool { return with(p.option, []provision.Requirement{pin}) != nil }); i >= 0 {
			pins, p.option = append(pins, choices[i]), with(p.option, choices[i:i+1])
		}
	}
	return pins
}

// split yields an item for each way to pin the keys under the option, until told to stop.
func (r *simulation) split(c *podGroup, o *provision.Option, keys []string, pins []provision.Requirement, yield func(*item) bool) bool {
	p := itemOf(c, pins)
	p.option = o
	if o == nil || !r.serves(o, p) {
		return true
	}
	if len(keys) == 0 {
		return yield(p)
	}
	for _, pin := range pinsFor(o, keys[0]) {
		if !r.split(c, with(o, []provision.Requirement{pin}), keys[1:], append(slices.Clip(pins), pin), yield) {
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

func (r *simulation) closeSites() {
	for _, sites := range r.openSites {
		for _, site := range sites {
			r.cluster.DeleteNode(site.name)
		}
	}
	clear(r.openSites)
}

// startShared binds a member of the group to a new shared placeholder, whose labels suit the whole item.
func (r *simulation) startShared(c *podGroup, site *placeholder, suiting *item) bool {
	model := r.newPlaceholder(suiting)
	model.site = site
	s := r.openShared(model)
	if !r.accepts(c, s.name) {
		r.remove(s.name)
		return false
	}
	alone := itemOf(c, suiting.pins)
	alone.option = suiting.option
	r.bind(move{group: c, placeholder: s, after: alone})
	return true
}

// openShared adds an empty shared placeholder with the labels of another.
func (r *simulation) openShared(like *placeholder) *placeholder {
	s := &placeholder{name: r.newName(), shared: true, site: like.site, option: like.option, offer: like.offer}
	r.placeholders[s.name] = s
	r.cluster.SetNode(s.node(s.name, true))
	return s
}

// join binds a member of the group to a shared placeholder that the filters accept, if some machine holds
// them all: one of its present pool, unless any will do.
func (r *simulation) join(c *podGroup, anyPool bool) bool {
	for name := range r.check(c).All() {
		s := r.placeholders[name]
		if s == nil || !s.shared || s.fullFor == c && !anyPool {
			continue
		}
		joined := s.item.joinedBy(c)
		if joined != nil {
			joined.pins = r.pinsWith(s, c)
		}
		if joined != nil && r.route(joined) && (anyPool || joined.option.Pool == s.item.option.Pool) {
			r.bind(move{group: c, placeholder: s, before: s.item, after: joined})
			return true
		}
		s.fullFor, c.noRoom = c, true
	}
	return false
}

// pinsWith also pins the placeholder to its present domains for the keys that matter only to the group.
func (r *simulation) pinsWith(s *placeholder, c *podGroup) []provision.Requirement {
	pins := s.item.pins
	for _, key := range c.domainKeys {
		if !slices.ContainsFunc(pins, func(pin provision.Requirement) bool { return pin.Key == key }) {
			value, present := r.cluster.Node(s.name).Labels[key]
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
