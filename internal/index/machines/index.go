// Package machines is the index behind a catalog of instance types, for the packages that search it.
// Types are numbered in the order of their names, and sets of them are bitsets.
package machines

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/postings"
)

// Machine is a type without its offerings.
type Machine struct {
	Name                  string
	Labels, Traits        map[string]string
	Capacity, Allocatable corev1.ResourceList
}

// Index is immutable, and its zero value is empty. It is what an instancetype.Catalog holds.
type Index struct {
	machines []Machine
	labels   *postings.Table
	columns  []*Column
	provider Provider
	offers
}

// Column holds every type's amount of one resource, in the units of [amount.Of].
type Column struct {
	Name                  corev1.ResourceName
	Capacity, Allocatable []int64
	ladder                postings.Ladder // of Allocatable
}

// New indexes the machines, which it keeps and which are sorted by name. They have no offerings yet.
func New(machines []Machine) *Index {
	x := &Index{machines: machines, labels: &postings.Table{Ladders: true}}
	columns := map[corev1.ResourceName]*Column{}
	column := func(name corev1.ResourceName) *Column {
		c := columns[name]
		if c == nil {
			c = &Column{Name: name, Capacity: make([]int64, len(machines)), Allocatable: make([]int64, len(machines))}
			columns[name] = c
		}
		return c
	}
	for t, m := range machines {
		labels := m.Labels
		if _, named := labels[corev1.LabelInstanceTypeStable]; !named {
			labels = x.Labels(t)
		}
		x.labels.Put(t, "", labels)
		for name, q := range m.Capacity {
			column(name).Capacity[t] = amount.Of(name, q)
		}
		for name, q := range m.Allocatable {
			c := column(name)
			c.Allocatable[t] = amount.Of(name, q)
			c.ladder.Move(t, 0, c.Allocatable[t])
		}
	}
	x.provider = providerOf(x.labels)
	// Short names first: cpu, pods and memory are the ones that queries look for.
	x.columns = slices.SortedFunc(maps.Values(columns), func(a, b *Column) int { return len(a.Name) - len(b.Name) })
	return x
}

// Len returns the number of types.
func (x *Index) Len() int { return len(x.machines) }

// Machine returns a type, which the caller must not change.
func (x *Index) Machine(t int) *Machine { return &x.machines[t] }

// Find returns the number of the type with that name.
func (x *Index) Find(name string) (t int, found bool) {
	return slices.BinarySearchFunc(x.machines, name, func(m Machine, name string) int { return strings.Compare(m.Name, name) })
}

// Column returns the amounts of a resource, or nil if no type lists it.
func (x *Index) Column(name corev1.ResourceName) *Column {
	for _, c := range x.columns {
		if c.Name == name {
			return c
		}
	}
	return nil
}

// CapacityOf returns a type's capacity. A nil column holds zeros.
func (c *Column) CapacityOf(t int) int64 {
	if c == nil {
		return 0
	}
	return c.Capacity[t]
}

// AllocatableOf returns what pods may use of a type. A nil column holds zeros.
func (c *Column) AllocatableOf(t int) int64 {
	if c == nil {
		return 0
	}
	return c.Allocatable[t]
}

// KeepAtLeast removes the types that have less than that much allocatable.
func (c *Column) KeepAtLeast(types postings.Bits, want int64) {
	switch {
	case want <= 0:
	case c == nil:
		clear(types)
	default:
		c.ladder.Keep(types, want, func(t int) int64 { return c.Allocatable[t] })
	}
}
