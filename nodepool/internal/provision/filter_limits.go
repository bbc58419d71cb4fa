package provision

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/reason"
)

// ResourceNodes is the name under which limits count a pool's nodes.
const ResourceNodes corev1.ResourceName = "nodes"

// limits removes the types of which one more node would go over a limit of the pool. A machine of
// unknown type has at least what its pods request.
func (f filter) limits() bool {
	types, d := f.option.Types, f.diagnosis
	if f.Remaining == nil || len(f.Remaining.Limits) == 0 {
		return true
	}
	if d == nil && !f.pool.NoCatalog {
		types.Types().And(f.Remaining.affordable)
		return !types.Empty()
	}
	for _, l := range f.Remaining.Limits {
		limit, left := f.pool.Limits[l.Name], amount.Quantity(l.Name, max(0, l.Left))
		if f.pool.NoCatalog {
			l.Left = max(-1, l.Left) - f.Resources.Of(l.Name)
		}
		l.KeepAffordable(types.Types())
		if d != nil && d.step(fmt.Sprintf("%s limit %s", l.Name, &limit), LimitField(l.Name)) {
			return d.fail(reason.Reason{Code: reason.OverPoolLimit, Field: LimitField(l.Name), Subject: string(l.Name), Want: limit.String(), Found: left.String()})
		}
	}
	return !types.Empty()
}

// LimitField returns the path of a limit in a NodePool.
func LimitField(name corev1.ResourceName) string { return fmt.Sprintf("spec.limits[%s]", name) }

// Limit is what is left of one limit. It is negative once the limit is overdrawn.
type Limit struct {
	Name   corev1.ResourceName
	Left   int64
	column *machines.Column
}

// Cost returns how much of the limit one node of the type uses.
func (l *Limit) Cost(t int) int64 {
	if l.Name == ResourceNodes {
		return 1
	}
	return l.column.CapacityOf(t)
}

// KeepAffordable removes the types that cost more than is left.
func (l *Limit) KeepAffordable(types postings.Bits) {
	for t := range types.All() {
		if l.Cost(t) > l.Left {
			types.Remove(t)
		}
	}
}

// Remaining is what is left under a pool's limits. It is immutable, and its zero value has none.
type Remaining struct {
	Limits []Limit
	// affordable is the types of which one more node stays within all of them.
	affordable postings.Bits
	// full is the markets of the reservations that have no slot left.
	full []int
}

// newRemaining keeps the limits, which are for these types.
func newRemaining(limits []Limit, types postings.Bits) Remaining {
	if len(limits) == 0 {
		return Remaining{}
	}
	r := Remaining{Limits: limits, affordable: slices.Clone(types)}
	for i := range limits {
		limits[i].KeepAffordable(r.affordable)
	}
	return r
}

func (p *Pool) compileLimits() {
	for _, name := range slices.Sorted(maps.Keys(p.Limits)) {
		l := Limit{name, amount.Of(name, p.Limits[name]), p.Index.Column(name)}
		if limit := p.Limits[name]; limit.Sign() < 0 {
			l.Left = -1
		}
		p.unusedLimits = append(p.unusedLimits, l)
	}
}

// RemainingAfter returns what the pool's limits leave if its nodes have that capacity.
func (p *Pool) RemainingAfter(used Resources) Remaining {
	limits := slices.Clone(p.unusedLimits)
	for i := range limits {
		limits[i].Left -= used.Of(limits[i].Name)
	}
	return newRemaining(limits, p.Allowed.Types())
}

// CapacityOf returns what a node uses of the pool's limits: by its status, or else by its type.
func (p *Pool) CapacityOf(node *corev1.Node) (used Resources) {
	name, _ := StableLabel(node.Labels, corev1.LabelInstanceTypeStable)
	t, known := p.Index.Find(name)
	for _, l := range p.Remaining.Limits {
		q, listed := node.Status.Capacity[l.Name]
		share := amount.Of(l.Name, q)
		switch {
		case listed:
		case known && !p.NoCatalog || l.Name == ResourceNodes:
			share = l.Cost(t)
		default:
			share = amount.Of(l.Name, node.Status.Allocatable[l.Name])
		}
		used = append(used, Resource{l.Name, share})
	}
	return used
}

// CapacityOfType returns what a node of the type uses of the pool's limits.
func (p *Pool) CapacityOfType(t int) (used Resources) {
	for _, l := range p.Remaining.Limits {
		used = append(used, Resource{l.Name, l.Cost(t)})
	}
	return used
}

// Less returns what is left after buying that much.
func (r Remaining) Less(used Resources) Remaining {
	if len(r.Limits) == 0 {
		return r
	}
	limits := slices.Clone(r.Limits)
	for i := range limits {
		limits[i].Left = max(-1, max(-1, limits[i].Left)-used.Of(limits[i].Name))
	}
	less := newRemaining(limits, r.affordable)
	less.full = r.full
	return less
}
