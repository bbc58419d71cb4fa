package pack

import (
	"slices"

	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// item is pods that wait for new nodes, in equal pieces. A piece is one pod, or several that must
// share a node.
type item struct {
	// groups lists those of the pods in a piece, each once.
	groups []*podGroup
	// pins hold the pieces to the domains that the simulation gave them.
	pins []provision.Requirement
	// usage and marks are those of one piece, and size is its number of pods.
	requests provision.Resources
	marks    []binpack.Mark
	size     int
	pods     []int
	// option is where the pieces go, as far as is known, and lowered the minValues that they relax there.
	option  *provision.Option
	lowered []provision.MinValues
}

func itemOf(c *podGroup, pins []provision.Requirement) *item {
	return &item{groups: []*podGroup{c}, pins: pins, requests: c.requests, marks: c.marks, size: 1}
}

func (p *item) clone() *item {
	clone := *p
	return &clone
}

func (p *item) done() bool { return len(p.pods) == 0 }

func (p *item) pieces() int { return len(p.pods) / p.size }

// joinedBy returns an empty item whose piece has one more pod, or nil if marks forbid that.
func (p *item) joinedBy(c *podGroup) *item {
	joined := &item{groups: p.groups, pins: p.pins, requests: slices.Clone(p.requests).Add(c.requests), marks: slices.Clone(p.marks), size: p.size + 1}
	if !slices.Contains(p.groups, c) {
		joined.groups = append(slices.Clip(p.groups), c)
	}
	for _, m := range c.marks {
		joined.marks = addMark(joined.marks, m)
	}
	if slices.ContainsFunc(joined.marks, func(m binpack.Mark) bool { return m.Adds > m.Limit }) {
		return nil
	}
	return joined
}

// route sets the item's option to the first that serves a piece with what is left to buy, or to nil.
func (k *packing) route(p *item) bool {
	p.option = nil
	for i := 0; i < len(p.groups[0].options) && p.option == nil; i++ {
		p.option = k.routeFrom(with(p.groups[0].options[i], p.pins), p, p.groups[1:])
	}
	if p.option == nil {
		return false
	}
	p.lowered = lapsed(p.option.Pool, p.pins)
	if p.option.Pool.BestEffortMinValues {
		sized, _ := k.sizedFor(p.option, p)
		p.lowered = append(p.lowered, sized.Shortfall()...)
	}
	return true
}

// routeFrom narrows an option until it suits the other groups too.
func (k *packing) routeFrom(o *provision.Option, p *item, others []*podGroup) *provision.Option {
	if o == nil || !k.serves(o, p) {
		return nil
	}
	if len(others) == 0 {
		return o
	}
	for _, theirs := range others[0].options {
		if theirs.Pool == o.Pool {
			if both := k.routeFrom(meet(o, theirs), p, others[1:]); both != nil {
				return both
			}
		}
	}
	return nil
}

func (k *packing) serves(o *provision.Option, p *item) bool {
	_, served := k.sizedFor(o, p)
	return served
}

// sizedFor returns what is left of an option for one piece of the item.
func (k *packing) sizedFor(o *provision.Option, p *item) (sized provision.Option, served bool) {
	sized, remaining := o.Clone(), k.remaining[o.Pool]
	return sized, sized.Filter(provision.Request{Resources: p.requests, Remaining: &remaining, FirstPod: true, Lowered: lapsed(o.Pool, p.pins)})
}

// with returns the option under more requirements, or nil if they leave nothing.
func with(o *provision.Option, more []provision.Requirement) *provision.Option {
	if len(more) == 0 {
		return o
	}
	return meet(o, &provision.Option{Requirements: more, Types: o.Types})
}

// meet returns what two options of one pool have in common, or nil.
func meet(a, b *provision.Option) *provision.Option {
	both := a.Clone()
	both.Types.And(b.Types)
	if !both.Filter(provision.Request{Requirements: b.Requirements}) {
		return nil
	}
	return &both
}

// refuse gives the item's pods the reasons why no pool serves a piece.
func (k *packing) refuse(p *item) {
	first := p.groups[0]
	pinned := *first.data
	pinned.Always.Requirements = slices.Concat(pinned.Always.Requirements, p.pins)
	refusal := &provision.Refusal{Pools: k.Pools, Pod: &pinned, Requests: p.requests, Remaining: k.remaining}
	served := func(d *provision.Diagnosis) bool { return len(d.Reasons) == 0 }
	if len(p.groups) > 1 && slices.ContainsFunc(refusal.Diagnoses(), served) { // the rules of the others stop it
		refusal.Causes = []reason.Reason{noRoomBesideAffinity()}
	}
	k.refuseAll(p.pods, refusal)
}

func noRoomBesideAffinity() reason.Reason {
	return reason.Reason{Code: reason.NoRoomBesideAffinity, Field: provision.PodAffinityField}
}

func (k *packing) refuseAll(pods []int, refusal *provision.Refusal) {
	for _, i := range pods {
		k.outcomes[i] = Outcome{Refusal: refusal}
	}
}

// lapsed returns the minValues that pins lift: no node can both lie in one zone and leave a choice of zones.
func lapsed(pool *provision.Pool, pins []provision.Requirement) (lowered []provision.MinValues) {
	for _, m := range pool.MinValues {
		if slices.ContainsFunc(pins, func(pin provision.Requirement) bool { return pin.Key == m.Key }) {
			lowered = append(lowered, provision.MinValues{Requirement: m.Requirement})
		}
	}
	return lowered
}
