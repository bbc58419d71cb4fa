package pack

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// The simulation gives every pod its domain as if limits had no end. Where they do end, the packer would
// leave out whichever pods suit it: all those of one zone, say, or the pod that others have affinity for.
// The rest would then break their rules, on machines bought for nothing. So the limits are rationed:
// each group gets the same share of its replicas, in the order in which the simulation placed them.

// buyAll buys machines for the items, and refuses the pods that get none.
func (k *packing) buyAll(items []*item) error {
	start := k.save()
	left, err := k.buy(cloneItems(items))
	if short := poolsShortFor(left); err == nil && len(short) > 0 {
		left, err = k.buyAgain(start, items, short, left)
	}
	for _, p := range left {
		k.refuse(p)
	}
	return err
}

// buyAgain serves first the items that only the pools whose limits ran out can serve.
func (k *packing) buyAgain(start checkpoint, items []*item, short map[*provision.Pool]bool, left []*item) ([]*item, error) {
	first := k.save()
	k.restore(start)
	var contested, free []*item
	for _, p := range items {
		if k.dependsOn(p, short) {
			contested = append(contested, p)
		} else {
			free = append(free, p)
		}
	}
	if !slices.ContainsFunc(left, func(p *item) bool { return p.groups[0].simulated }) {
		if len(free) == 0 {
			k.restore(first)
			return left, nil
		}
		return k.buyInTurn(contested, free, first, left)
	}
	for _, queue := range k.queuesOf(contested) {
		if err := k.ration(queue); err != nil {
			return nil, err
		}
	}
	return k.buy(free)
}

// buyInTurn is for pods that the packer may leave out as it likes. It falls back on the first try if the
// second leaves out one that others depend on.
func (k *packing) buyInTurn(contested, free []*item, first checkpoint, leftAtFirst []*item) ([]*item, error) {
	left, err := k.buy(contested)
	if err != nil {
		return nil, err
	}
	more, err := k.buy(free)
	left = append(left, more...)
	if slices.ContainsFunc(left, func(p *item) bool { return p.groups[0].simulated }) {
		k.restore(first)
		return leftAtFirst, err
	}
	return left, err
}

// checkpoint is all that buying changes.
type checkpoint struct {
	capacity
	outcomes []Outcome
	claims   []*NodeClaim
	contents []NodeClaim
}

// save is free while no pool has limits, as nothing is then taken back.
func (k *packing) save() checkpoint {
	if !slices.ContainsFunc(k.Pools, func(p *provision.Pool) bool { return len(p.Limits) > 0 }) {
		return checkpoint{}
	}
	c := checkpoint{k.clone(), slices.Clone(k.outcomes), slices.Clone(k.claims), make([]NodeClaim, len(k.claims))}
	for i, claim := range k.claims {
		c.contents[i] = *claim
	}
	return c
}

func (k *packing) restore(c checkpoint) {
	// Refusals share the map of what remains, so as to speak of the plan as it ends.
	maps.Copy(k.remaining, c.remaining)
	copy(k.outcomes, c.outcomes)
	k.reservations, k.claims = c.reservations, slices.Clone(c.claims)
	for i, claim := range k.claims {
		*claim = c.contents[i]
	}
}

func cloneItems(items []*item) []*item {
	clones := make([]*item, len(items))
	for i, p := range items {
		clones[i] = p.clone()
	}
	return clones
}

// poolsShortFor returns the pools whose limits may have left out these items.
func poolsShortFor(left []*item) map[*provision.Pool]bool {
	short := map[*provision.Pool]bool{}
	for _, p := range left {
		for _, o := range p.groups[0].options {
			if len(o.Pool.Limits) > 0 {
				short[o.Pool] = true
			}
		}
	}
	return short
}

// dependsOn reports whether only those pools serve the item.
func (k *packing) dependsOn(p *item, pools map[*provision.Pool]bool) bool {
	return !slices.ContainsFunc(p.groups[0].options, func(o *provision.Option) bool {
		return !pools[o.Pool] && k.routeFrom(with(o, p.pins), p, p.groups[1:]) != nil
	})
}

// queueEntry is one piece of an item.
type queueEntry struct {
	item *item
	pods []int
	// share is the part of its group that comes before it.
	share float64
}

// queuesOf returns a queue for each pool that items would go to first, the lightest pool first: its pods
// have the fewest pools left to try. All the items of a group are in one queue.
func (k *packing) queuesOf(items []*item) [][]queueEntry {
	queues, queueOf := make([][]queueEntry, len(k.Pools)+1), map[*podGroup]int{}
	for _, p := range items {
		g := p.groups[0]
		if _, known := queueOf[g]; !known {
			queueOf[g] = len(k.Pools)
			if k.route(p) {
				queueOf[g] = len(k.Pools) - 1 - slices.Index(k.Pools, p.option.Pool)
			}
		}
		for piece := range slices.Chunk(p.pods, p.size) {
			before, _ := slices.BinarySearch(g.members, piece[0])
			queues[queueOf[g]] = append(queues[queueOf[g]], queueEntry{p, piece, float64(before) / float64(len(g.members))})
		}
	}
	for _, queue := range queues {
		slices.SortStableFunc(queue, func(a, b queueEntry) int { return cmp.Compare(a.share, b.share) })
	}
	return queues
}

// itemsOf gathers a stretch of a queue into new items.
func itemsOf(stretch []queueEntry) (items []*item) {
	gathered := map[*item]*item{}
	for _, e := range stretch {
		p := gathered[e.item]
		if p == nil {
			p = e.item.clone()
			p.pods, gathered[e.item], items = nil, p, append(items, p)
		}
		p.pods = append(p.pods, e.pods...)
	}
	return items
}

// ration serves a queue from its front. Once a group's piece finds no place, the rest of that group are
// refused with it, as their domains were chosen on the strength of its own.
func (k *packing) ration(queue []queueEntry) error {
	for len(queue) > 0 {
		served, err := k.serveFront(queue)
		if err != nil {
			return err
		}
		queue = queue[served:]
		if served > 0 {
			continue
		}
		first := itemsOf(queue[:1])[0]
		k.refuse(first)
		refusal := k.outcomes[first.pods[0]].Refusal
		queue = slices.DeleteFunc(queue, func(e queueEntry) bool {
			alike := e.item.size == first.size && slices.Equal(e.item.groups, first.groups)
			if alike {
				k.refuseAll(e.pods, refusal)
			}
			return alike
		})
	}
	return nil
}

// searchPrecision is how near, as a fraction, the search for the longest stretch comes to it. What
// that leaves of the limits goes to the next search.
const searchPrecision = 64

// serveFront places nearly the longest stretch from the front of the queue that it can place whole. Each
// try packs it all, so the search starts from the most that the limits could hold, and steps down.
func (k *packing) serveFront(queue []queueEntry) (served int, err error) {
	first := itemsOf(queue[:1])
	if !k.route(first[0]) { // only spare room is left
		left, err := k.buy(first)
		return 1 - len(left), err
	}
	start := k.save()
	best := start
	n := mostWithin(queue, k.remaining[first[0].option.Pool])
	precision := max(1, n/searchPrecision)
	for tooMany, step := len(queue)+1, precision; ; step *= 2 {
		left, err := k.buy(itemsOf(queue[:n]))
		switch {
		case err != nil:
			return 0, err
		case len(left) == 0:
			served, best = n, k.save()
		default:
			tooMany = n
		}
		if served > 0 && (tooMany > len(queue) || tooMany-served <= precision) || tooMany == 1 {
			k.restore(best)
			return served, nil
		}
		k.restore(start)
		if served > 0 {
			n = (served + tooMany) / 2
		} else {
			n = max(1, n-max(step, piecesOf(left)))
		}
	}
}

func piecesOf(items []*item) (n int) {
	for _, p := range items {
		n += p.pieces()
	}
	return n
}

// mostWithin returns how many entries, but at least one, request no more than the limits leave.
func mostWithin(queue []queueEntry, remaining provision.Remaining) int {
	var total provision.Resources
	for i, e := range queue {
		total = total.Add(e.item.requests)
		if slices.ContainsFunc(remaining.Limits, func(l provision.Limit) bool { return total.Of(l.Name) > l.Left }) {
			return max(1, i)
		}
	}
	return len(queue)
}
