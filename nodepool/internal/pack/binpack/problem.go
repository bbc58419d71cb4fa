// Package binpack packs items of several dimensions into bins of many kinds, at a low total cost.
//
// It solves the cutting-stock linear program by column generation, buys what the solution asks for
// in whole bins, and repeats on the rest. Equal problems give equal solutions.
package binpack

import (
	"math"
)

// MaxClasses is how many classes of item a problem can tell apart.
const MaxClasses = 32

// Classes is a set of classes, one to a bit.
type Classes = uint32

// Bin is a kind of container, of which any number can be bought.
type Bin struct {
	// ID is the caller's name for it.
	ID int
	// Cost is above zero.
	Cost  float64
	Room  []int64
	Takes Classes
}

// Item stands for Count equal things. One of them must fit in some bin alone.
type Item struct {
	// Size is as long as a bin's Room, and above zero in some dimension.
	Size  []int64
	Count int
	// Class has one bit set.
	Class Classes
	Marks []Mark
}

// NoLimit is the Limit of a [Mark] that only counts.
const NoLimit = math.MaxInt

// Mark ties an item to a counter that each bin keeps: the item raises it by Adds, and shares no
// bin in which it ends above Limit. An item has at most one mark for each counter.
type Mark struct{ Counter, Adds, Limit int }

// Problem is what to pack, and into what.
type Problem struct {
	// Bins is sorted by cost.
	Bins  []Bin
	Items []Item
	// Accepts, if set, may refuse a load of several items by their classes and total size. It must
	// accept any part of a load that it accepts.
	Accepts func(classes Classes, total []int64) bool
}

// Part is a number of one item.
type Part struct{ Item, Count int }

// Load is one bin with its contents.
type Load struct {
	Bin   int // its ID
	Parts []Part
}

// Refuses reports whether Accepts, which must be set, refuses the load.
func (p Problem) Refuses(l Load) bool {
	items := make([]Item, len(l.Parts))
	for i, part := range l.Parts {
		items[i] = p.Items[part.Item]
		items[i].Count = part.Count
	}
	return !p.Accepts(sum(items))
}

// shelf is a list of bins, sorted by cost.
type shelf []Bin

// usefulFor drops each bin that is no better for these items than a cheaper one. Room beyond the
// items' total is no advantage, so few bins are left for a small problem.
func (s shelf) usefulFor(items []Item) shelf {
	classes, total := sum(items)
	kept := make(shelf, 0, min(len(s), 128))
	useful := make([]int64, len(total))
	for _, b := range s {
		for d := range useful {
			useful[d] = min(b.Room[d], total[d])
		}
		if wanted := b.Takes & classes; wanted != 0 && !kept.covers(wanted, useful) {
			kept = append(kept, b)
		}
	}
	return kept
}

// covers searches from the dear end, where the large bins are.
func (s shelf) covers(classes Classes, total []int64) bool {
	for i := len(s) - 1; i >= 0; i-- {
		if s[i].holds(classes, total) {
			return true
		}
	}
	return false
}

// cheapest returns the first bin that holds the total and costs less than the bound, or nil.
func (s shelf) cheapest(classes Classes, total []int64, bound float64) *Bin {
	for i := 0; i < len(s) && s[i].Cost < bound; i++ {
		if s[i].holds(classes, total) {
			return &s[i]
		}
	}
	return nil
}

func (b *Bin) holds(classes Classes, total []int64) bool {
	return b.Takes&classes == classes && within(total, b.Room)
}

func within(size, room []int64) bool {
	for d, amount := range size {
		if amount > room[d] {
			return false
		}
	}
	return true
}

// addTimes saturates, since a problem's total may be beyond any bin and any int64.
func addTimes(total, size []int64, count int) {
	for d, amount := range size {
		if float64(total[d])+float64(amount)*float64(count) >= math.MaxInt64 {
			total[d] = math.MaxInt64
		} else {
			total[d] += amount * int64(count)
		}
	}
}

func sum(items []Item) (classes Classes, total []int64) {
	total = make([]int64, len(items[0].Size))
	for i := range items {
		addTimes(total, items[i].Size, items[i].Count)
		classes |= items[i].Class
	}
	return classes, total
}
