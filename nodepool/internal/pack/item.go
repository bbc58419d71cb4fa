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
	// requests and marks are those of one piece, and size is its number of pods.
	requests provision.Resources
	marks    []binpack.Mark
	size     int
	pods     []int
	// option is where the pieces go, as far as is known, and lowered the minValues that they relax there.
	option  *provision.Option
	lowered []provision.MinValues
	// ordinary says that one of the types which the provider prefers holds a piece there.
	ordinary bool
}

func itemOf(g *podGroup, pins []provision.Requirement) *item {
	return &item{groups: []*podGroup{g}, pins: pins, requests: g.workload.requests, marks: g.marks, size: 1}
}

func (it *item) clone() *item {
	clone := *it
	return &clone
}

func (it *item) done() bool { return len(it.pods) == 0 }

func (it *item) pieces() int { return len(it.pods) / it.size }

// joinedBy returns an empty item whose piece has one more pod, or nil if marks forbid that.
func (it *item) joinedBy(g *podGroup) *item {
	joined := &item{groups: it.groups, pins: it.pins, requests: slices.Clone(it.requests).Add(g.workload.requests), marks: slices.Clone(it.marks), size: it.size + 1}
	if !slices.Contains(it.groups, g) {
		joined.groups = append(slices.Clip(it.groups), g)
	}
	for _, m := range g.marks {
		joined.marks = addMark(joined.marks, m)
	}
	if slices.ContainsFunc(joined.marks, func(m binpack.Mark) bool { return m.Adds > m.Limit }) {
		return nil
	}
	return joined
}

// route sets the item's option to the first that serves a piece with what is left to buy, or to nil.
func (b *buyer) route(it *item) bool {
	it.option = nil
	for i := 0; i < len(it.groups[0].options) && it.option == nil; i++ {
		it.option = b.routeFrom(with(it.groups[0].options[i], it.pins), it, it.groups[1:])
	}
	if it.option == nil {
		return false
	}
	it.lowered = lapsed(it.option.Pool, it.pins)
	it.ordinary = false
	if pool := it.option.Pool; pool.BestEffortMinValues || pool.Preferred != nil {
		sized, _ := b.sizedFor(it.option, it)
		it.lowered, it.ordinary = append(it.lowered, sized.Shortfall()...), sized.HasPreferred()
	}
	return true
}

// routeFrom narrows an option until it suits the other groups too.
func (b *buyer) routeFrom(o *provision.Option, it *item, others []*podGroup) *provision.Option {
	if o == nil || !b.serves(o, it) {
		return nil
	}
	if len(others) == 0 {
		return o
	}
	for _, theirs := range others[0].options {
		if theirs.Pool == o.Pool {
			if both := b.routeFrom(meet(o, theirs), it, others[1:]); both != nil {
				return both
			}
		}
	}
	return nil
}

func (b *buyer) serves(o *provision.Option, it *item) bool {
	_, served := b.sizedFor(o, it)
	return served
}

// sizedFor returns what is left of an option for one piece of the item.
func (b *buyer) sizedFor(o *provision.Option, it *item) (sized provision.Option, served bool) {
	sized, remaining := o.Clone(), b.left.remaining[o.Pool]
	return sized, sized.Filter(provision.Request{Resources: it.requests, Remaining: &remaining, FirstPod: true, Lowered: lapsed(o.Pool, it.pins)})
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
func (b *buyer) refuse(it *item) {
	first := it.groups[0]
	pinned := *first.data
	pinned.Always.Requirements = slices.Concat(pinned.Always.Requirements, it.pins)
	refusal := &provision.Refusal{Pools: b.pools, Pod: &pinned, Requests: it.requests, Remaining: b.left.remaining}
	if len(it.groups) > 1 {
		served := func(d *provision.Diagnosis) bool { return len(d.Reasons) == 0 }
		if _, diagnoses := refusal.Explain(); slices.ContainsFunc(diagnoses, served) { // the rules of the others stop it
			refusal.Causes = []reason.Reason{noRoomBesideAffinity()}
		}
	}
	b.refuseAll(it.pods, refusal)
}

func noRoomBesideAffinity() reason.Reason {
	return reason.Reason{Code: reason.NoRoomBesideAffinity, Field: provision.PodAffinityField}
}

func (b *buyer) refuseAll(pods []int, refusal *provision.Refusal) {
	for _, i := range pods {
		b.outcomes[i] = Outcome{Refusal: refusal}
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
