package instancetype

import (
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/selector"
)

// Candidates is some of a catalog's types, each with the offerings that met the same requirements.
// It is immutable, and its zero value is empty.
type Candidates struct {
	opaqueSelection
	unmet *query // set if Filter found nothing
}

type opaqueSelection = machines.OpaqueSelection

// Filter returns the types whose allocatable covers the requests, and that match the selector with
// one of their available offerings: zone and capacity type must hold for the same one. A label that
// a type lacks is absent, not unknown. If there is no such type, [Candidates.Explain] says why.
func (c *Catalog) Filter(s selector.Selector, requests corev1.ResourceList) Candidates {
	index, all := c.indexed(), constraint.Of(s)
	found := index.All()
	if all.IsZero() {
		clear(found.Types())
	}
	found.Keep(all.Clauses()...)
	found.KeepAvailable()
	for name, q := range requests {
		index.Column(name).KeepAtLeast(found.Types(), amount.Of(name, q))
	}
	candidates := Candidates{opaqueSelection: found.Opaque()}
	if found.Empty() {
		candidates.unmet = &query{all, cloneAmounts(requests)}
	}
	return candidates
}

func (c Candidates) selection() machines.Selection { return machines.SelectionOf(c) }

// Len returns the number of types.
func (c Candidates) Len() int { return c.selection().Types().Count() }

// Names returns the names of the types, sorted.
func (c Candidates) Names() []string { return c.selection().Names() }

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
	s := c.selection()
	offer := s.Cheapest()
	if offer == nil {
		return "", Offering{}, false
	}
	return s.Index().Machine(offer.Type).Name, Offering(*offer.Offering), true
}

// ByPrice yields the name of each type with its cheapest offering, in the order of [Candidates.Cheapest].
func (c Candidates) ByPrice() iter.Seq2[string, Offering] {
	return func(yield func(string, Offering) bool) {
		s := c.selection()
		index := s.Index()
		for offer := range s.ByPrice() {
			if !yield(index.Machine(offer.Type).Name, Offering(*offer.Offering)) {
				return
			}
		}
	}
}

// Values returns, sorted, the distinct values that a label can have on a node of one of the
// candidates. Their number is what a NodePool's minValues counts.
func (c Candidates) Values(key string) []string {
	if c.selection().Empty() {
		return nil
	}
	return c.selection().Values(key, math.MaxInt)
}

// String lists the first few names.
func (c Candidates) String() string { return cmp.Or(machines.Some(c.Names()), "none") }

// MarshalJSON encodes the result of [Candidates.Names].
func (c Candidates) MarshalJSON() ([]byte, error) { return json.Marshal(c.Names()) }

// UnmarshalJSON decodes a list of names. The result has those types, without offerings or resources.
func (c *Candidates) UnmarshalJSON(text []byte) error {
	if c == nil {
		return errors.New("cannot decode into nil Candidates")
	}
	var names []string
	if err := json.Unmarshal(text, &names); err != nil {
		return err
	}
	types := make([]Type, len(names))
	for i, name := range names {
		types[i].Name = name
	}
	catalog, err := NewCatalog(types)
	if err != nil {
		return err
	}
	*c = machines.Wrap[Candidates](catalog.indexed().All())
	return nil
}
