package pack

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// NodeClaim is a machine to buy.
type NodeClaim struct {
	// Option holds the requirements of all its pods, and the types that would do.
	provision.Option
	Offer     *machines.Offer
	remaining provision.Remaining // before it was bought
	contents
	Name string
	Pods []*corev1.Pod
	kind string // see kindOfNode
}

// contents is the sum of the pieces on one node.
type contents struct {
	requests provision.Resources
	marks    []binpack.Mark
	lowered  []provision.MinValues
}

func (c *contents) request(remaining *provision.Remaining) provision.Request {
	return provision.Request{Resources: c.requests, Remaining: remaining, Lowered: c.lowered}
}

// share is a number of pieces of an item.
type share struct {
	item   *item
	pieces int
}

func (c *contents) load(s share) {
	scaled := slices.Clone(s.item.requests)
	for i := range scaled {
		scaled[i].Amount *= int64(s.pieces)
	}
	c.requests, c.lowered = c.requests.Add(scaled), append(c.lowered, s.item.lowered...)
	for _, m := range s.item.marks {
		m.Adds *= s.pieces
		c.marks = addMark(c.marks, m)
	}
}

// buy finds machines for the items, pool by pool. When a pool's limits run out, what is left of
// its items looks for another option, and last for spare room. It returns the items that are left.
func (k *packing) buy(items []*item) (left []*item, err error) {
	for len(items) > 0 {
		if err := k.ctx.Err(); err != nil {
			return nil, err
		}
		routed := items[:0]
		for _, p := range items {
			if k.route(p) {
				routed = append(routed, p)
			} else {
				left = append(left, p)
			}
		}
		if err := k.buyUntilLimit(routed); err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(routed, (*item).done)
	}
	for _, p := range left {
		if k.ctx.Err() == nil {
			k.topUp(p, nil)
		}
	}
	return slices.DeleteFunc(left, (*item).done), k.ctx.Err()
}

// buyUntilLimit stops where a limit or a reservation may have run out, as the rest must be routed again.
func (k *packing) buyUntilLimit(items []*item) error {
	for _, pool := range k.Pools {
		for _, b := range batchesOf(pool, items) {
			for _, p := range b.items {
				k.topUp(p, p.option)
			}
			b.items = slices.DeleteFunc(b.items, (*item).done)
			loads, err := b.solve(k.ctx, k.remaining[pool])
			if err != nil {
				return err
			}
			for _, l := range loads {
				ranOut := k.order(pool, l)
				if ranOut {
					return nil
				}
			}
			if len(loads) > 0 && len(pool.Limits) > 0 {
				return nil
			}
		}
	}
	return nil
}

// order buys a machine for a load, unless the limits no longer allow one. It reports whether that
// took the last slot of a reservation.
func (k *packing) order(owner *provision.Pool, l machineLoad) (ranOut bool) {
	claim := &NodeClaim{Option: owner.NewOption(), remaining: k.remaining[owner]}
	var seen []*provision.Option
	for _, s := range l.shares {
		if o := s.item.option; !slices.Contains(seen, o) {
			seen, claim.Requirements = append(seen, o), append(claim.Requirements, o.Requirements...)
			claim.Types.And(o.Types)
		}
		claim.load(s)
	}
	if !claim.Filter(claim.request(&claim.remaining)) {
		return false
	}
	claim.Offer = claim.cheapestLike(l.offer)
	k.claims = append(k.claims, claim)
	for _, s := range l.shares {
		k.assignTo(s, claim)
	}
	return k.take(owner, owner.CapacityOfType(claim.Offer.Type), claim.Offer.ReservationID)
}

// cheapestLike returns the cheapest offer that uses no more of any limit than the planned one.
func (p *NodeClaim) cheapestLike(planned *machines.Offer) *machines.Offer {
	if !p.Types.Types().Has(planned.Type) {
		return p.Types.Cheapest()
	}
	modest := p.Types.Clone()
	for _, a := range p.remaining.Limits {
		a.Left = a.Cost(planned.Type)
		a.KeepAffordable(modest.Types())
	}
	if cheapest := modest.Cheapest(); !cheapest.PriceUnknown {
		return cheapest
	}
	return planned
}

func (k *packing) assignTo(s share, to *NodeClaim) {
	n := s.pieces * s.item.size
	for _, i := range s.item.pods[:n] {
		k.outcomes[i] = Outcome{Claim: to}
	}
	s.item.pods = s.item.pods[n:]
}

// topUp moves pieces into the room that is left on the machines bought so far: under the option if
// one is given, and else under any.
func (k *packing) topUp(p *item, only *provision.Option) {
	for _, claim := range k.claims {
		if p.done() {
			return
		}
		if only != nil && only.Pool != claim.Pool || claim.room(p) == 0 {
			continue
		}
		switch {
		case only != nil:
			k.addTo(p, only, claim)
		case len(p.groups) == 1:
			for _, o := range p.groups[0].options {
				k.addTo(p, with(o, p.pins), claim)
			}
		}
	}
}

func (k *packing) addTo(p *item, o *provision.Option, claim *NodeClaim) {
	if o == nil || o.Pool != claim.Pool || !o.Types.Types().Has(claim.Offer.Type) || !o.Types.Markets().Has(claim.Offer.Market) {
		return
	}
	for n := claim.room(p); n > 0; n /= 2 {
		both := meet(&claim.Option, o)
		fuller := contents{slices.Clone(claim.requests), slices.Clone(claim.marks), slices.Clone(claim.lowered)}
		fuller.load(share{p, n})
		if both != nil && both.Filter(fuller.request(&claim.remaining)) {
			claim.Option, claim.contents = *both, fuller
			k.assignTo(share{p, n}, claim)
			return
		}
	}
}

// room returns how many of the item's pieces the machine has space for.
func (p *NodeClaim) room(more *item) int {
	most, t := int64(more.pieces()), p.Offer.Type
	for _, wanted := range more.requests {
		free := p.Pool.RoomFor(t, wanted.Name) - p.requests.Of(wanted.Name)
		most = min(most, free/wanted.Amount)
		if most <= 0 {
			return 0
		}
	}
	return binpack.RoomBeside(p.marks, more.marks, int(most))
}

// Requests returns what the claim's pods and the daemons of its type take.
func (p *NodeClaim) Requests() provision.Resources {
	return slices.Clone(p.Pool.OverheadOf(p.Offer.Type).Requests).Add(p.requests)
}
