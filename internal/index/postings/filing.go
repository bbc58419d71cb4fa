package postings

import (
	"math"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

// mentions counts the clauses that require one key, and those that list each of its values.
type mentions struct {
	clauses int
	byValue cow.Map[string, int]
}

func (m *mentions) Fork() mentions { return mentions{m.clauses, m.byValue.Fork()} }

// count adds a clause to the mentions, or with -1 takes it out.
func (s *scope[K]) count(clause *constraint.Clause, delta int) {
	// Fewer selectors than this cost little to verify, wherever they are filed.
	const worthRefiling = 8
	if clause.Absent {
		return
	}
	m := s.mentions.Edit(clause.Key)
	m.clauses += delta
	if m.clauses == 0 {
		s.mentions.Delete(clause.Key)
		return
	}
	if clause.Complement {
		return
	}
	for _, value := range clause.Values {
		at := m.byValue.Add(value)
		n := m.byValue.EditAt(at)
		switch *n += delta; {
		case *n == 0:
			m.byValue.DeleteAt(at)
		case delta > 0 && *n >= worthRefiling && *n&(*n-1) == 0:
			s.refile(clause.Key, value)
		}
	}
}

// refile lets a bucket's selectors choose their clause again. A value looks rare to the first
// selectors that name it, so they get the chance each time its mentions double. Full buckets and
// long selectors stay as they are, which keeps an update's cost in proportion to its own selector.
func (s *scope[K]) refile(key, value string) {
	const fewSelectors, fewTerms = 32, 64
	k := s.byKey.Ref(key)
	if k == nil {
		return
	}
	b := k.byValue.Ref(value)
	if b == nil || b.Len() > fewSelectors {
		return
	}
	var misfiled []*Entry[K]
	for e := range b.All() {
		if e.terms <= fewTerms && s.rarest(e) != s.under.Get(e) {
			misfiled = append(misfiled, e)
		}
	}
	for _, e := range misfiled {
		s.unfile(e)
		s.file(e)
	}
}

// rarest returns the entry's best clause to be filed under, or -1 if none requires a label.
func (s *scope[K]) rarest(e *Entry[K]) int {
	best, fewest := -1, math.MaxInt
	clauses := e.selector.Clauses()
	for i := range clauses {
		clause, n := &clauses[i], 0
		if clause.Absent {
			continue
		}
		if m := s.mentions.Ref(clause.Key); clause.Complement { // any value will do, so this is a last resort
			n = 1 + s.under.Len() + m.clauses
		} else {
			for _, value := range clause.Values {
				n += m.byValue.Get(value)
			}
		}
		if n < fewest {
			best, fewest = i, n
		}
	}
	return best
}

func (s *scope[K]) file(e *Entry[K]) {
	under, clauses := s.rarest(e), e.selector.Clauses()
	s.under.Set(e, under)
	switch {
	case under < 0:
		s.keyless.Set(e, candidate[K]{e.key, clauses, -1})
	case clauses[under].Complement:
		s.byKey.Edit(clauses[under].Key).anyValue.Set(e, candidate[K]{e.key, clauses, -1})
	default:
		for _, value := range clauses[under].Values {
			s.byKey.Edit(clauses[under].Key).byValue.Edit(value).Set(e, candidate[K]{e.key, clauses, under})
		}
	}
}

func (s *scope[K]) unfile(e *Entry[K]) {
	under := s.under.Get(e)
	s.under.Delete(e)
	if under < 0 {
		s.keyless.Delete(e)
		return
	}
	clause := &e.selector.Clauses()[under]
	k := s.byKey.Edit(clause.Key)
	if clause.Complement {
		k.anyValue.Delete(e)
	} else {
		for _, value := range clause.Values {
			b := k.byValue.Edit(value)
			b.Delete(e)
			if b.Len() == 0 {
				k.byValue.Delete(value)
			}
		}
	}
	if k.byValue.Len() == 0 && k.anyValue.Len() == 0 {
		s.byKey.Delete(clause.Key)
	}
}
