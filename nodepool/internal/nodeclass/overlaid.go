package nodeclass

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// applyOverlays takes them in order. The first to touch a price or a resource wins, and nothing
// stacks. One that conflicts in any pool is left out of all, which the result says.
func applyOverlays(pools []provision.Spec, overlays []*overlay) (conflicts []reason.Reason) {
	var all []*overlaidPool
	for i := range pools {
		if pools[i].Index != provision.UnknownTypes && len(overlays) > 0 {
			all = append(all, &overlaidPool{&pools[i], map[int]*overlaidType{}})
		}
	}
	for _, o := range overlays {
		if conflict := firstConflict(all, o); conflict != nil {
			conflicts = append(conflicts, *conflict)
			continue
		}
		for _, p := range all {
			p.accept(o)
		}
	}
	for _, p := range all {
		p.Index = p.adjusted()
	}
	return conflicts
}

// overlaidPool holds what the overlays that were accepted so far do to one pool's types.
type overlaidPool struct {
	*provision.Spec
	types map[int]*overlaidType
}

type overlaidType struct {
	// firstPrice and lastPrice hold, for each offering, the overlays that touched its price first and last.
	firstPrice, lastPrice []*overlay
	capacity              corev1.ResourceList
	lastCapacity          *overlay
}

// matches yields the type and the position of each offering that the overlay selects, sold out or not.
func (p *overlaidPool) matches(o *overlay) iter.Seq2[int, int] {
	return func(yield func(t, i int) bool) {
		selected, ofOfferings := p.Index.All(), []constraint.Clause(nil)
		for _, c := range o.clauses {
			value, own := p.label(c.Key)
			switch decided := p.Index.Decides(c.Key); {
			case (own || !decided) && !c.Allows(value, own) && !p.mayChoose(&c):
				return
			case p.Index.OfOffering(c.Key):
				ofOfferings = append(ofOfferings, c)
			case decided:
				selected.Keep(c)
			}
		}
		for t := range selected.Types().All() {
			offerings := p.Index.Offerings(t)
			for i := range offerings {
				fails := func(c constraint.Clause) bool { return !c.Allows(p.Index.OfferLabel(t, &offerings[i], c.Key)) }
				if !slices.ContainsFunc(ofOfferings, fails) && !yield(t, i) {
					return
				}
			}
		}
	}
}

// label looks up what an overlay sees of a pool: its name and its template's labels, but not its requirements.
func (p *overlaidPool) label(key string) (value string, present bool) {
	if key == provision.PoolLabel {
		return p.Name, true
	}
	return provision.StableLabel(p.Labels, key)
}

func (p *overlaidPool) mayChoose(c *constraint.Clause) bool {
	_, fixed := p.label(c.Key)
	return !fixed && slices.ContainsFunc(p.Choices[c.Key].Values, c.Has)
}

func firstConflict(pools []*overlaidPool, o *overlay) *reason.Reason {
	for _, p := range pools {
		for t, i := range p.matches(o) {
			if rival, subject := p.types[t].rival(o, i); rival != nil {
				return &reason.Reason{Code: reason.OverlayConflict, Object: o.object(), Field: "spec.weight", Subject: subject, Found: rival.Metadata.Name}
			}
		}
	}
	return nil
}

// rival returns the overlay of equal weight that last set what o would set, as Karpenter looks no further back.
func (t *overlaidType) rival(o *overlay, offering int) (rival *overlay, subject string) {
	if t == nil {
		return nil, ""
	}
	if last := t.lastPrice[offering]; o.price != "" && last != nil && last.weight == o.weight {
		return last, "price"
	}
	if last := t.lastCapacity; last != nil && last.weight == o.weight {
		for _, name := range slices.Sorted(maps.Keys(o.capacity)) {
			if _, both := last.capacity[name]; both {
				return last, string(name)
			}
		}
	}
	return nil, ""
}

func (p *overlaidPool) accept(o *overlay) {
	for t, i := range p.matches(o) {
		if p.types[t] == nil {
			n := len(p.Index.Offerings(t))
			p.types[t] = &overlaidType{firstPrice: make([]*overlay, n), lastPrice: make([]*overlay, n)}
		}
		overlaid := p.types[t]
		if o.price != "" {
			overlaid.firstPrice[i], overlaid.lastPrice[i] = cmp.Or(overlaid.firstPrice[i], o), o
		}
		if len(o.capacity) > 0 && overlaid.lastCapacity != o {
			merged := maps.Clone(o.capacity)
			maps.Copy(merged, overlaid.capacity)
			overlaid.capacity, overlaid.lastCapacity = merged, o
		}
	}
}

func (p *overlaidPool) adjusted() *machines.Index {
	if len(p.types) == 0 {
		return p.Index
	}
	repriced := p.Index.EditOfferings(func(t, i int, offering *machines.Offering) {
		if overlaid := p.types[t]; overlaid != nil && overlaid.firstPrice[i] != nil {
			overlaid.firstPrice[i].reprice(offering)
		}
	})
	return repriced.EditResources(func(t int, _ *machines.Machine) (capacity, allocatable corev1.ResourceList) {
		if overlaid := p.types[t]; overlaid != nil {
			return overlaid.capacity, overlaid.capacity
		}
		return nil, nil
	})
}
