package binpack

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

const (
	// dealtShare of a pattern is dealt as it comes. The rest of the bin is chosen to suit what was dealt.
	dealtShare = 0.6
	// lookahead is how many more members of each cluster are on offer for that choice.
	lookahead = 8
)

// dealer turns patterns over clusters into loads of real items.
type dealer struct {
	progress
	filler *filler
	rows   []Item
	values []float64 // of the rows
	queues [][]int   // each row's members that are left
	left   []int     // and how many pieces they hold
	taken  []int     // of each item, in the bin being filled
	parts  []int     // the items with a count in taken

	offer       []Item
	offerValues []float64
}

// packByClusters buys at least one bin, by the linear program over clusters of the items.
func (s *solver) packByClusters(at progress) progress {
	d := &dealer{progress: at, filler: s.filler, taken: make([]int, len(at.items))}
	for i, c := range clusters(at.items) {
		// The order must not follow size, so that any stretch of a queue is near the row's mean.
		slices.SortFunc(c.members, func(a, b int) int {
			return cmp.Or(cmp.Compare(binsNeeded(&at.items[b]), binsNeeded(&at.items[a])), cmp.Compare(bits.Reverse(uint(a)), bits.Reverse(uint(b))))
		})
		row := c.row(at.items, i)
		d.rows, d.queues, d.left = append(d.rows, row), append(d.queues, c.members), append(d.left, row.Count)
	}
	p := s.relax(d.rows, at.bins, nil)
	d.values = p.values
	used := p.solution()
	used[0].times = max(1, used[0].times)
	for _, u := range used {
		for n := u.whole(); n > 0 && s.ctx.Err() == nil; n-- {
			d.deal(u.pattern)
		}
	}
	if len(d.loads) == len(at.loads) { // the mean of a cluster can fit where none of its members does
		alone := s.bestAlone(d.items, 0, d.bins)
		return d.with(alone, d.items[0].Count)
	}
	return d.progress
}

func (d *dealer) deal(p pattern) {
	d.filler.start(p.bin)
	for row, n := range p.counts {
		if n > 0 {
			d.draw(row, int(math.Ceil(dealtShare*float64(n))))
		}
	}
	d.topUp(p)
	if len(d.parts) == 0 {
		return
	}
	bin := d.bins.cheapest(d.filler.classes, d.filler.total(), math.Inf(1))
	load := Load{Bin: bin.ID, Parts: make([]Part, len(d.parts))}
	for k, i := range d.parts {
		load.Parts[k], d.taken[i] = Part{d.ids[i], d.taken[i]}, 0
	}
	d.loads, d.cost, d.parts = append(d.loads, load), d.cost+bin.Cost, d.parts[:0]
}

// draw takes up to n pieces from the front of a row's queue, from each member by its share.
func (d *dealer) draw(row, n int) {
	queue, seen, misses := d.queues[row], 0, 0
	share := float64(n) / float64(max(1, d.left[row]))
	for ; seen < len(queue) && n > 0 && misses < lookahead; seen++ {
		item := &d.items[queue[seen]]
		added := d.filler.add(item, d.filler.room(item, min(n, item.Count, int(math.Ceil(share*float64(item.Count))))))
		n -= added
		if added == 0 {
			misses++
		}
		d.take(row, queue[seen], added)
	}
	d.dropSpent(row, seen)
}

// topUp fills the rest of the bin from the fronts of all queues.
func (d *dealer) topUp(p pattern) {
	d.offer, d.offerValues = d.offer[:0], d.offerValues[:0]
	front := func(row int) []int {
		return d.queues[row][:min(len(d.queues[row]), lookahead+p.counts[row]/4)]
	}
	for row := range d.rows {
		for _, i := range front(row) {
			d.offer, d.offerValues = append(d.offer, d.items[i]), append(d.offerValues, d.value(row, &d.items[i], p.bin))
		}
	}
	counts := make([]int, len(d.offer))
	d.filler.fill(d.offer, d.offerValues, counts)
	for row := range d.rows {
		members := front(row)
		for k, i := range members {
			d.take(row, i, counts[k])
		}
		counts = counts[len(members):]
		d.dropSpent(row, len(members))
	}
}

// value scales a row's price to one member, by how much of the bin each takes.
func (d *dealer) value(row int, item *Item, b *Bin) float64 {
	var own, mean float64
	for dim, room := range b.Room {
		own, mean = own+float64(item.Size[dim])/(float64(room)+1), mean+float64(d.rows[row].Size[dim])/(float64(room)+1)
	}
	return max(d.values[row], tolerance*b.Cost) * own / mean
}

func (d *dealer) take(row, item, n int) {
	if n > 0 && d.taken[item] == 0 {
		d.parts = append(d.parts, item)
	}
	d.taken[item] += n
	d.items[item].Count -= n
	d.left[row] -= n
}

// dropSpent removes the members that are used up from the first n of a queue, and keeps the order.
func (d *dealer) dropSpent(row, n int) {
	queue, first := d.queues[row], n
	for k := n - 1; k >= 0; k-- {
		if d.items[queue[k]].Count > 0 {
			first--
			queue[first] = queue[k]
		}
	}
	d.queues[row] = queue[first:]
}
