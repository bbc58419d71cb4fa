package nodepool

import (
	"slices"

	"github.com/kubematch/kubematch/internal/binpack"
	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/reason"
)

// parcel is pods that wait for new nodes, in equal pieces. A piece is one pod, or several that must
// share a node.
type parcel struct {
	// cohorts lists those of the pods in a piece, each once.
	cohorts []*cohort
	// pins hold the pieces to the domains that the dry run gave them.
	pins []rule
	// usage and marks are those of one piece, and size is its number of pods.
	usage usage
	marks []binpack.Mark
	size  int
	pods  []int
	// option is where the pieces go, as far as is known.
	option *option
}

func parcelOf(c *cohort, pins []rule) *parcel {
	return &parcel{cohorts: []*cohort{c}, pins: pins, usage: c.usage, marks: c.marks, size: 1}
}

func (p *parcel) pieces() int { return len(p.pods) / p.size }

// joinedBy returns an empty parcel whose piece has one more pod, or nil if marks forbid that.
func (p *parcel) joinedBy(c *cohort) *parcel {
	joined := &parcel{cohorts: p.cohorts, pins: p.pins, usage: slices.Clone(p.usage).add(c.usage), marks: slices.Clone(p.marks), size: p.size + 1}
	if !slices.Contains(p.cohorts, c) {
		joined.cohorts = append(slices.Clip(p.cohorts), c)
	}
	for _, m := range c.marks {
		joined.marks = addMark(joined.marks, m)
	}
	if slices.ContainsFunc(joined.marks, func(m binpack.Mark) bool { return m.Adds > m.Limit }) {
		return nil
	}
	return joined
}

// route sets the parcel's option to the first that serves a piece under the budgets, or to nil.
func (k *packing) route(p *parcel) bool {
	for _, o := range p.cohorts[0].options {
		if p.option = k.routeFrom(o.with(p.pins), p, p.cohorts[1:]); p.option != nil {
			return true
		}
	}
	return false
}

// routeFrom narrows an option until it suits the other cohorts too.
func (k *packing) routeFrom(o *option, p *parcel, others []*cohort) *option {
	if o == nil || !k.serves(o, p) {
		return nil
	}
	if len(others) == 0 {
		return o
	}
	for _, theirs := range others[0].options {
		if theirs.pool == o.pool {
			if both := k.routeFrom(o.meet(theirs), p, others[1:]); both != nil {
				return both
			}
		}
	}
	return nil
}

func (k *packing) serves(o *option, p *parcel) bool {
	return o.pool.keepHolding(o.selection.Clone(), p.usage, k.budgets[o.pool], p.pins)
}

// keepHolding is keepServing for pods that may be pinned. No node can both lie in one zone and leave
// a choice of zones, so minValues on a pinned key lapses.
func (p *pool) keepHolding(s machines.Selection, u usage, b budget, pins []rule) bool {
	s.Types().And(b.affordable)
	p.keepLargeEnough(s.Types(), u)
	return !s.Empty() && !slices.ContainsFunc(p.minValues, func(m minValues) bool {
		return !slices.ContainsFunc(pins, func(pin rule) bool { return pin.Key == m.Key }) && !s.HasValues(m.Key, m.count)
	})
}

// with returns the option under more rules, or nil if they leave nothing.
func (o *option) with(rules []rule) *option {
	if len(rules) == 0 {
		return o
	}
	return (&option{o.pool, slices.Concat(o.rules, rules), o.selection.Clone()}).narrowed()
}

// meet returns what two options of one pool have in common, or nil.
func (o *option) meet(other *option) *option {
	both := &option{o.pool, slices.Concat(o.rules, other.rules), o.selection.Clone()}
	both.selection.And(other.selection)
	return both.narrowed()
}

func (o *option) narrowed() *option {
	if !o.pool.narrow(o.selection, o.rules) {
		return nil
	}
	return o
}

// refuse gives the parcel's pods the reasons why no pool serves a piece.
func (k *packing) refuse(p *parcel) {
	w := *p.cohorts[0].wishes
	w.always.rules = slices.Concat(w.always.rules, p.pins)
	refusal := &Refusal{pools: k.pools, wishes: &w, usage: p.usage, budgets: k.budgets}
	// A pool that would serve the first cohort's rules is stopped by those of the others.
	if len(p.cohorts) > 1 && slices.ContainsFunc(refusal.Pools(), func(r PoolRefusal) bool { return len(r.Reasons) == 0 }) {
		refusal.causes = []reason.Reason{noRoomBesideAffinity()}
	}
	k.refuseAll(p.pods, refusal)
}

func noRoomBesideAffinity() reason.Reason {
	return reason.Reason{Code: reason.NoRoomBesideAffinity, Field: podAffinityField}
}

func (k *packing) refuseAll(pods []int, refusal *Refusal) {
	for _, i := range pods {
		k.fates[i] = fate{refusal: refusal}
	}
}
