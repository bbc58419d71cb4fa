package machines

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Selection is some of an index's types and some of its markets. The zero value is empty. Copies
// share their sets. It is what an instancetype.Candidates holds.
type Selection struct {
	index          *Index
	types, markets postings.Bits
}

// stackWords is room for the scratch set of any real catalog, which so needs no allocation.
const stackWords = 32

// All returns a new selection of every type and market.
func (x *Index) All() Selection {
	s := x.none()
	s.types.Fill(x.Len())
	s.markets.Fill(len(x.markets))
	return s
}

func (x *Index) none() Selection {
	n := postings.Words(x.Len())
	words := make(postings.Bits, n+postings.Words(len(x.markets)))
	return Selection{x, words[:n:n], words[n:]}
}

// Index returns the index, which is nil for the zero Selection.
func (s Selection) Index() *Index { return s.index }

// Types returns the set of types itself.
func (s Selection) Types() postings.Bits { return s.types }

// Markets returns the set of markets itself.
func (s Selection) Markets() postings.Bits { return s.markets }

// Empty reports whether no type is left.
func (s Selection) Empty() bool {
	return !slices.ContainsFunc(s.types, func(word uint64) bool { return word != 0 })
}

// Clone returns a selection that shares no set with s.
func (s Selection) Clone() Selection {
	clone := s.index.none()
	clone.Set(s)
	return clone
}

// Set makes s equal to another selection of the same index.
func (s Selection) Set(other Selection) {
	copy(s.types, other.types)
	copy(s.markets, other.markets)
}

// And keeps the types and markets that another selection of the same index has too.
func (s Selection) And(other Selection) {
	s.types.And(other.types)
	s.markets.And(other.markets)
}

func (s Selection) scratch(stack *[stackWords]uint64) postings.Bits {
	if len(s.types) > stackWords {
		return make(postings.Bits, len(s.types))
	}
	return stack[:len(s.types)]
}

// Keep removes the types, or the markets, that fail a clause. Removing markets removes no type:
// see [Selection.KeepAvailable].
func (s Selection) Keep(clauses ...constraint.Clause) {
	var stack [stackWords]uint64
	spare := s.scratch(&stack)
	for i := range clauses {
		c := &clauses[i]
		switch read := s.index.reader(c.Key); {
		case read != nil:
			for m := range s.index.markets {
				if !c.Allows(read(&s.index.markets[m].Offering)) {
					s.markets.Remove(m)
				}
			}
		case len(s.types) > 0:
			s.index.labels.Keep(s.types, c.Key, &c.Constraint, spare)
		}
	}
}

// KeepAvailable removes the types that have no available offering in the selected markets.
func (s Selection) KeepAvailable() {
	if s.markets.Count() == len(s.index.markets) {
		s.types.And(s.index.onSale)
		return
	}
	s.keepInSomeMarket(func(m *market) postings.Bits { return m.available })
}

// KeepListed removes the types that have no offering in the selected markets, not even a sold-out one.
func (s Selection) KeepListed() {
	s.keepInSomeMarket(func(m *market) postings.Bits { return m.listed })
}

func (s Selection) keepInSomeMarket(typesOf func(*market) postings.Bits) {
	var stack [stackWords]uint64
	union := s.scratch(&stack)
	for m := range s.markets.All() {
		union.Or(typesOf(&s.index.markets[m]))
	}
	s.types.And(union)
}

const noRank = math.MaxInt32

// rank returns the place in Offers of a type's cheapest offer in the selected markets, or noRank.
func (s *Selection) rank(t int) int {
	for _, offer := range s.index.ranks[t] {
		if s.markets.Has(int(offer.market)) {
			return int(offer.rank)
		}
	}
	return noRank
}

// Cheapest returns the cheapest offer of a selected type in a selected market, or nil.
func (s Selection) Cheapest() *Offer {
	if s.Empty() {
		return nil
	}
	best, firstRanks := noRank, s.index.firstRanks
	for t := range s.types.All() {
		if int(firstRanks[t]) < best {
			best = min(best, s.rank(t))
		}
	}
	if best == noRank {
		return nil
	}
	return &s.index.byPrice[best]
}

// ByPrice yields each type's cheapest offer in the selected markets, cheapest first.
func (s Selection) ByPrice() iter.Seq[*Offer] {
	return func(yield func(*Offer) bool) {
		if s.Empty() {
			return
		}
		ranks := postings.NewBits(len(s.index.byPrice))
		for t := range s.types.All() {
			if rank := s.rank(t); rank != noRank {
				ranks.Add(rank)
			}
		}
		for rank := range ranks.All() {
			if !yield(&s.index.byPrice[rank]) {
				return
			}
		}
	}
}

// Values returns, sorted, distinct values of a label among what the selection can launch. It stops
// looking once it has enough.
func (s Selection) Values(key string, enough int) []string {
	seen := map[string]bool{}
	for value := range s.values(key) {
		seen[value] = true
		if len(seen) >= enough {
			break
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

// CountValues is the length of [Selection.Values]. It does not allocate, if a few are enough.
func (s Selection) CountValues(key string, enough int) int {
	seen := make([]string, 0, 16)
	for value := range s.values(key) {
		seen = distinct.Append(seen, value)
		if len(seen) >= enough {
			break
		}
	}
	return len(seen)
}

func (s Selection) values(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		read := s.index.reader(key)
		if read == nil {
			for t := range s.types.All() {
				if value, present := s.index.Label(t, key); present && !yield(value) {
					return
				}
			}
			return
		}
		for m := range s.markets.All() {
			market := &s.index.markets[m]
			if value, present := read(&market.Offering); present && Overlap(s.types, market.available) && !yield(value) {
				return
			}
		}
	}
}

// Overlap reports whether two sets of the same length share a type.
func Overlap(a, b postings.Bits) bool {
	for i, word := range a {
		if word&b[i] != 0 {
			return true
		}
	}
	return false
}
