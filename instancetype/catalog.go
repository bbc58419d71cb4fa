// Package instancetype is an indexed catalog of machine types and their priced offerings.
//
// A [Catalog] is immutable and safe to share. It copies what it is given and what it returns, and
// its answers do not depend on the order of its input. An unknown price is never taken for a low one.
package instancetype

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/amount"
)

// Catalog is a set of types. A nil or zero Catalog is empty.
type Catalog struct{ types []Type }

// NewCatalog indexes the types. It refuses repeated names or offerings, invalid labels, and negative
// amounts or prices, with a [*field.Error] for the first fault. A catalog holds at most 50,000
// types, and 1,024 each of label keys, resources, and pairs of zone and capacity type.
func NewCatalog(types []Type) (*Catalog, error) {
	if err := validateTypes(types); err != nil {
		return nil, err
	}
	c := &Catalog{}
	for _, t := range types {
		c.types = append(c.types, t.clone())
	}
	slices.SortFunc(c.types, func(a, b Type) int { return strings.Compare(a.Name, b.Name) })
	return c, nil
}

// Len returns the number of types.
func (c *Catalog) Len() int {
	if c == nil {
		return 0
	}
	return len(c.types)
}

// Types returns a copy of every type, sorted by name.
func (c *Catalog) Types() []Type {
	types := make([]Type, c.Len())
	for i := range types {
		types[i] = c.types[i].clone()
	}
	return types
}

// Type returns a copy of the type with that name.
func (c *Catalog) Type(name string) (t Type, ok bool) {
	for i := range c.Len() {
		if c.types[i].Name == name {
			return c.types[i].clone(), true
		}
	}
	return Type{}, false
}

// WithOfferings returns a catalog in which each type named in the map has those offerings in place
// of its own. The other types keep theirs. A name that the catalog lacks is an error.
func (c *Catalog) WithOfferings(offerings map[string][]Offering) (*Catalog, error) {
	for _, name := range slices.Sorted(maps.Keys(offerings)) {
		if _, ok := c.Type(name); !ok {
			return nil, field.NotFound(field.NewPath("offerings"), name)
		}
	}
	types := c.Types()
	for i, t := range types {
		if fresh, ok := offerings[t.Name]; ok {
			types[i].Offerings = fresh
		}
	}
	return NewCatalog(types)
}

func (t Type) clone() Type {
	t.Labels = maps.Clone(t.Labels)
	t.Capacity, t.Allocatable = cloneAmounts(t.Capacity, t.Allocatable), cloneAmounts(t.Allocatable, t.Capacity)
	t.Offerings = slices.Clone(t.Offerings)
	return t
}

func cloneAmounts(list, fallback corev1.ResourceList) corev1.ResourceList {
	if len(list) == 0 {
		list = fallback
	}
	if len(list) == 0 {
		return nil
	}
	clone := make(corev1.ResourceList, len(list))
	for name, q := range list {
		clone[name] = amount.Tame(q)
	}
	return clone
}
