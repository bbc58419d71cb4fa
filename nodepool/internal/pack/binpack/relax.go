package binpack

import (
	"math"
	"slices"
)

// How hard a relaxation tries.
const (
	maxRounds     = 30
	worthARound   = 1.003 // a pattern's worth over its cost
	shortlist     = 12    // the bins tried again while that helps
	seededBins    = 4     // the bins tried with each row as a start, at the end
	worthKeeping  = 0.97
	worthRetrying = 0.9 // a bin below this is not tried again: the prices seldom rise that much
)

// prospect is a bin, with the worth over cost of the last pattern made for it.
type prospect struct {
	bin   *Bin
	ratio float64
}

func compareProspects(a, b prospect) int {
	switch {
	case a.ratio > b.ratio:
		return -1
	case a.ratio < b.ratio:
		return 1
	}
	return a.bin.ID - b.bin.ID
}

// relax solves the linear program for the rows, nearly. It starts from the patterns of a larger
// problem with the same rows, if there was one.
func (s *solver) relax(rows []Item, bins shelf, earlier []pattern) *program {
	alone := make([]pattern, len(rows), len(rows)+len(earlier))
	for i := range rows {
		alone[i] = s.bestAlone(rows, i, bins)
	}
	p := newProgram(rows, alone)
	for _, e := range earlier {
		if trimmed, ok := s.replay(e, rows, bins); ok {
			p.patterns = append(p.patterns, trimmed)
		}
	}
	p.optimize()

	prospects := make([]prospect, len(bins))
	for i := range bins {
		prospects[i].bin = &bins[i]
	}
	tried := prospects
	for range maxRounds {
		helped := s.generate(p, rows, tried, 0)
		triedAll := len(tried) == len(prospects)
		slices.SortFunc(prospects, compareProspects)
		for len(prospects) > shortlist && prospects[len(prospects)-1].ratio < worthRetrying {
			prospects = prospects[:len(prospects)-1]
		}
		switch {
		case !helped && !triedAll:
			tried = prospects
		case helped || s.generate(p, rows, prospects[:min(len(prospects), seededBins)], len(rows)):
			tried = prospects[:min(len(prospects), shortlist)]
		default:
			return p
		}
	}
	return p
}

// generate fills each bin at the program's prices, and gives the program the patterns that are
// worth more than they cost. With seeds, it starts each bin once with each of that many rows.
func (s *solver) generate(p *program, rows []Item, prospects []prospect, seeds int) (helped bool) {
	f, counts := s.filler, make([]int, len(rows))
	for i := range prospects {
		b := prospects[i].bin
		if most := mostWorth(b, rows, p.values); most <= b.Cost {
			prospects[i].ratio = most / b.Cost
			continue
		}
		for seed := range max(1, seeds) {
			clear(counts)
			f.start(b)
			if seeds > 0 {
				counts[seed] = f.add(&rows[seed], f.room(&rows[seed], rows[seed].Count))
			}
			f.fill(rows, p.values, counts)
			s.work += len(rows)
			ratio := p.worth(counts) / b.Cost
			if seeds == 0 {
				prospects[i].ratio = ratio
			}
			if ratio > 1+tolerance {
				p.patterns = append(p.patterns, pattern{slices.Clone(counts), b})
				p.optimize()
			}
			helped = helped || ratio > worthARound
		}
	}
	return helped
}

// mostWorth bounds the worth of any pattern for the bin: by that of all the rows that it takes, and by
// each dimension filled with the row that is worth most for its size. It spares most bins the filling.
func mostWorth(b *Bin, rows []Item, values []float64) float64 {
	most := 0.0
	for i := range rows {
		if rows[i].Class&b.Takes != 0 && values[i] > 0 {
			most += values[i] * float64(rows[i].Count)
		}
	}
	for d, room := range b.Room {
		value, size := 0.0, 1.0
		for i := range rows {
			if own := float64(rows[i].Size[d]); rows[i].Class&b.Takes != 0 && values[i]*size > value*own {
				value, size = values[i], own
			}
		}
		if value*float64(room) < most*size {
			most = value * float64(room) / size
		}
	}
	return most
}

// bestAlone returns the pattern that holds one row at the least cost for each. A row that stands
// for unlike items may fit no bin; it then gets the dearest, in name only.
func (s *solver) bestAlone(rows []Item, row int, bins shelf) pattern {
	best, most := &bins[len(bins)-1], 0
	for i := range bins {
		b := &bins[i]
		s.filler.start(b)
		better := func(n int) bool { return float64(n)*best.Cost > float64(most)*b.Cost }
		if n := s.filler.room(&rows[row], rows[row].Count); better(n) {
			n = s.filler.add(&rows[row], n)
			if better(n) {
				best, most = b, n
			}
		}
	}
	counts := make([]int, len(rows))
	counts[row] = max(1, most)
	return pattern{counts, best}
}

// replay cuts a pattern down to what is left of the rows, and moves it to the cheapest bin.
func (s *solver) replay(p pattern, rows []Item, bins shelf) (pattern, bool) {
	f := s.filler
	f.start(p.bin)
	counts := make([]int, len(rows))
	for i, n := range p.counts {
		if n > 0 {
			counts[i] = f.add(&rows[i], f.room(&rows[i], min(n, rows[i].Count)))
		}
	}
	bin := bins.cheapest(f.classes, f.total(), math.Inf(1))
	return pattern{counts, bin}, f.pieces > 0 && bin != nil
}
