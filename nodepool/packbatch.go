package nodepool

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/binpack"
	"github.com/kubematch/kubematch/internal/machines"
)

// batch is parcels of one pool that make one bin-packing problem: they agree on the pool's own
// labels, and fall into few classes.
type batch struct {
	pool     *pool
	parcels  []*parcel
	ownRules []rule
	classes  []parcelClass
	classOf  map[*option]int
}

// parcelClass is the parcels that the same offerings suit.
type parcelClass struct {
	selection machines.Selection
	pins      []rule
}

func (c parcelClass) has(p *parcel) bool {
	s := p.option.selection
	return slices.Equal(c.selection.Types(), s.Types()) && slices.Equal(c.selection.Markets(), s.Markets()) &&
		slices.EqualFunc(c.pins, p.pins, func(a, b rule) bool { return a.Key == b.Key })
}

func batchesOf(owner *pool, parcels []*parcel) (batches []*batch) {
	for _, p := range parcels {
		if p.option.pool == owner && !slices.ContainsFunc(batches, func(b *batch) bool { return b.admit(p) }) {
			b := &batch{pool: owner, classOf: map[*option]int{}}
			b.admit(p)
			batches = append(batches, b)
		}
	}
	return batches
}

// admit adds the parcel if it can. An empty batch admits any.
func (b *batch) admit(p *parcel) bool {
	if _, known := b.classOf[p.option]; !known {
		class := slices.IndexFunc(b.classes, func(c parcelClass) bool { return c.has(p) })
		if class < 0 && len(b.classes) == binpack.MaxClasses {
			return false
		}
		own := slices.Clip(b.ownRules)
		for _, r := range p.option.rules {
			if !b.pool.index.Decides(r.Key) && r.Key != corev1.LabelHostname {
				if own = append(own, r); !b.pool.permits(&r, own) {
					return false
				}
			}
		}
		if class < 0 {
			class, b.classes = len(b.classes), append(b.classes, parcelClass{p.option.selection, p.pins})
		}
		b.classOf[p.option], b.ownRules = class, own
	}
	b.parcels = append(b.parcels, p)
	return true
}

// machineLoad is a machine that the packer chose, and what goes on it.
type machineLoad struct {
	offer  *machines.Offer
	shares []share
}

// problem is a batch in the packer's terms.
type problem struct {
	*batch
	budget    budget
	resources usage // one dimension each
	items     []binpack.Item
	parcelsOf [][]*parcel // of each item
	wares     []ware
}

// ware is an offer as a bin.
type ware struct {
	binpack.Bin
	offer *machines.Offer
}

// scarcityWeights are what the use of an overdrawn limit is made to cost, as multiples of the bill.
var scarcityWeights = []float64{0.5, 4, 100}

// solve returns loads for all pieces. If the cheapest go over a limit, it pays more to use less of
// it. They may still go over; those that put most pods on the limits then come first.
func (b *batch) solve(ctx context.Context, left budget) ([]machineLoad, error) {
	p := &problem{batch: b, budget: left}
	p.listItems()
	p.listWares()
	loads, err := p.solveWith(ctx, p.wares)
	scarce := map[int]bool{}
	for _, weight := range scarcityWeights {
		if err != nil || !p.overdrawn(loads, scarce) {
			return loads, err
		}
		loads, err = p.solveWith(ctx, p.surcharged(loads, scarce, weight))
	}
	slices.SortStableFunc(loads, func(a, b machineLoad) int { return cmp.Compare(p.strainPerPod(a), p.strainPerPod(b)) })
	return loads, err
}

func (p *problem) listItems() {
	for _, parcel := range p.parcels {
		p.resources = p.resources.add(parcel.usage)
	}
	places := make(map[string]int, len(p.parcels))
	var key fingerprint
	for _, parcel := range p.parcels {
		class := p.classOf[parcel.option]
		key.bytes = key.bytes[:0]
		key.number(int64(class))
		key.usage(parcel.usage)
		for _, m := range parcel.marks {
			key.number(int64(m.Counter))
			key.number(int64(m.Adds))
			key.number(int64(m.Limit))
		}
		i, known := places[string(key.bytes)]
		if !known {
			i, places[string(key.bytes)] = len(p.items), len(p.items)
			item := binpack.Item{Size: make([]int64, len(p.resources)), Class: 1 << class, Marks: parcel.marks}
			for d, r := range p.resources {
				item.Size[d] = parcel.usage.of(r.name)
			}
			p.items, p.parcelsOf = append(p.items, item), append(p.parcelsOf, nil)
		}
		p.items[i].Count += parcel.pieces()
		p.parcelsOf[i] = append(p.parcelsOf[i], parcel)
	}
}

// leastCost stands in for a price of zero, with which the packer cannot compare bins.
const leastCost = 1e-6

// listWares leaves out each offer that takes no class beyond a cheaper one of its type.
func (p *problem) listWares() {
	index := p.pool.index
	usable := slices.Clone(p.budget.affordable)
	p.pool.keepLargeEnough(usable, nil)
	byType, byMarket := make([]binpack.Classes, index.Len()), make([]binpack.Classes, index.Markets())
	for i, c := range p.classes {
		for t := range c.selection.Types().All() {
			if usable.Has(t) {
				byType[t] |= 1 << i
			}
		}
		for m := range c.selection.Markets().All() {
			byMarket[m] |= 1 << i
		}
	}
	offers, listed, dearest := index.Offers(), make([][]int, index.Len()), 1.0
	for i := range offers {
		offer := &offers[i]
		takes := byType[offer.Type] & byMarket[offer.Market]
		if takes == 0 || slices.ContainsFunc(listed[offer.Type], func(w int) bool { return p.wares[w].Takes&takes == takes }) {
			continue
		}
		w := ware{binpack.Bin{Cost: max(offer.Price, leastCost), Takes: takes}, offer}
		if dearest = max(dearest, offer.Price); offer.PriceUnknown {
			w.Cost = unknownCost(index, offer.Type, dearest)
		}
		if earlier := listed[offer.Type]; earlier != nil {
			w.Room = p.wares[earlier[0]].Room
		} else {
			w.Room = p.roomOn(offer.Type)
		}
		listed[offer.Type], p.wares = append(listed[offer.Type], len(p.wares)), append(p.wares, w)
	}
}

// unknownCost is far above any known price, and grows with the machine, so that none is larger than needed.
func unknownCost(index *machines.Index, t int, dearest float64) float64 {
	cores := float64(index.Column(corev1.ResourceCPU).CapacityOf(t)) / 1000
	gibibytes := float64(index.Column(corev1.ResourceMemory).CapacityOf(t)) / (1 << 30)
	return 1000 * dearest * (1 + cores + gibibytes/4)
}

func (p *problem) roomOn(t int) []int64 {
	room, daemons := make([]int64, len(p.resources)), p.pool.overheadOf(t).usage
	for d, r := range p.resources {
		room[d] = p.pool.index.Column(r.name).AllocatableOf(t) - daemons.of(r.name)
	}
	return room
}

func (p *problem) solveWith(ctx context.Context, wares []ware) ([]machineLoad, error) {
	slices.SortStableFunc(wares, func(a, b ware) int { return cmp.Compare(a.Cost, b.Cost) })
	task := binpack.Problem{Items: p.items, Bins: make([]binpack.Bin, len(wares))}
	for i := range wares {
		task.Bins[i] = wares[i].Bin
	}
	packed, err := binpack.Solve(ctx, task)
	// The test slows the search several times, and most loads pass it anyway.
	if len(p.pool.minValues) > 0 {
		task.Accepts = p.keepsMinValues()
		if slices.ContainsFunc(packed, task.Refuses) {
			packed, err = binpack.Solve(ctx, task)
		}
	}
	// An item's pieces come from its parcels in turn.
	type cursor struct{ parcel, taken int }
	loads, cursors := make([]machineLoad, len(packed)), make([]cursor, len(p.items))
	for i, l := range packed {
		loads[i].offer = wares[l.Bin].offer
		for _, part := range l.Parts {
			for at, n := &cursors[part.Item], part.Count; n > 0; {
				from := p.parcelsOf[part.Item][at.parcel]
				s := share{from, min(n, from.pieces()-at.taken)}
				loads[i].shares, n = append(loads[i].shares, s), n-s.pieces
				if at.taken += s.pieces; at.taken == from.pieces() {
					*at = cursor{parcel: at.parcel + 1}
				}
			}
		}
	}
	return loads, err
}

// keepsMinValues returns a test of whether enough types hold a load.
func (p *problem) keepsMinValues() func(binpack.Classes, []int64) bool {
	common := map[binpack.Classes]parcelClass{}
	scratch, u := p.pool.allowed.Clone(), slices.Clone(p.resources)
	return func(classes binpack.Classes, total []int64) bool {
		all, known := common[classes]
		if !known {
			all.selection = p.pool.allowed.Clone()
			for i, c := range p.classes {
				if classes&(1<<i) != 0 {
					all.selection.And(c.selection)
					all.pins = append(all.pins, c.pins...)
				}
			}
			all.selection.KeepAvailable()
			common[classes] = all
		}
		for d := range u {
			u[d].amount = total[d]
		}
		scratch.Set(all.selection)
		return p.pool.keepHolding(scratch, u, p.budget, all.pins)
	}
}

func (a *allowance) usedBy(loads []machineLoad) (used float64) {
	for _, l := range loads {
		used += float64(a.cost(l.offer.Type))
	}
	return used
}

// overdrawn reports whether the loads go over a limit, and adds the place of each such to scarce.
func (p *problem) overdrawn(loads []machineLoad, scarce map[int]bool) (over bool) {
	for i, a := range p.budget.allowances {
		if a.usedBy(loads) > float64(a.left) {
			scarce[i], over = true, true
		}
	}
	return over
}

// surcharged returns the wares at prices under which the loads' use of each scarce limit costs
// weight times their bill.
func (p *problem) surcharged(loads []machineLoad, scarce map[int]bool, weight float64) []ware {
	wares, bill := slices.Clone(p.wares), 0.0
	for _, l := range loads {
		bill += p.wares[slices.IndexFunc(p.wares, func(w ware) bool { return w.offer == l.offer })].Cost
	}
	for i, a := range p.budget.allowances {
		if !scarce[i] {
			continue
		}
		rate := weight * bill / max(a.usedBy(loads), float64(a.left), 1)
		for j := range wares {
			wares[j].Cost += rate * float64(a.cost(wares[j].offer.Type))
		}
	}
	return wares
}

// strainPerPod is the largest share of a limit that a load takes, over its number of pods.
func (p *problem) strainPerPod(l machineLoad) float64 {
	strain, pods := 0.0, 0
	for _, a := range p.budget.allowances {
		strain = max(strain, float64(a.cost(l.offer.Type))/float64(max(a.left, 1)))
	}
	for _, s := range l.shares {
		pods += s.pieces * s.parcel.size
	}
	return strain / float64(pods)
}
