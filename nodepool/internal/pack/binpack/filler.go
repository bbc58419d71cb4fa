package binpack

import "math"

// filler is one bin being filled. It is reused, so that trying a bin allocates nothing.
type filler struct {
	accepts func(Classes, []int64) bool
	bin     *Bin
	free    []int64
	classes Classes
	pieces  int
	tally   Tally

	trial   []int64
	perUnit []float64
	open    []int
}

func newFiller(p *Problem) *filler {
	dims := len(p.Items[0].Size)
	return &filler{accepts: p.Accepts, free: make([]int64, dims), trial: make([]int64, dims), perUnit: make([]float64, dims)}
}

func (f *filler) start(b *Bin) {
	f.bin, f.classes, f.pieces = b, 0, 0
	copy(f.free, b.Room)
	f.tally.reset()
}

// room returns how many of the item the bin has space for, up to most.
func (f *filler) room(item *Item, most int) int {
	if f.bin.Takes&item.Class == 0 {
		return 0
	}
	for d, size := range item.Size {
		if float64(size)*float64(most) >= float64(f.free[d]) && size > 0 {
			most = int(min(int64(most), f.free[d]/size))
		}
	}
	return f.tally.Room(item.Marks, most)
}

// add puts in as many as are accepted of n items for which there is room, and returns that number.
func (f *filler) add(item *Item, n int) int {
	for f.accepts != nil && n > 0 && f.pieces+n > 1 && !f.accepts(f.classes|item.Class, f.totalWith(item, n)) {
		n /= 2
	}
	if n == 0 {
		return 0
	}
	for d, size := range item.Size {
		f.free[d] -= size * int64(n)
	}
	f.classes |= item.Class
	f.pieces += n
	f.tally.Add(item.Marks, n)
	return n
}

func (f *filler) totalWith(item *Item, n int) []int64 {
	for d, size := range item.Size {
		f.trial[d] = f.bin.Room[d] - f.free[d] + size*int64(n)
	}
	return f.trial
}

// total is valid until the next call on the filler.
func (f *filler) total() []int64 {
	for d := range f.trial {
		f.trial[d] = f.bin.Room[d] - f.free[d]
	}
	return f.trial
}

// fill adds to counts the items that give the bin a high worth.
//
// Each step picks the item that would be worth most if it alone took up the free room, and adds
// only some of what fits. So the choice turns to other items as the shape of the room changes.
func (f *filler) fill(items []Item, values []float64, counts []int) {
	open := f.open[:0]
	for i := range items {
		if values[i] > 0 && items[i].Class&f.bin.Takes != 0 && counts[i] < items[i].Count {
			open = append(open, i)
		}
	}
	f.open = open
	for {
		var best int
		best, open = f.mostPromising(items, values, open)
		if best < 0 {
			return
		}
		i := open[best]
		fits := f.room(&items[i], math.MaxInt32)
		added := f.add(&items[i], min((fits+1)/2, items[i].Count-counts[i]))
		counts[i] += added
		if added == 0 || counts[i] == items[i].Count {
			open = append(open[:best], open[best+1:]...)
		}
	}
}

// mostPromising returns a place in the list of open items, from which it drops those that are too large.
func (f *filler) mostPromising(items []Item, values []float64, open []int) (best int, stillOpen []int) {
	perUnit := f.perUnit
	for d, free := range f.free {
		perUnit[d] = 1 / (float64(free) + 0.25)
	}
	best, stillOpen = -1, open[:0]
	bestValue, bestShare := 0.0, 1.0
	for _, i := range open {
		share := 0.0
		for d, size := range items[i].Size {
			if s := float64(size) * perUnit[d]; s > share {
				share = s
			}
		}
		if share > 1 {
			continue
		}
		if values[i]*bestShare > bestValue*share {
			best, bestValue, bestShare = len(stillOpen), values[i], share
		}
		stillOpen = append(stillOpen, i)
	}
	return best, stillOpen
}
