package provision

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/reason"
)

// size removes the types that cannot hold the resources beside their daemons.
func (f filter) size() bool {
	p, d := f.pool, f.diagnosis
	if len(f.Resources) == 0 || p.NoCatalog {
		return true
	}
	if d == nil {
		p.keepLargeEnough(f.option.Types.Types(), f.Resources)
		return !f.option.Types.Empty()
	}
	before, needs := d.Left.Clone(), slices.Clone(f.Resources)
	for _, o := range p.overheads {
		needs = needs.Add(o.Requests)
	}
	for _, need := range needs {
		wanted := f.Resources.Of(need.Name)
		for t := range d.Left.Types().All() {
			if p.RoomFor(t, need.Name) < wanted {
				d.Left.Types().Remove(t)
			}
		}
		if d.step(fmt.Sprintf("%s %s", need.Name, amount.Quantity(need.Name, wanted)), containersField) {
			d.NearMiss = p.nearMiss(before, f.Resources)
			return d.fail(p.tooSmall(d.NearMiss))
		}
	}
	return true
}

func (p *Pool) keepLargeEnough(types postings.Bits, requests Resources) {
	var stack [32]uint64
	for i := range p.overheads {
		o := &p.overheads[i]
		roomy := append(postings.Bits(stack[:0]), types...)
		roomy.And(o.types)
		for _, wanted := range requests {
			p.Index.Column(wanted.Name).KeepAtLeast(roomy, amount.Add(wanted.Amount, o.Requests.Of(wanted.Name)))
		}
		for _, held := range o.Requests {
			if requests.Of(held.Name) == 0 {
				p.Index.Column(held.Name).KeepAtLeast(roomy, held.Amount)
			}
		}
		types.AndNot(o.types)
		types.Or(roomy)
	}
}

// RoomFor returns what a type has left of a resource beside its daemons. It is negative if they overflow it.
func (p *Pool) RoomFor(t int, name corev1.ResourceName) int64 {
	return p.Index.Column(name).AllocatableOf(t) - p.OverheadOf(t).Requests.Of(name)
}

// NearMiss is the type that comes nearest to holding a pod, and the resource in which it falls shortest.
type NearMiss struct {
	InstanceType                              string
	Resource                                  corev1.ResourceName
	Requested, Capacity, Allocatable, Daemons resource.Quantity
}

// nearMiss returns the type whose worst shortfall is the smallest share of the need.
func (p *Pool) nearMiss(among machines.Selection, requests Resources) *NearMiss {
	best, bestName, bestShare := -1, corev1.ResourceName(""), -1.0
	for t := range among.Types().All() {
		worstName, worstShare := corev1.ResourceName(""), math.Inf(1)
		for _, needed := range slices.Clone(p.OverheadOf(t).Requests).Add(requests) {
			has := p.Index.Column(needed.Name).AllocatableOf(t)
			if share := float64(has) / float64(needed.Amount); has < needed.Amount && share < worstShare {
				worstName, worstShare = needed.Name, share
			}
		}
		if worstShare > bestShare {
			best, bestName, bestShare = t, worstName, worstShare
		}
	}
	column := p.Index.Column(bestName)
	return &NearMiss{
		InstanceType: p.Index.Machine(best).Name, Resource: bestName,
		Requested:   *amount.Quantity(bestName, requests.Of(bestName)),
		Capacity:    *amount.Quantity(bestName, column.CapacityOf(best)),
		Allocatable: *amount.Quantity(bestName, column.AllocatableOf(best)),
		Daemons:     *amount.Quantity(bestName, p.OverheadOf(best).Requests.Of(bestName)),
	}
}

func (p *Pool) tooSmall(m *NearMiss) reason.Reason {
	text := fmt.Sprintf("%s, with %s allocatable", m.InstanceType, &m.Allocatable)
	if m.Capacity.Cmp(m.Allocatable) != 0 {
		text += fmt.Sprintf(" of %s", &m.Capacity)
	}
	if !m.Daemons.IsZero() {
		text += fmt.Sprintf(", less %s for daemons", &m.Daemons)
	}
	why := reason.Reason{Code: reason.NoTypeLargeEnough, Field: containersField, Subject: string(m.Resource), Want: m.Requested.String(), Found: text}
	if m.Resource == corev1.ResourcePods && p.SetsMaxPods {
		why.Source = "the " + p.NodeClass.Kind + " " + p.NodeClass.Name + " sets maxPods"
	}
	return why
}
