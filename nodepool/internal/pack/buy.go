package pack

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// buyer chooses machines for items, within the limits, and records what becomes of each pod. Like the
// simulation and the verifier, it stops once the context is done, and the attempt then reports that.
type buyer struct {
	ctx   context.Context
	pools []*provision.Pool
	// limited is set if any pool has limits.
	limited  bool
	left     capacity
	claims   []*NodeClaim
	outcomes []Outcome
}

// NodeClaim is a machine to buy.
type NodeClaim struct {
	// Option holds the requirements of all its pods, and the types that would do.
	provision.Option
	Offer     *machines.Offer
	remaining provision.Remaining // before it was bought
	contents
	Name string
	Pods []*corev1.Pod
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
func (b *buyer) buy(items []*item) (left []*item) {
	for len(items) > 0 && b.ctx.Err() == nil {
		routed := items[:0]
		for _, it := range items {
			if b.route(it) {
				routed = append(routed, it)
			} else {
				left = append(left, it)
			}
		}
		b.buyUntilLimit(routed)
		items = slices.DeleteFunc(routed, (*item).done)
	}
	for _, it := range left {
		if b.ctx.Err() == nil {
			b.topUp(it, nil)
		}
	}
	return slices.DeleteFunc(left, (*item).done)
}

// buyUntilLimit stops where a limit or a reservation may have run out, as the rest must be routed again.
func (b *buyer) buyUntilLimit(items []*item) {
	for _, pool := range b.pools {
		for _, batch := range batchesOf(pool, items) {
			for _, it := range batch.items {
				b.topUp(it, it.option)
			}
			batch.items = slices.DeleteFunc(batch.items, (*item).done)
			loads, err := batch.solve(b.ctx, b.left.remaining[pool])
			if err != nil { // the context is done
				return
			}
			for _, l := range loads {
				ranOut := b.order(pool, l)
				if ranOut {
					return
				}
			}
			if len(loads) > 0 && len(pool.Limits) > 0 {
				return
			}
		}
	}
}

// order buys a machine for a load, unless the limits no longer allow one. It reports whether that
// took the last slot of a reservation.
func (b *buyer) order(pool *provision.Pool, l machineLoad) (ranOut bool) {
	claim := &NodeClaim{Option: pool.NewOption(), remaining: b.left.remaining[pool]}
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
	if l.offer.ReservationID == "" {
		claim.KeepPreferred()
	}
	claim.Offer = claim.cheapestLike(l.offer)
	b.claims = append(b.claims, claim)
	for _, s := range l.shares {
		b.assignTo(s, claim)
	}
	return b.left.take(pool, pool.CapacityOfType(claim.Offer.Type), claim.Offer.ReservationID)
}

// cheapestLike returns the cheapest offer that uses no more of any limit than the planned one.
func (c *NodeClaim) cheapestLike(planned *machines.Offer) *machines.Offer {
	if !c.Types.Types().Has(planned.Type) {
		return c.Types.Cheapest()
	}
	modest := c.Types.Clone()
	for _, limit := range c.remaining.Limits {
		limit.Left = limit.Cost(planned.Type)
		limit.KeepAffordable(modest.Types())
	}
	if cheapest := modest.Cheapest(); !cheapest.PriceUnknown {
		return cheapest
	}
	return planned
}

func (b *buyer) assignTo(s share, to *NodeClaim) {
	n := s.pieces * s.item.size
	for _, i := range s.item.pods[:n] {
		b.outcomes[i] = Outcome{Claim: to}
	}
	s.item.pods = s.item.pods[n:]
}

// topUp moves pieces into the room that is left on the machines bought so far: under the option if
// one is given, and else under any.
func (b *buyer) topUp(it *item, only *provision.Option) {
	for _, claim := range b.claims {
		if it.done() {
			return
		}
		if only != nil && only.Pool != claim.Pool || claim.room(it) == 0 {
			continue
		}
		switch {
		case only != nil:
			b.addTo(it, only, claim)
		case len(it.groups) == 1:
			for _, o := range it.groups[0].options {
				b.addTo(it, with(o, it.pins), claim)
			}
		}
	}
}

func (b *buyer) addTo(it *item, o *provision.Option, claim *NodeClaim) {
	if o == nil || o.Pool != claim.Pool || !o.Types.Types().Has(claim.Offer.Type) || !o.Types.Markets().Has(claim.Offer.Market) {
		return
	}
	for n := claim.room(it); n > 0; n /= 2 {
		both := meet(&claim.Option, o)
		fuller := contents{slices.Clone(claim.requests), slices.Clone(claim.marks), slices.Clone(claim.lowered)}
		fuller.load(share{it, n})
		if both != nil && both.Filter(fuller.request(&claim.remaining)) {
			claim.Option, claim.contents = *both, fuller
			b.assignTo(share{it, n}, claim)
			return
		}
	}
}

// room returns how many of the item's pieces the machine has space for.
func (c *NodeClaim) room(more *item) int {
	most, t := int64(more.pieces()), c.Offer.Type
	for _, wanted := range more.requests {
		free := c.Pool.RoomFor(t, wanted.Name) - c.requests.Of(wanted.Name)
		most = min(most, free/wanted.Amount)
		if most <= 0 {
			return 0
		}
	}
	return binpack.RoomBeside(c.marks, more.marks, int(most))
}

// Requests returns what the claim's pods and the daemons of its type take.
func (c *NodeClaim) Requests() provision.Resources {
	return slices.Clone(c.Pool.OverheadOf(c.Offer.Type).Requests).Add(c.requests)
}
