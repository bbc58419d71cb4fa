package pack

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// batch is items of one pool that make one bin-packing problem: they agree on the pool's own
// labels, and fall into few classes.
type batch struct {
	pool     *provision.Pool
	items    []*item
	ownRules []provision.Requirement
	classes  []itemClass
	classOf  map[*provision.Option]int
}

// itemClass is the items that the same offerings suit.
type itemClass struct {
	selection machines.Selection
	lowered   []provision.MinValues
}

func (c itemClass) has(it *item) bool {
	s := it.option.Types
	return slices.Equal(c.selection.Types(), s.Types()) && slices.Equal(c.selection.Markets(), s.Markets()) &&
		slices.Equal(c.lowered, it.lowered)
}

func batchesOf(pool *provision.Pool, items []*item) (batches []*batch) {
	for _, it := range items {
		if it.option.Pool == pool && !slices.ContainsFunc(batches, func(b *batch) bool { return b.admit(it) }) {
			b := &batch{pool: pool, classOf: map[*provision.Option]int{}}
			b.admit(it)
			batches = append(batches, b)
		}
	}
	return batches
}

// admit adds the item if it can. An empty batch admits any.
func (b *batch) admit(it *item) bool {
	if _, known := b.classOf[it.option]; !known {
		class := slices.IndexFunc(b.classes, func(c itemClass) bool { return c.has(it) })
		if class < 0 && len(b.classes) == binpack.MaxClasses {
			return false
		}
		own := slices.Clip(b.ownRules)
		for _, r := range it.option.Requirements {
			if !b.pool.Decides(r.Key) && r.Key != corev1.LabelHostname {
				own = append(own, r)
				if !b.pool.Permits(&r, own) {
					return false
				}
			}
		}
		if class < 0 {
			class, b.classes = len(b.classes), append(b.classes, itemClass{it.option.Types, it.lowered})
		}
		b.classOf[it.option], b.ownRules = class, own
	}
	b.items = append(b.items, it)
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
	remaining  provision.Remaining
	resources  provision.Resources // one dimension each
	rows       []binpack.Item
	itemsOfRow [][]*item
	bins       []binpack.Bin // whose IDs are places among the pool's offers
}

// scarcityWeights are what the use of an overdrawn limit is made to cost, as multiples of the bill.
var scarcityWeights = []float64{0.5, 4, 100}

// solve returns loads for all pieces. If the cheapest go over a limit, it pays more to use less of
// it. They may still go over; those that put most pods on the limits then come first.
func (b *batch) solve(ctx context.Context, left provision.Remaining) ([]machineLoad, error) {
	if len(b.items) == 0 {
		return nil, nil
	}
	p := &problem{batch: b, remaining: left}
	p.listRows()
	p.listBins()
	loads, err := p.solveWith(ctx, p.bins)
	scarce := map[int]bool{}
	for _, weight := range scarcityWeights {
		if err != nil || !p.overdrawn(loads, scarce) {
			return reservedFirst(loads), err
		}
		loads, err = p.solveWith(ctx, p.surcharged(loads, scarce, weight))
	}
	slices.SortStableFunc(loads, func(a, b machineLoad) int { return cmp.Compare(p.limitPerPod(a), p.limitPerPod(b)) })
	return loads, err
}

// reservedFirst puts the loads on reserved capacity before the others, the fullest first, as there may
// not be a slot for each.
func reservedFirst(loads []machineLoad) []machineLoad {
	worth := func(l machineLoad) (cpu int64) {
		if l.offer.ReservationID == "" {
			return -1
		}
		for _, s := range l.shares {
			cpu += int64(s.pieces) * s.item.requests.Of(corev1.ResourceCPU)
		}
		return cpu
	}
	slices.SortStableFunc(loads, func(a, b machineLoad) int { return cmp.Compare(worth(b), worth(a)) })
	return loads
}

func (p *problem) listRows() {
	for _, it := range p.items {
		p.resources = p.resources.Add(it.requests)
	}
	places := make(map[string]int, len(p.items))
	var key []byte
	for _, it := range p.items {
		class := p.classOf[it.option]
		key = binary.AppendVarint(key[:0], int64(class))
		for _, r := range p.resources {
			key = binary.AppendVarint(key, it.requests.Of(r.Name))
		}
		for _, m := range it.marks {
			key = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(key, int64(m.Counter)), int64(m.Adds)), int64(m.Limit))
		}
		i, known := places[string(key)]
		if !known {
			i, places[string(key)] = len(p.rows), len(p.rows)
			row := binpack.Item{Size: make([]int64, len(p.resources)), Class: 1 << class, Marks: it.marks}
			for d, r := range p.resources {
				row.Size[d] = it.requests.Of(r.Name)
			}
			p.rows, p.itemsOfRow = append(p.rows, row), append(p.itemsOfRow, nil)
		}
		p.rows[i].Count += it.pieces()
		p.itemsOfRow[i] = append(p.itemsOfRow[i], it)
	}
}

// leastCost stands in for a price of zero, with which the packer cannot compare bins.
const leastCost = 1e-6

// listBins leaves out each offer that takes no class beyond a cheaper one of its type, and those that
// the provider would pass over.
func (p *problem) listBins() {
	index := p.pool.Index
	// Whether minValues holds is asked of each load.
	launchable := p.pool.NewOption()
	launchable.Filter(provision.Request{Resources: provision.Resources{{Name: corev1.ResourcePods, Amount: 1}}, Remaining: &p.remaining})
	usable := launchable.Types.Types()
	byType, byMarket := make([]binpack.Classes, index.Len()), make([]binpack.Classes, index.Markets())
	for i, c := range p.classes {
		for t := range c.selection.Types().All() {
			if usable.Has(t) {
				byType[t] |= 1 << i
			}
		}
		for m := range c.selection.Markets().All() {
			if launchable.Types.Markets().Has(m) {
				byMarket[m] |= 1 << i
			}
		}
	}
	// The offers that are kept of one type form a chain, by their places in kept counted from 1.
	type link struct {
		offer, earlier int32
		takes          binpack.Classes
	}
	kept, latest := make([]link, 0, 2*usable.Count()), make([]int32, index.Len())
	ordinary := !slices.ContainsFunc(p.items, func(it *item) bool { return !it.ordinary })
	for i, offer := range index.Offers() {
		takes := byType[offer.Type] & byMarket[offer.Market]
		covered := takes == 0 || ordinary && !p.pool.Preferred.Has(offer.Type) && offer.ReservationID == ""
		for at := latest[offer.Type]; at > 0 && !covered; at = kept[at-1].earlier {
			covered = kept[at-1].takes&takes == takes
		}
		if !covered {
			kept = append(kept, link{int32(i), latest[offer.Type], takes})
			latest[offer.Type] = int32(len(kept))
		}
	}
	p.bins = make([]binpack.Bin, len(kept))
	for i, l := range kept {
		p.bins[i] = binpack.Bin{ID: int(l.offer), Takes: l.takes}
	}
	p.measureBins()
}

// measureBins gives each its cost, and what its type has of each resource beside its daemons.
func (p *problem) measureBins() {
	index, dims, dearest := p.pool.Index, len(p.resources), 1.0
	columns := make([]*machines.Column, dims)
	for d, r := range p.resources {
		columns[d] = index.Column(r.Name)
	}
	rooms := make([]int64, dims*len(p.bins))
	for i := range p.bins {
		bin := &p.bins[i]
		offer := p.offerOf(bin.ID)
		bin.Cost, bin.Room, dearest = max(offer.Price, leastCost), rooms[i*dims:][:dims], max(dearest, offer.Price)
		if offer.PriceUnknown {
			bin.Cost = unknownCost(index, offer.Type, dearest)
		}
		daemons := p.pool.OverheadOf(offer.Type).Requests
		for d, r := range p.resources {
			bin.Room[d] = columns[d].AllocatableOf(offer.Type) - daemons.Of(r.Name)
		}
	}
}

func (p *problem) offerOf(bin int) *machines.Offer { return &p.pool.Index.Offers()[bin] }

// unknownCost is far above any known price, and grows with the machine, so that none is larger than needed.
func unknownCost(index *machines.Index, t int, dearest float64) float64 {
	cores := float64(index.Column(corev1.ResourceCPU).CapacityOf(t)) / 1000
	gibibytes := float64(index.Column(corev1.ResourceMemory).CapacityOf(t)) / (1 << 30)
	return 1000 * dearest * (1 + cores + gibibytes/4)
}

func (p *problem) solveWith(ctx context.Context, bins []binpack.Bin) ([]machineLoad, error) {
	if byCost := func(a, b binpack.Bin) int { return cmp.Compare(a.Cost, b.Cost) }; !slices.IsSortedFunc(bins, byCost) {
		slices.SortStableFunc(bins, byCost)
	}
	task := binpack.Problem{Items: p.rows, Bins: bins}
	packed, err := binpack.Solve(ctx, task)
	// The test slows the search several times, and most loads pass it anyway.
	if len(p.pool.MinValues) > 0 {
		task.Accepts = p.keepsMinValues()
		if slices.ContainsFunc(packed, task.Refuses) {
			packed, err = binpack.Solve(ctx, task)
		}
	}
	// A row's pieces come from its items in turn.
	type cursor struct{ item, taken int }
	loads, cursors := make([]machineLoad, len(packed)), make([]cursor, len(p.rows))
	for i, l := range packed {
		loads[i].offer = p.offerOf(l.Bin)
		for _, part := range l.Parts {
			for at, n := &cursors[part.Item], part.Count; n > 0; {
				from := p.itemsOfRow[part.Item][at.item]
				s := share{from, min(n, from.pieces()-at.taken)}
				loads[i].shares, n = append(loads[i].shares, s), n-s.pieces
				at.taken += s.pieces
				if at.taken == from.pieces() {
					*at = cursor{item: at.item + 1}
				}
			}
		}
	}
	return loads, err
}

// keepsMinValues returns a test of whether enough types hold a load.
func (p *problem) keepsMinValues() func(binpack.Classes, []int64) bool {
	common := map[binpack.Classes]itemClass{}
	scratch, requests := p.pool.NewOption(), slices.Clone(p.resources)
	return func(classes binpack.Classes, total []int64) bool {
		all, known := common[classes]
		if !known {
			all.selection = p.pool.Allowed.Clone()
			for i, c := range p.classes {
				if classes&(1<<i) != 0 {
					all.selection.And(c.selection)
					all.lowered = append(all.lowered, c.lowered...)
				}
			}
			common[classes] = all
		}
		for d := range requests {
			requests[d].Amount = total[d]
		}
		scratch.Types.Set(all.selection)
		return scratch.Filter(provision.Request{Resources: requests, Remaining: &p.remaining, Lowered: all.lowered})
	}
}

func usedBy(limit *provision.Limit, loads []machineLoad) (used float64) {
	for _, l := range loads {
		used += float64(limit.Cost(l.offer.Type))
	}
	return used
}

// overdrawn reports whether the loads go over a limit, and adds the place of each such to scarce.
func (p *problem) overdrawn(loads []machineLoad, scarce map[int]bool) (over bool) {
	for i, limit := range p.remaining.Limits {
		if usedBy(&limit, loads) > float64(limit.Left) {
			scarce[i], over = true, true
		}
	}
	return over
}

// surcharged returns the bins at prices under which the loads' use of each scarce limit costs
// weight times their bill.
func (p *problem) surcharged(loads []machineLoad, scarce map[int]bool, weight float64) []binpack.Bin {
	bins, bill := slices.Clone(p.bins), 0.0
	for _, l := range loads {
		bill += p.bins[slices.IndexFunc(p.bins, func(bin binpack.Bin) bool { return p.offerOf(bin.ID) == l.offer })].Cost
	}
	for i, limit := range p.remaining.Limits {
		if !scarce[i] {
			continue
		}
		rate := weight * bill / max(usedBy(&limit, loads), float64(limit.Left), 1)
		for j := range bins {
			bins[j].Cost += rate * float64(limit.Cost(p.offerOf(bins[j].ID).Type))
		}
	}
	return bins
}

// limitPerPod is the largest share of a limit that a load takes, over its number of pods.
func (p *problem) limitPerPod(l machineLoad) float64 {
	largest, pods := 0.0, 0
	for _, limit := range p.remaining.Limits {
		largest = max(largest, float64(limit.Cost(l.offer.Type))/float64(max(limit.Left, 1)))
	}
	for _, s := range l.shares {
		pods += s.pieces * s.item.size
	}
	return largest / float64(pods)
}
