package binpack

import (
	"context"
	"math"
	"slices"
)

const (
	// maxRows is how many different items the linear program takes one by one.
	maxRows = MaxClasses
	// detours is how many runners-up are also tried where the program's answer must be rounded,
	// while the work done stays under detourBudget. Work is counted, not timed, to keep runs equal.
	detours      = 3
	detourBudget = 12_000
	// fewPieces is the size of problem up to which rounding is a large part of the cost, and so is
	// worth detours and holding back.
	fewPieces = 400
)

type solver struct {
	ctx    context.Context
	filler *filler
	work   int // rows offered to bins
	// heldBack is how many bins of each pattern are not bought at once, as their items may be what
	// fills the last bins best.
	heldBack int
}

// Solve returns loads that hold every item. Its only error is the context's.
func Solve(ctx context.Context, p Problem) ([]Load, error) {
	if len(p.Items) == 0 {
		return nil, ctx.Err()
	}
	s := &solver{ctx: ctx, filler: newFiller(&p)}
	at := progress{items: slices.Clone(p.Items), ids: make([]int, len(p.Items)), bins: p.Bins}
	pieces := 0
	for i := range at.ids {
		at.ids[i] = i
		pieces += p.Items[i].Count
	}
	tried := 0
	if pieces <= fewPieces {
		s.heldBack, tried = 1, detours
	}
	for at = at.compacted(); len(at.items) > maxRows && ctx.Err() == nil; at = at.compacted() {
		at = s.packByClusters(at)
	}
	loads := s.dive(at, math.Inf(1), tried).loads
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return loads, nil
}

// progress is a part of a solution, and the problem that is left.
type progress struct {
	loads []Load
	cost  float64

	items    []Item
	ids      []int // each item's place in the problem
	bins     shelf
	patterns []pattern // the promising ones so far
}

// with returns the progress after buying a pattern, and leaves the receiver usable.
func (at progress) with(p pattern, times int) progress {
	at.items, at.loads = slices.Clone(at.items), slices.Clip(at.loads)
	for range times {
		var parts []Part
		for i, n := range p.counts {
			n = min(n, at.items[i].Count)
			if n > 0 {
				parts = append(parts, Part{at.ids[i], n})
				at.items[i].Count -= n
			}
		}
		if parts != nil {
			at.loads, at.cost = append(at.loads, Load{p.bin.ID, parts}), at.cost+p.bin.Cost
		}
	}
	return at
}

// compacted drops the items that are used up, and the bins that no longer serve.
func (at progress) compacted() progress {
	next := progress{loads: at.loads, cost: at.cost}
	var left []int
	for i := range at.items {
		if at.items[i].Count > 0 {
			left = append(left, i)
		}
	}
	if left == nil {
		return next
	}
	next.items, next.ids = pick(at.items, left), pick(at.ids, left)
	next.bins = at.bins.usefulFor(next.items)
	for _, p := range at.patterns {
		next.patterns = append(next.patterns, pattern{pick(p.counts, left), p.bin})
	}
	return next
}

func pick[T any](from []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = from[place]
	}
	return picked
}

// dive finishes a solution for less than the bound. If it finds none, it returns one without loads
// that costs the bound.
func (s *solver) dive(at progress, bound float64, detours int) progress {
	best := progress{cost: bound}
	for ; s.ctx.Err() == nil; at = at.compacted() {
		if len(at.items) == 0 {
			return cheaper(best, at)
		}
		p := s.relax(at.items, at.bins, at.patterns)
		if at.cost+p.cost() >= best.cost {
			break
		}
		at.patterns = nil
		for _, first := range p.patterns {
			best = s.finishInTwo(at, first, best)
			if p.worth(first.counts) > worthKeeping*first.bin.Cost {
				at.patterns = append(at.patterns, first)
			}
		}
		used := p.solution()
		if used[0].whole() > s.heldBack {
			for _, u := range used {
				at = at.with(u.pattern, u.whole()-s.heldBack)
			}
			continue
		}
		for _, u := range used[1:min(len(used), 1+detours)] {
			if s.work < detourBudget {
				best = cheaper(best, s.dive(at.with(u.pattern, 1).compacted(), best.cost, 0))
			}
		}
		at = at.with(used[0].pattern, 1)
	}
	return best
}

func cheaper(a, b progress) progress {
	if b.cost < a.cost {
		return b
	}
	return a
}

// finishInTwo tries the pattern with one more bin for all the rest, and returns that if it is the best.
func (s *solver) finishInTwo(at progress, first pattern, best progress) progress {
	total, classes := s.filler.trial, Classes(0)
	clear(total)
	for i := range at.items {
		if rest := at.items[i].Count - first.counts[i]; rest > 0 {
			addTimes(total, at.items[i].Size, rest)
			classes |= at.items[i].Class
		}
	}
	last := at.bins.cheapest(classes, total, best.cost-at.cost-first.bin.Cost)
	if last == nil {
		return best
	}
	f, counts := s.filler, make([]int, len(at.items))
	f.start(last)
	for i := range at.items {
		counts[i] = at.items[i].Count - first.counts[i]
		if item := &at.items[i]; counts[i] > 0 && f.add(item, f.room(item, counts[i])) < counts[i] {
			return best
		}
	}
	return at.with(first, 1).with(pattern{counts, last}, 1)
}
