// Package instancetype is an indexed catalog of machine types and their priced offerings.
//
// A [Catalog] is immutable and safe to share. It copies what it is given and what it returns, and
// its answers do not depend on the order of its input. An unknown price is never taken for a low one.
package instancetype

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/machines"
)

// Catalog is a set of types. A nil or zero Catalog is empty. Its JSON is that of [Catalog.Write].
type Catalog struct {
	opaqueIndex //nolint:unused // Package machines reaches it through a type parameter.
}

type opaqueIndex = machines.OpaqueIndex //nolint:unused // As above.

func (c *Catalog) indexed() *machines.Index { return machines.IndexOf(c) }

// NewCatalog indexes the types. It refuses repeated names or offerings, invalid labels, and negative
// amounts or prices, with a [*field.Error] for the first fault. A catalog holds at most 50,000
// types, and 1,024 each of label keys, resources, and combinations of zone, capacity type and
// reservation.
func NewCatalog(types []Type) (*Catalog, error) {
	if err := validateTypes(types); err != nil {
		return nil, err
	}
	types = slices.Clone(types)
	slices.SortFunc(types, func(a, b Type) int { return strings.Compare(a.Name, b.Name) })
	specs, offerings := make([]machines.Machine, len(types)), make([][]machines.Offering, len(types))
	for i, t := range types {
		capacity, allocatable := cloneAmounts(t.Capacity), cloneAmounts(t.Allocatable)
		specs[i] = machines.Machine{
			Name: t.Name, Labels: maps.Clone(t.Labels), Traits: maps.Clone(t.Traits),
			Capacity: orElse(capacity, allocatable), Allocatable: orElse(allocatable, capacity),
		}
		offerings[i] = storedOfferings(t.Offerings)
	}
	return machines.WrapIndex[Catalog](machines.New(specs).WithOfferings(offerings)), nil
}

// Len returns the number of types.
func (c *Catalog) Len() int { return c.indexed().Len() }

// String gives the number of types.
func (c *Catalog) String() string { return "catalog of " + strconv.Itoa(c.Len()) + " instance types" }

// Types returns a copy of every type, sorted by name.
func (c *Catalog) Types() []Type {
	types := make([]Type, c.Len())
	for i := range types {
		types[i] = c.copyOf(i)
	}
	return types
}

// Type returns a copy of the type with that name.
func (c *Catalog) Type(name string) (t Type, ok bool) {
	if i, found := c.indexed().Find(name); found {
		return c.copyOf(i), true
	}
	return Type{}, false
}

// WithOfferings returns a catalog in which each type named in the map has those offerings in place
// of its own. The other types keep theirs, and the types are not indexed again. A name that the
// catalog lacks is an error, as is an offering that [NewCatalog] would refuse. So are new prices for what
// is on sale if none of the offerings is Available, since that field was then most likely forgotten.
func (c *Catalog) WithOfferings(offerings map[string][]Offering) (*Catalog, error) {
	index, path, v := c.indexed(), field.NewPath("offerings"), newValidator()
	all := make([][]machines.Offering, index.Len())
	for t := range all {
		all[t] = index.Offerings(t)
	}
	var forgotten *field.Error
	anyAvailable := false
	for _, name := range slices.Sorted(maps.Keys(offerings)) {
		t, found := index.Find(name)
		if !found {
			return nil, field.NotFound(path, name)
		}
		if err := v.checkOfferings(offerings[name]); err != nil {
			return nil, under(path.Key(name).String(), err)
		}
		for i, o := range offerings[name] {
			anyAvailable = anyAvailable || o.Available
			if forgotten == nil && repriced(o, all[t]) {
				forgotten = field.Required(path.Key(name).Index(i).Child("Available"), "without it, the offering is sold out; to sell it out, leave its price as it is")
			}
		}
		all[t] = storedOfferings(offerings[name])
	}
	if forgotten != nil && !anyAvailable {
		return nil, forgotten
	}
	index = index.WithOfferings(all)
	if index.Markets() > maxDistinctNames {
		return nil, field.Forbidden(path, tooManyDistinct(marketsName))
	}
	return machines.WrapIndex[Catalog](index), nil
}

// repriced reports whether an offering brings a new price for a place that is not sold out.
func repriced(o Offering, before []machines.Offering) bool {
	return o.Price > 0 && !slices.ContainsFunc(before, func(old machines.Offering) bool {
		return old.Zone == o.Zone && old.CapacityType == o.CapacityType && old.ReservationID == o.ReservationID && (old.Price == o.Price || !old.Available)
	})
}

func (c *Catalog) copyOf(i int) Type {
	m := c.indexed().Machine(i)
	t := Type{
		Name: m.Name, Labels: maps.Clone(m.Labels), Traits: maps.Clone(m.Traits),
		Capacity: m.Capacity.DeepCopy(), Allocatable: m.Allocatable.DeepCopy(),
	}
	for _, o := range c.indexed().Offerings(i) {
		t.Offerings = append(t.Offerings, Offering(o))
	}
	return t
}

func storedOfferings(offerings []Offering) []machines.Offering {
	stored := make([]machines.Offering, len(offerings))
	for i, o := range offerings {
		stored[i] = machines.Offering(o.settled())
	}
	return stored
}

func orElse(list, fallback corev1.ResourceList) corev1.ResourceList {
	if len(list) == 0 {
		return fallback
	}
	return list
}

func cloneAmounts(list corev1.ResourceList) corev1.ResourceList {
	if len(list) == 0 {
		return nil
	}
	clone := make(corev1.ResourceList, len(list))
	for name, q := range list {
		clone[name] = amount.Tame(q)
	}
	return clone
}
