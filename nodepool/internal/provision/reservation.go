package provision

import (
	"maps"
	"math"
	"slices"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Reservations holds the free slots of capacity reservations, by ID. Pools share them. It is immutable.
type Reservations map[string]int

// ReservationsOf returns the least that any of the pools' catalogs gives each.
func ReservationsOf(pools []*Pool) Reservations {
	free, seen := Reservations{}, map[*machines.Index]bool{}
	for _, p := range pools {
		if seen[p.Index] {
			continue
		}
		seen[p.Index] = true
		for t := range p.Index.Len() {
			for _, o := range p.Index.Offerings(t) {
				if slots, known := free[o.ReservationID]; o.ReservationID != "" && (!known || o.ReservationCapacity < slots) {
					free[o.ReservationID] = o.ReservationCapacity
				}
			}
		}
	}
	return free
}

// Add returns the reservations with more free slots in one, if it is known.
func (r Reservations) Add(id string, slots int) Reservations {
	if _, known := r[id]; !known {
		return r
	}
	r = maps.Clone(r)
	r[id] += slots
	return r
}

// Apply returns what remains to a pool that may not use the reservations without a free slot.
func (r Reservations) Apply(p *Pool, remaining Remaining) Remaining {
	remaining.full = nil
	for _, id := range slices.Sorted(maps.Keys(r)) {
		if r[id] <= 0 && p.Index.OfOffering(p.Index.ReservationLabel()) {
			all := p.Index.All()
			all.Keep(Equals(p.Index.ReservationLabel(), id, "").Clause)
			remaining.full = slices.AppendSeq(remaining.full, all.Markets().All())
		}
	}
	return remaining
}

// Reserve ties the option to the reservations that it can use, if there are any: to those of the
// given IDs, or else to all.
func (o *Option) Reserve(ids ...string) {
	key := o.Pool.Index.ReservationLabel()
	if len(ids) == 0 && o.Pool.Index.OfOffering(key) {
		ids = o.Types.Values(key, math.MaxInt)
	}
	if len(ids) == 0 {
		return
	}
	among := constraint.Clause{Key: key, Operator: constraint.In, Constraint: constraint.Constraint{Values: ids}}
	o.Filter(Request{Requirements: []Requirement{Equals(machines.CapacityTypeLabel, instancetype.Reserved, ""), {Clause: among, Index: -1}}})
}
