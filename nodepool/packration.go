package nodepool

import (
	"cmp"
	"maps"
	"slices"
)

// The dry run gives every pod its domain as if limits had no end. Where they do end, the packer would
// leave out whichever pods suit it: all those of one zone, say, or the pod that others follow. The
// rest would then break their rules, on machines bought for nothing. So the limits are rationed:
// each cohort gets the same share of its replicas, in the order in which the dry run placed them.

// procure buys machines for the parcels, and refuses the pods that get none.
func (k *packing) procure(parcels []*parcel) error {
	restore := k.checkpoint()
	stranded, err := k.buy(cloneParcels(parcels))
	if short := k.poolsShortFor(stranded); err == nil && len(short) > 0 {
		restore()
		var contested, free []*parcel
		for _, p := range parcels {
			if k.dependsOn(p, short) {
				contested = append(contested, p)
			} else {
				free = append(free, p)
			}
		}
		if err = k.ration(queueOf(contested)); err == nil {
			stranded, err = k.buy(free)
		}
	}
	if err != nil {
		return err
	}
	for _, p := range stranded {
		k.refuse(p)
	}
	k.nameClaims()
	return nil
}

// checkpoint returns a function that takes back all that is bought from now on.
func (k *packing) checkpoint() (restore func()) {
	budgets, fates, purchases := maps.Clone(k.budgets), slices.Clone(k.fates), make([]purchase, len(k.purchases))
	for i, bought := range k.purchases {
		purchases[i] = *bought
	}
	return func() {
		maps.Copy(k.budgets, budgets)
		copy(k.fates, fates)
		k.purchases = k.purchases[:len(purchases)]
		for i, bought := range k.purchases {
			*bought = purchases[i]
		}
	}
}

func cloneParcels(parcels []*parcel) []*parcel {
	clones := make([]*parcel, len(parcels))
	for i, p := range parcels {
		clones[i] = clonePointer(p)
	}
	return clones
}

// poolsShortFor returns the pools whose limits left out a pod that the dry run had placed.
func (k *packing) poolsShortFor(stranded []*parcel) map[*pool]bool {
	short := map[*pool]bool{}
	for _, p := range stranded {
		for _, o := range p.cohorts[0].options {
			if p.cohorts[0].rehearsed && len(o.pool.budget.allowances) > 0 {
				short[o.pool] = true
			}
		}
	}
	return short
}

// dependsOn reports whether only those pools serve the parcel.
func (k *packing) dependsOn(p *parcel, pools map[*pool]bool) bool {
	return !slices.ContainsFunc(p.cohorts[0].options, func(o *option) bool {
		return !pools[o.pool] && k.routeFrom(o.with(p.pins), p, p.cohorts[1:]) != nil
	})
}

// ticket is the place in the queue of one piece of a parcel.
type ticket struct {
	parcel *parcel
	pods   []int
	// share is the part of its cohort that comes before it.
	share float64
}

func queueOf(parcels []*parcel) (queue []ticket) {
	for _, p := range parcels {
		members := p.cohorts[0].members
		for piece := range slices.Chunk(p.pods, p.size) {
			before, _ := slices.BinarySearch(members, piece[0])
			queue = append(queue, ticket{p, piece, float64(before) / float64(len(members))})
		}
	}
	slices.SortStableFunc(queue, func(a, b ticket) int { return cmp.Compare(a.share, b.share) })
	return queue
}

// parcelsOf gathers a stretch of the queue into new parcels.
func parcelsOf(stretch []ticket) (parcels []*parcel) {
	gathered := map[*parcel]*parcel{}
	for _, t := range stretch {
		p := gathered[t.parcel]
		if p == nil {
			p = clonePointer(t.parcel)
			p.pods, gathered[t.parcel], parcels = nil, p, append(parcels, p)
		}
		p.pods = append(p.pods, t.pods...)
	}
	return parcels
}

// ration serves the queue from its front. Once a cohort's piece finds no place, the rest of that
// cohort are refused with it, as their domains were chosen on the strength of its own.
func (k *packing) ration(queue []ticket) error {
	for len(queue) > 0 {
		served, err := k.serveFront(queue)
		if err != nil {
			return err
		}
		if queue = queue[served:]; served > 0 {
			continue
		}
		first := parcelsOf(queue[:1])[0]
		k.refuse(first)
		refusal := k.fates[first.pods[0]].refusal
		queue = slices.DeleteFunc(queue, func(t ticket) bool {
			alike := t.parcel.size == first.size && slices.Equal(t.parcel.cohorts, first.cohorts)
			if alike {
				k.refuseAll(t.pods, refusal)
			}
			return alike
		})
	}
	return nil
}

// serveFront places the longest stretch from the front of the queue that it can place whole.
func (k *packing) serveFront(queue []ticket) (served int, err error) {
	if first := parcelsOf(queue[:1]); !k.route(first[0]) { // only spare room is left
		stranded, err := k.buy(first)
		return 1 - len(stranded), err
	}
	restore := k.checkpoint()
	served = 1
	for tooMany := len(queue) + 1; tooMany-served > 1; restore() {
		n := (served + tooMany) / 2
		switch stranded, err := k.buy(parcelsOf(queue[:n])); {
		case err != nil:
			return 0, err
		case len(stranded) == 0:
			served = n
		default:
			tooMany = n
		}
	}
	stranded, err := k.buy(parcelsOf(queue[:served]))
	return served - len(stranded), err // a longer stretch than one piece has been tried, and strands none
}
