package postings

import (
	"math"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/shrink"
)

// mention counts a clause that requires its label.
func (c *cabinet[K]) mention(clause *constraint.Clause) {
	s := c.shelves.Get(clause.Key)
	if s == nil {
		s = &shelf[K]{key: clause.Key}
		c.shelves.Set(clause.Key, s)
	}
	s.mentions++
	if clause.Complement {
		return
	}
	for _, value := range clause.Values {
		f := s.byValue.Get(value)
		if f == nil {
			f = &folder[K]{}
			s.byValue.Set(value, f)
		}
		f.mentions++
		if f.mentions&(f.mentions-1) == 0 {
			c.refile(f)
		}
	}
}

// refile lets a folder's selectors choose their clause again. A value looks rare to the first
// selectors that name it, so they get the chance each time its mentions double. Full folders and
// long selectors stay as they are, which keeps an update's cost in proportion to its own selector.
func (c *cabinet[K]) refile(f *folder[K]) {
	const fewCards, fewTerms = 32, 64
	if len(f.cards) > fewCards {
		return
	}
	// Backwards, as a card that leaves is replaced by the last one.
	for i := len(f.cards) - 1; i >= 0; i-- {
		if e := f.cards[i].entry; e.terms <= fewTerms && c.rarest(e) != e.under {
			c.unfile(e)
			c.file(e)
		}
	}
}

func (c *cabinet[K]) unmention(clause *constraint.Clause) {
	s := c.shelves.Get(clause.Key)
	if s.mentions--; s.mentions == 0 {
		c.shelves.Delete(clause.Key)
	}
	if clause.Complement {
		return
	}
	for _, value := range clause.Values {
		f := s.byValue.Get(value)
		if f.mentions--; f.mentions == 0 {
			s.byValue.Delete(value)
		}
	}
}

// rarest returns the entry's best clause to be filed under, or -1 if none requires a label.
func (c *cabinet[K]) rarest(e *Entry[K]) int {
	best, fewest := -1, math.MaxInt
	clauses := e.selector.Clauses()
	for i := range clauses {
		if clauses[i].Absent {
			continue
		}
		s, mentions := c.shelves.Get(clauses[i].Key), 0
		if clauses[i].Complement {
			mentions = c.entries + s.mentions // any value will do, so this is a last resort
		} else {
			for _, value := range clauses[i].Values {
				mentions += s.byValue.Get(value).mentions
			}
		}
		if mentions < fewest {
			best, fewest = i, mentions
		}
	}
	return best
}

func (c *cabinet[K]) file(e *Entry[K]) {
	if e.under = c.rarest(e); e.under < 0 {
		c.loose.add(e, -1)
		return
	}
	clause := &e.selector.Clauses()[e.under]
	s := c.shelves.Get(clause.Key)
	if s.filed++; s.filed == 1 {
		s.position = len(c.inUse)
		c.inUse = append(c.inUse, s)
	}
	if clause.Complement {
		s.anyValue.add(e, -1)
		return
	}
	for _, value := range clause.Values {
		s.byValue.Get(value).add(e, e.under)
	}
}

func (f *folder[K]) add(e *Entry[K], proven int) {
	f.cards = append(f.cards, card[K]{entry: e, place: int32(len(e.places)), proven: int32(proven), clauses: e.selector.Clauses()})
	e.places = append(e.places, place[K]{folder: f, card: len(f.cards) - 1})
}

func (c *cabinet[K]) unfile(e *Entry[K]) {
	for _, p := range e.places {
		last := p.folder.cards[len(p.folder.cards)-1]
		last.entry.places[last.place].card = p.card
		p.folder.cards = shrink.SwapDelete(p.folder.cards, p.card)
	}
	e.places = nil
	if e.under < 0 {
		return
	}
	s := c.shelves.Get(e.selector.Clauses()[e.under].Key)
	if s.filed--; s.filed == 0 {
		c.inUse[len(c.inUse)-1].position = s.position
		c.inUse = shrink.SwapDelete(c.inUse, s.position)
	}
}
