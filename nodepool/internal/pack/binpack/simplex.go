package binpack

import (
	"cmp"
	"slices"
)

// tolerance is far above the rounding of float64, and far below any gain worth having.
const tolerance = 1e-7

// pattern is one way to fill one bin: a column of the linear program.
type pattern struct {
	counts []int // for each row
	bin    *Bin
}

// program is the linear program "cover each row's count with patterns, at the least cost", in
// which a pattern may be used a fraction of a time. It is solved by the revised simplex method.
type program struct {
	patterns []pattern
	// basis holds, for each row, a place in patterns, or -1 for a surplus.
	basis   []int
	inverse [][]float64
	// uses says how often each pattern of the basis is used.
	uses []float64
	// values are the dual prices: what one more of each row would cost.
	values []float64
	column []float64
}

// newProgram starts from one pattern for each row, which holds that row alone.
func newProgram(rows []Item, alone []pattern) *program {
	m := len(rows)
	cells := make([]float64, m*(m+3))
	p := &program{patterns: alone, basis: make([]int, m), inverse: make([][]float64, m)}
	p.uses, p.values, p.column, cells = cells[:m], cells[m:2*m], cells[2*m:3*m], cells[3*m:]
	for i := range rows {
		each := 1 / float64(alone[i].counts[i])
		p.basis[i], p.inverse[i] = i, cells[i*m:(i+1)*m]
		p.inverse[i][i], p.uses[i], p.values[i] = each, each*float64(rows[i].Count), each*alone[i].bin.Cost
	}
	return p
}

func (p *program) cost() (sum float64) {
	for i, place := range p.basis {
		if place >= 0 {
			sum += p.uses[i] * p.patterns[place].bin.Cost
		}
	}
	return sum
}

func (p *program) worth(counts []int) (sum float64) {
	for i, n := range counts {
		sum += float64(n) * p.values[i]
	}
	return sum
}

// use is a pattern of the solution, and how often the solution uses it.
type use struct {
	pattern
	times float64
}

// whole is how many times the pattern can be bought without a second look.
func (u use) whole() int { return int(u.times + tolerance) }

// solution returns the patterns in use, the most used first.
func (p *program) solution() []use {
	var used []use
	for i, place := range p.basis {
		if place >= 0 {
			used = append(used, use{p.patterns[place], p.uses[i]})
		}
	}
	slices.SortStableFunc(used, func(a, b use) int { return cmp.Compare(b.times, a.times) })
	return used
}

// optimize pivots until no known pattern helps. The bound on its steps ends any cycling.
func (p *program) optimize() {
	for range 8 * len(p.basis) {
		if !p.releaseRow() && !p.enterPattern() {
			return
		}
	}
}

// releaseRow lets a row with a negative price be covered more than once.
func (p *program) releaseRow() bool {
	scale := p.cost() * tolerance * tolerance
	for row, value := range p.values {
		if value < -scale {
			for i := range p.column {
				p.column[i] = -p.inverse[i][row]
			}
			return p.pivot(-1, value)
		}
	}
	return false
}

func (p *program) enterPattern() bool {
	best, bestRatio := -1, 1+tolerance
	for place := range p.patterns {
		if ratio := p.worth(p.patterns[place].counts) / p.patterns[place].bin.Cost; ratio > bestRatio {
			best, bestRatio = place, ratio
		}
	}
	if best < 0 {
		return false
	}
	entering := p.patterns[best]
	for i, line := range p.inverse {
		sum := 0.0
		for row, n := range entering.counts {
			sum += line[row] * float64(n)
		}
		p.column[i] = sum
	}
	return p.pivot(best, entering.bin.Cost-p.worth(entering.counts))
}

// pivot brings p.column into the basis, at the given reduced cost.
func (p *program) pivot(place int, reducedCost float64) bool {
	out := -1
	for i, rate := range p.column {
		if rate > tolerance && (out < 0 || p.uses[i]*p.column[out] < p.uses[out]*rate) {
			out = i
		}
	}
	if out < 0 {
		return false
	}
	lead := p.inverse[out]
	p.basis[out] = place
	p.uses[out] /= p.column[out]
	for row := range lead {
		lead[row] /= p.column[out]
		p.values[row] += reducedCost * lead[row]
	}
	for i, rate := range p.column {
		if i == out || rate == 0 {
			continue
		}
		p.uses[i] = max(0, p.uses[i]-rate*p.uses[out])
		for row, cell := range lead {
			p.inverse[i][row] -= rate * cell
		}
	}
	return true
}
