package postings

import (
	"math"

	"github.com/kubematch/kubematch/internal/label/constraint"
)

// mention is a label that some clause requires, or its key with any value.
type mention struct {
	key, value string
	anyValue   bool
}

// count adds a clause to the mentions, or with -1 takes it out.
func (s *scope[K]) count(clause *constraint.Clause, delta int) {
	if clause.Absent {
		return
	}
	s.add(mention{key: clause.Key, anyValue: true}, delta)
	if clause.Complement {
		return
	}
	for _, value := range clause.Values {
		n := s.add(mention{key: clause.Key, value: value}, delta)
		if delta > 0 && n&(n-1) == 0 {
			s.refile(clause.Key, value)
		}
	}
}

func (s *scope[K]) add(m mention, delta int) int {
	at := s.mentions.Add(m)
	n := *s.mentions.RefAt(at) + delta
	*s.mentions.EditAt(at) = n
	if n == 0 {
		s.mentions.DeleteAt(at)
	}
	return n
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
		clause, mentions := &clauses[i], 0
		switch {
		case clause.Absent:
			continue
		case clause.Complement: // any value will do, so this is a last resort
			mentions = 1 + s.under.Len() + s.mentions.Get(mention{key: clause.Key, anyValue: true})
		default:
			for _, value := range clause.Values {
				mentions += s.mentions.Get(mention{key: clause.Key, value: value})
			}
		}
		if mentions < fewest {
			best, fewest = i, mentions
		}
	}
	return best
}

func (s *scope[K]) file(e *Entry[K]) {
	under, clauses := s.rarest(e), e.selector.Clauses()
	s.under.Set(e, under)
	switch {
	case under < 0:
		s.keyless.Set(e, candidate{clauses, -1})
	case clauses[under].Complement:
		s.byKey.Edit(clauses[under].Key).anyValue.Set(e, candidate{clauses, -1})
	default:
		for _, value := range clauses[under].Values {
			s.byKey.Edit(clauses[under].Key).byValue.Edit(value).Set(e, candidate{clauses, under})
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
