package nodepool

import (
	"slices"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/binpack"
	"github.com/kubematch/kubematch/internal/machines"
)

// purchase is a claim in the making.
type purchase struct {
	// option holds the rules of all its pods, and the types that would do.
	option
	offer  *machines.Offer
	budget budget // before it was bought
	cargo
	claim Claim
	kind  string // see kindOfNode
}

// cargo is the sum of the pieces on one node.
type cargo struct {
	usage usage
	marks []binpack.Mark
	pins  []rule
}

// share is a number of pieces of a parcel.
type share struct {
	parcel *parcel
	pieces int
}

func (c *cargo) load(s share) {
	scaled := slices.Clone(s.parcel.usage)
	for i := range scaled {
		scaled[i].amount *= int64(s.pieces)
	}
	c.usage, c.pins = c.usage.add(scaled), append(c.pins, s.parcel.pins...)
	for _, m := range s.parcel.marks {
		m.Adds *= s.pieces
		c.marks = addMark(c.marks, m)
	}
}

// buy finds machines for the parcels, pool by pool. When a pool's limits run out, what is left of
// its parcels looks for another option, and last for spare room. It returns the parcels that are left.
func (k *packing) buy(parcels []*parcel) (stranded []*parcel, err error) {
	for len(parcels) > 0 {
		if err := k.ctx.Err(); err != nil {
			return nil, err
		}
		routed := parcels[:0]
		for _, p := range parcels {
			if k.route(p) {
				routed = append(routed, p)
			} else {
				stranded = append(stranded, p)
			}
		}
		if err := k.buyUntilLimit(routed); err != nil {
			return nil, err
		}
		parcels = slices.DeleteFunc(routed, func(p *parcel) bool { return len(p.pods) == 0 })
	}
	for _, p := range stranded {
		k.topUp(p, nil)
	}
	return slices.DeleteFunc(stranded, func(p *parcel) bool { return len(p.pods) == 0 }), k.ctx.Err()
}

func (k *packing) buyUntilLimit(parcels []*parcel) error {
	for _, owner := range k.pools {
		for _, b := range batchesOf(owner, parcels) {
			for _, p := range b.parcels {
				k.topUp(p, p.option)
			}
			if b.parcels = slices.DeleteFunc(b.parcels, func(p *parcel) bool { return len(p.pods) == 0 }); len(b.parcels) == 0 {
				continue
			}
			loads, err := b.solve(k.ctx, k.budgets[owner])
			if err != nil {
				return err
			}
			for _, l := range loads {
				k.order(owner, l)
			}
			// What was routed under the old budget must be routed again.
			if len(owner.budget.allowances) > 0 {
				return nil
			}
		}
	}
	return nil
}

// order buys a machine for a load, unless the limits no longer allow one.
func (k *packing) order(owner *pool, l machineLoad) {
	bought := &purchase{option: option{pool: owner, selection: owner.allowed.Clone()}, budget: k.budgets[owner]}
	var seen []*option
	for _, s := range l.shares {
		if o := s.parcel.option; !slices.Contains(seen, o) {
			seen, bought.rules = append(seen, o), append(bought.rules, o.rules...)
			bought.selection.And(o.selection)
		}
		bought.load(s)
	}
	bought.selection.KeepAvailable()
	if !owner.keepHolding(bought.selection, bought.usage, bought.budget, bought.pins) {
		return
	}
	bought.offer = bought.cheapestLike(l.offer)
	k.budgets[owner], k.purchases = bought.budget.less(bought.offer.Type), append(k.purchases, bought)
	for _, s := range l.shares {
		k.hand(s, bought)
	}
}

// cheapestLike returns the cheapest offer that uses no more of any limit than the planned one.
func (p *purchase) cheapestLike(planned *machines.Offer) *machines.Offer {
	if !p.selection.Types().Has(planned.Type) {
		return p.selection.Cheapest()
	}
	modest := p.selection.Clone()
	for _, a := range p.budget.allowances {
		a.left = a.cost(planned.Type)
		a.keepAffordable(modest.Types())
	}
	if cheapest := modest.Cheapest(); !cheapest.PriceUnknown {
		return cheapest
	}
	return planned
}

func (k *packing) hand(s share, to *purchase) {
	n := s.pieces * s.parcel.size
	for _, i := range s.parcel.pods[:n] {
		k.fates[i] = fate{purchase: to}
	}
	s.parcel.pods = s.parcel.pods[n:]
}

// topUp moves pieces into the room that is left on the machines bought so far: under the option if
// one is given, and else under any.
func (k *packing) topUp(p *parcel, only *option) {
	for _, bought := range k.purchases {
		if len(p.pods) == 0 || k.ctx.Err() != nil {
			return
		}
		if only != nil && only.pool != bought.pool || bought.room(p) == 0 {
			continue
		}
		switch {
		case only != nil:
			k.squeeze(p, only, bought)
		case len(p.cohorts) == 1:
			for _, o := range p.cohorts[0].options {
				k.squeeze(p, o.with(p.pins), bought)
			}
		}
	}
}

func (k *packing) squeeze(p *parcel, o *option, bought *purchase) {
	if o == nil || o.pool != bought.pool || !o.selection.Types().Has(bought.offer.Type) || !o.selection.Markets().Has(bought.offer.Market) {
		return
	}
	for n := bought.room(p); n > 0; n /= 2 {
		both := bought.meet(o)
		fuller := cargo{slices.Clone(bought.usage), slices.Clone(bought.marks), slices.Clone(bought.pins)}
		fuller.load(share{p, n})
		if both != nil && o.pool.keepHolding(both.selection, fuller.usage, bought.budget, fuller.pins) {
			bought.option, bought.cargo = *both, fuller
			k.hand(share{p, n}, bought)
			return
		}
	}
}

// room returns how many of the parcel's pieces the machine has space for.
func (p *purchase) room(more *parcel) int {
	most, t := int64(more.pieces()), p.offer.Type
	daemons := p.pool.overheadOf(t).usage
	for _, wanted := range more.usage {
		free := p.pool.index.Column(wanted.name).AllocatableOf(t) - daemons.of(wanted.name) - p.usage.of(wanted.name)
		if most = min(most, free/wanted.amount); most <= 0 {
			return 0
		}
	}
	return binpack.RoomBeside(p.marks, more.marks, int(most))
}

func (p *purchase) describe(name string) Claim {
	return Claim{
		Name: name, Pool: p.pool.Name,
		InstanceType: p.pool.index.Machine(p.offer.Type).Name, Offering: instancetype.Offering(p.offer.Offering),
		Candidates:   machines.Wrap[instancetype.Candidates](p.selection),
		Requirements: p.pool.requirements(p.rules),
		Requests:     p.requests().list(),
	}
}

func (p *purchase) requests() usage {
	return slices.Clone(p.pool.overheadOf(p.offer.Type).usage).add(p.usage)
}
