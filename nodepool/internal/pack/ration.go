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
func (b *buyer) buyAll(items []*item) {
	start := b.save()
	left := b.buy(cloneItems(items))
	if short := poolsShortFor(left); len(short) > 0 && b.ctx.Err() == nil {
		left = b.buyAgain(start, items, short, left)
	}
	for _, it := range left {
		if b.ctx.Err() == nil {
			b.refuse(it)
		}
	}
}

// buyAgain serves first the items that only the pools whose limits ran out can serve.
func (b *buyer) buyAgain(start checkpoint, items []*item, short map[*provision.Pool]bool, left []*item) []*item {
	first := b.save()
	b.restore(start)
	var contested, free []*item
	for _, it := range items {
		if b.dependsOn(it, short) {
			contested = append(contested, it)
		} else {
			free = append(free, it)
		}
	}
	simulated := func(it *item) bool { return it.groups[0].simulated }
	if slices.ContainsFunc(left, simulated) {
		for _, queue := range b.queuesOf(contested) {
			b.ration(queue)
		}
		return b.buy(free)
	}
	// The packer may leave out these pods as it likes. The first try stands if no item can give way, or if
	// the second leaves out a pod that others depend on.
	if len(free) > 0 {
		again := b.buy(contested)
		again = append(again, b.buy(free)...)
		if !slices.ContainsFunc(again, simulated) {
			return again
		}
	}
	b.restore(first)
	return left
}

// checkpoint is all that buying changes.
type checkpoint struct {
	left     capacity
	outcomes []Outcome
	claims   []*NodeClaim
	contents []NodeClaim
}

// save is free while no pool has limits, as nothing is then taken back.
func (b *buyer) save() checkpoint {
	if !b.limited {
		return checkpoint{}
	}
	c := checkpoint{b.left.clone(), slices.Clone(b.outcomes), slices.Clone(b.claims), make([]NodeClaim, len(b.claims))}
	for i, claim := range b.claims {
		c.contents[i] = *claim
	}
	return c
}

func (b *buyer) restore(c checkpoint) {
	// Refusals share the map of what remains, so as to speak of the plan as it ends.
	maps.Copy(b.left.remaining, c.left.remaining)
	copy(b.outcomes, c.outcomes)
	b.left.reservations, b.claims = c.left.reservations, slices.Clone(c.claims)
	for i, claim := range b.claims {
		*claim = c.contents[i]
	}
}

func cloneItems(items []*item) []*item {
	clones := make([]*item, len(items))
	for i, it := range items {
		clones[i] = it.clone()
	}
	return clones
}

// poolsShortFor returns the pools whose limits may have left out these items.
func poolsShortFor(left []*item) map[*provision.Pool]bool {
	short := map[*provision.Pool]bool{}
	for _, it := range left {
		for _, o := range it.groups[0].options {
			if len(o.Pool.Limits) > 0 {
				short[o.Pool] = true
			}
		}
	}
	return short
}

// dependsOn reports whether only those pools serve the item.
func (b *buyer) dependsOn(it *item, pools map[*provision.Pool]bool) bool {
	return !slices.ContainsFunc(it.groups[0].options, func(o *provision.Option) bool {
		return !pools[o.Pool] && b.routeFrom(with(o, it.pins), it, it.groups[1:]) != nil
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
func (b *buyer) queuesOf(items []*item) [][]queueEntry {
	queues, queueOf := make([][]queueEntry, len(b.pools)+1), map[*podGroup]int{}
	for _, it := range items {
		g := it.groups[0]
		if _, known := queueOf[g]; !known {
			queueOf[g] = len(b.pools)
			if b.route(it) {
				queueOf[g] = len(b.pools) - 1 - slices.Index(b.pools, it.option.Pool)
			}
		}
		for piece := range slices.Chunk(it.pods, it.size) {
			before, _ := slices.BinarySearch(g.members, piece[0])
			queues[queueOf[g]] = append(queues[queueOf[g]], queueEntry{it, piece, float64(before) / float64(len(g.members))})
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
		it := gathered[e.item]
		if it == nil {
			it = e.item.clone()
			it.pods, gathered[e.item], items = nil, it, append(items, it)
		}
		it.pods = append(it.pods, e.pods...)
	}
	return items
}

// ration serves a queue from its front. Once a group's piece finds no place, the rest of that group are
// refused with it, as their domains were chosen on the strength of its own.
func (b *buyer) ration(queue []queueEntry) {
	for len(queue) > 0 && b.ctx.Err() == nil {
		served := b.serveFront(queue)
		queue = queue[served:]
		if served > 0 {
			continue
		}
		first := itemsOf(queue[:1])[0]
		b.refuse(first)
		refusal := b.outcomes[first.pods[0]].Refusal
		queue = slices.DeleteFunc(queue, func(e queueEntry) bool {
			alike := e.item.size == first.size && slices.Equal(e.item.groups, first.groups)
			if alike {
				b.refuseAll(e.pods, refusal)
			}
			return alike
		})
	}
}

// searchPrecision is how near, as a fraction, the search for the longest stretch comes to it. What
// that leaves of the limits goes to the next search.
const searchPrecision = 64

// serveFront places nearly the longest stretch from the front of the queue that it can place whole. Each
// try packs it all, so the search starts from the most that the limits could hold, and steps down.
func (b *buyer) serveFront(queue []queueEntry) (served int) {
	first := itemsOf(queue[:1])
	if !b.route(first[0]) { // only spare room is left
		return 1 - len(b.buy(first))
	}
	start := b.save()
	best := start
	n := mostWithin(queue, b.left.remaining[first[0].option.Pool])
	precision := max(1, n/searchPrecision)
	for tooMany, step := len(queue)+1, precision; ; step *= 2 {
		left := b.buy(itemsOf(queue[:n]))
		if len(left) == 0 {
			served, best = n, b.save()
		} else {
			tooMany = n
		}
		if served > 0 && (tooMany > len(queue) || tooMany-served <= precision) || tooMany == 1 {
			b.restore(best)
			return served
		}
		b.restore(start)
		if served > 0 {
			n = (served + tooMany) / 2
		} else {
			n = max(1, n-max(step, piecesOf(left)))
		}
	}
}

func piecesOf(items []*item) (n int) {
	for _, it := range items {
		n += it.pieces()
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
