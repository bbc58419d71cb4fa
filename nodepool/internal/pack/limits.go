package pack

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// The simulation gives every pod its domain as if limits had no end. Where they do end, the packer would
// leave out whichever pods suit it: all those of one zone, say, or the pod that others follow. The
// rest would then break their rules, on machines bought for nothing. So the limits are rationed:
// each group gets the same share of its replicas, in the order in which the simulation placed them.

// buyAll buys machines for the items, and refuses the pods that get none.
func (k *packing) buyAll(items []*item) error {
	restore := k.checkpoint()
	left, err := k.buy(cloneItems(items))
	if short := k.poolsShortFor(left); err == nil && len(short) > 0 {
		restore()
		var contested, free []*item
		for _, p := range items {
			if k.dependsOn(p, short) {
				contested = append(contested, p)
			} else {
				free = append(free, p)
			}
		}
		err = k.ration(queueOf(contested))
		if err == nil {
			left, err = k.buy(free)
		}
	}
	if err != nil {
		return err
	}
	for _, p := range left {
		k.refuse(p)
	}
	k.nameClaims()
	return nil
}

// checkpoint returns a function that takes back all that is bought from now on.
func (k *packing) checkpoint() (restore func()) {
	budgets, outcomes, claims := maps.Clone(k.remaining), slices.Clone(k.outcomes), make([]NodeClaim, len(k.claims))
	for i, claim := range k.claims {
		claims[i] = *claim
	}
	return func() {
		maps.Copy(k.remaining, budgets)
		copy(k.outcomes, outcomes)
		k.claims = k.claims[:len(claims)]
		for i, claim := range k.claims {
			*claim = claims[i]
		}
	}
}

func cloneItems(items []*item) []*item {
	clones := make([]*item, len(items))
	for i, p := range items {
		clones[i] = p.clone()
	}
	return clones
}

// poolsShortFor returns the pools whose limits left out a pod that the simulation had placed.
func (k *packing) poolsShortFor(left []*item) map[*provision.Pool]bool {
	short := map[*provision.Pool]bool{}
	for _, p := range left {
		for _, o := range p.groups[0].options {
			if p.groups[0].simulated && len(o.Pool.Remaining.Limits) > 0 {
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

// queueEntry is the place in the queue of one piece of an item.
type queueEntry struct {
	item *item
	pods []int
	// share is the part of its group that comes before it.
	share float64
}

func queueOf(items []*item) (queue []queueEntry) {
	for _, p := range items {
		members := p.groups[0].members
		for piece := range slices.Chunk(p.pods, p.size) {
			before, _ := slices.BinarySearch(members, piece[0])
			queue = append(queue, queueEntry{p, piece, float64(before) / float64(len(members))})
		}
	}
	slices.SortStableFunc(queue, func(a, b queueEntry) int { return cmp.Compare(a.share, b.share) })
	return queue
}

// itemsOf gathers a stretch of the queue into new items.
func itemsOf(stretch []queueEntry) (items []*item) {
	gathered := map[*item]*item{}
	for _, t := range stretch {
		p := gathered[t.item]
		if p == nil {
			p = t.item.clone()
			p.pods, gathered[t.item], items = nil, p, append(items, p)
		}
		p.pods = append(p.pods, t.pods...)
	}
	return items
}

// ration serves the queue from its front. Once a group's piece finds no place, the rest of that
// group are refused with it, as their domains were chosen on the strength of its own.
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
		refusal := k.outcomes[first.pods[0]].refusal
		queue = slices.DeleteFunc(queue, func(t queueEntry) bool {
			alike := t.item.size == first.size && slices.Equal(t.item.groups, first.groups)
			if alike {
				k.refuseAll(t.pods, refusal)
			}
			return alike
		})
	}
	return nil
}

// serveFront places the longest stretch from the front of the queue that it can place whole.
func (k *packing) serveFront(queue []queueEntry) (served int, err error) {
	if first := itemsOf(queue[:1]); !k.route(first[0]) { // only spare room is left
		left, err := k.buy(first)
		return 1 - len(left), err
	}
	restore := k.checkpoint()
	served = 1
	for tooMany := len(queue) + 1; tooMany-served > 1; restore() {
		n := (served + tooMany) / 2
		switch left, err := k.buy(itemsOf(queue[:n])); {
		case err != nil:
			return 0, err
		case len(left) == 0:
			served = n
		default:
			tooMany = n
		}
	}
	left, err := k.buy(itemsOf(queue[:served]))
	return served - len(left), err // a longer stretch than one piece has been tried, and strands none
}
