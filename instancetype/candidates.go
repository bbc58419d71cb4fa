package instancetype

import (
	"encoding/json"
	"iter"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/selector"
)

// Candidates is some of a catalog's types, each with the offerings that met the same requirements.
// It is immutable, and its zero value is empty.
type Candidates machines.Selection

// Filter returns the types whose allocatable covers the requests, and that match the selector with
// one of their available offerings: zone and capacity type must hold for the same one. A label that
// a type lacks is absent, not unknown.
func (c *Catalog) Filter(s selector.Selector, requests corev1.ResourceList) Candidates {
	index, all := c.indexed(), constraint.Of(s)
	if all.IsZero() {
		return Candidates{}
	}
	found := index.All()
	found.Keep(all.Clauses()...)
	found.KeepAvailable()
	for name, q := range requests {
		index.Column(name).KeepAtLeast(found.Types(), amount.Of(name, q))
	}
	return Candidates(found)
}

func (c Candidates) selection() machines.Selection { return machines.Selection(c) }

func (c Candidates) name(t int) string { return c.selection().Index().Machine(t).Name }

// Len returns the number of types.
func (c Candidates) Len() int { return c.selection().Types().Count() }

// Names returns the names of the types, sorted.
func (c Candidates) Names() []string {
	names := make([]string, 0, c.Len())
	for t := range c.selection().Types().All() {
		names = append(names, c.name(t))
	}
	return names
}

// Contains reports whether the type of that name is a candidate.
func (c Candidates) Contains(name string) bool {
	s := c.selection()
	if s.Empty() {
		return false
	}
	t, found := s.Index().Find(name)
	return found && s.Types().Has(t)
}

// Cheapest returns the type and offering with the lowest price. An unknown price ranks last, and
// ties go to the first name, zone and capacity type. ok is false when there is no candidate.
func (c Candidates) Cheapest() (name string, offering Offering, ok bool) {
	offer := c.selection().Cheapest()
	if offer == nil {
		return "", Offering{}, false
	}
	return c.name(offer.Type), Offering(offer.Offering), true
}

// ByPrice yields the name of each type with its cheapest offering, in the order of [Candidates.Cheapest].
func (c Candidates) ByPrice() iter.Seq2[string, Offering] {
	return func(yield func(string, Offering) bool) {
		for offer := range c.selection().ByPrice() {
			if !yield(c.name(offer.Type), Offering(offer.Offering)) {
				return
			}
		}
	}
}

// MarshalJSON encodes the result of [Candidates.Names].
func (c Candidates) MarshalJSON() ([]byte, error) { return json.Marshal(c.Names()) }
