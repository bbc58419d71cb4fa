package repair

import (
	"math/big"
	"slices"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
)

// solve moves the values into the rules, and reports whether it could. Each step meets one kind of
// rule and keeps those before it met. Only a maximum ever lowers a request.
func (s *solver) solve() bool {
	if s.perContainer.conflicts(s.unit) != nil || s.perPod.conflicts(s.unit) != nil {
		return false
	}
	s.supplyMissing()
	for _, c := range s.containers {
		s.clamp(c, s.perContainer)
	}
	s.fitRequestTotal()
	s.fitLimitTotal()
	s.meetContainerRatio()
	s.fitPodLevel()
	s.meetPodRatio()
	if !s.holds() {
		return false
	}
	s.giveBack()
	s.widenAddedLimits()
	return true
}

// supplyMissing adds the values that the rules need to see.
func (s *solver) supplyMissing() {
	podNeedsLimit := (s.perPod.Max != nil || s.perPod.Ratio != nil) && s.podValue(resources.Limit) == nil
	podNeedsAmount := s.perPod.Ratio != nil && orZero(s.podValue(resources.Request)).Sign() == 0
	for _, c := range s.containers {
		if c.get(resources.Limit) != nil || s.perContainer.Ratio == nil && !podNeedsLimit {
			continue
		}
		// Without a request of its own the container would come to request its whole limit.
		c.request.value = orZero(c.request.value)
		if c.request.value.Sign() == 0 && (s.perContainer.Ratio != nil || podNeedsAmount) {
			c.request.value, c.request.wanted = nominal(s.name), nominal(s.name)
		}
		c.limit.added = resources.CanOvercommit(s.name)
	}
	if s.perPod.Min != nil && s.podValue(resources.Request) == nil {
		s.containers[0].request.value = new(big.Int)
	}
}

func (s *solver) clamp(b *pair, within span) {
	for _, c := range []*variable{b.request, b.limit} {
		switch {
		case exceeds(within.least(), c.value):
			c.value = within.floor(s.unit)
		case exceeds(c.value, within.most()):
			c.value = within.ceiling(s.unit)
		}
	}
	b.coverRequest()
}

func (s *solver) fitRequestTotal() {
	s.cut(resources.Request, func(*pair) *big.Int { return s.perContainer.floor(s.unit) })
	if !s.overridden(resources.Request) {
		s.raise(resources.Request, s.reachesPodMinimum(resources.Request), s.upToOwnLimit, s.upToMaximum)
	}
}

func (s *solver) fitLimitTotal() {
	if !s.overridden(resources.Limit) {
		s.cut(resources.Limit, valueOn(resources.Request))
		s.raise(resources.Limit, s.reachesPodMinimum(resources.Limit), func(c *pair) *big.Int {
			if c.get(resources.Limit) == nil {
				return nil
			}
			return s.upToMaximum(c)
		})
		return
	}
	for _, c := range s.containers {
		if c.role == resources.App && exceeds(c.limit.value, s.perPod.most()) {
			c.limit.value = larger(s.perPod.ceiling(s.unit), c.request.value)
		}
	}
}

func (s *solver) reachesPodMinimum(side resources.Side) func(total *big.Int) bool {
	return func(total *big.Int) bool {
		if total == nil && s.total(side) != nil {
			return false
		}
		return !exceeds(s.perPod.least(), total)
	}
}

// upToMaximum is as far as one container may need to go, and can, to reach a Pod minimum.
func (s *solver) upToMaximum(*pair) *big.Int {
	return smaller(s.perPod.floor(s.unit), s.perContainer.ceiling(s.unit))
}

func (s *solver) upToOwnLimit(c *pair) *big.Int {
	if c.limit.added {
		return s.upToMaximum(c)
	}
	return smaller(s.upToMaximum(c), c.limit.value)
}

// cut brings each phase under the Pod maximum. It takes from the largest values, down to one
// level, so that no container is starved to spare another.
func (s *solver) cut(side resources.Side, floor func(*pair) *big.Int) {
	for _, phase := range s.phases {
		fits := func() bool { return !exceeds(sum(phase, valueOn(side)), s.perPod.most()) }
		if fits() {
			continue
		}
		cuttable := slices.DeleteFunc(slices.Clone(phase), func(c *pair) bool { return c.variable(side).value == nil })
		before := make([]*big.Int, len(cuttable))
		for i, c := range cuttable {
			before[i] = c.variable(side).value
		}
		cutTo := func(level *big.Int) bool {
			for i, c := range cuttable {
				c.variable(side).value = smaller(before[i], larger(level, floor(c)))
			}
			return fits()
		}
		cutTo(s.nearest(s.perPod.ceiling(s.unit), new(big.Int), cutTo))
		for i, c := range cuttable {
			s.move(c.variable(side), before[i], c.variable(side).value, fits)
		}
	}
}

// raise lifts the total until it is enough, in the phase that is nearest to that. It fills the
// largest containers first, up to each of the ceilings in turn. A nil ceiling leaves one out.
func (s *solver) raise(side resources.Side, enough func(total *big.Int) bool, ceilings ...func(*pair) *big.Int) {
	done := func() bool { return enough(s.total(side)) }
	if done() {
		return
	}
	highest := func(c *pair) *big.Int { return larger(c.get(side), ceilings[len(ceilings)-1](c)) }
	var chosen []*pair
	for _, phase := range s.phases {
		if enough(sum(phase, highest)) && (chosen == nil || exceeds(sum(phase, valueOn(side)), orZero(sum(chosen, valueOn(side))))) {
			chosen = phase
		}
	}
	chosen = slices.SortedStableFunc(slices.Values(chosen), func(a, b *pair) int { return orZero(b.get(side)).Cmp(orZero(a.get(side))) })
	for _, ceiling := range ceilings {
		for _, c := range chosen {
			if now := orZero(c.get(side)); !done() && exceeds(ceiling(c), now) {
				s.move(c.variable(side), now, ceiling(c), done)
				c.coverRequest()
			}
		}
	}
}

// meetContainerRatio prefers raising a request, which is the smaller step and starves nothing. It
// lowers the limit for what the Pod maximum leaves no room for.
func (s *solver) meetContainerRatio() {
	for _, c := range s.containers {
		within := func() bool { return s.perContainer.ratioAllows(c.get(resources.Request), c.get(resources.Limit)) }
		if within() {
			continue
		}
		before := c.request.value
		s.move(c.request, before, c.get(resources.Limit), within)
		s.move(c.request, c.request.value, before, func() bool { return !exceeds(s.total(resources.Request), s.perPod.most()) })
		s.move(c.limit, c.get(resources.Limit), c.request.value, within)
	}
}

// fitPodLevel makes the pod-level values cover the containers.
func (s *solver) fitPodLevel() {
	if resources.IsCompute(s.name) {
		s.clamp(s.pod, s.perPod)
	}
	if s.pod.request.value != nil {
		s.pod.request.value = larger(s.pod.request.value, s.total(resources.Request))
	}
	for _, c := range s.containers {
		if c.role == resources.App && exceeds(c.get(resources.Limit), s.pod.limit.value) {
			s.pod.limit.value = c.get(resources.Limit)
		}
	}
	s.pod.coverRequest()
}

func (s *solver) meetPodRatio() {
	limit := s.podValue(resources.Limit)
	within := func(request *big.Int) bool { return s.perPod.ratioAllows(request, limit) }
	switch {
	case limit == nil || within(s.podValue(resources.Request)):
	case s.overridden(resources.Request):
		s.pod.request.value = s.nearest(s.pod.request.value, limit, within)
	default:
		s.raise(resources.Request, within, func(c *pair) *big.Int { return smaller(limit, c.get(resources.Limit)) })
	}
}

// giveBack returns each value as near to what was wanted as the others now allow, since a later
// step may have made an earlier one needless.
func (s *solver) giveBack() {
	// Two values can take turns at making room for each other, a unit at a time.
	const maxRounds = 64
	for round, moved := 0, true; moved && round < maxRounds; round++ {
		moved = false
		for _, side := range [...]resources.Side{resources.Request, resources.Limit} {
			for _, b := range s.pairs {
				c, before := b.variable(side), b.variable(side).value
				if before != nil && !c.added && before.Cmp(c.wanted) != 0 {
					s.move(c, c.wanted, before, s.holds)
					moved = moved || c.value.Cmp(before) != 0
				}
			}
		}
	}
}

// widenAddedLimits makes the added limits as high as the rules allow, which is the nearest thing
// to no limit. It shares a Pod bound evenly.
func (s *solver) widenAddedLimits() {
	added := slices.DeleteFunc(slices.Clone(s.containers), func(c *pair) bool { return !c.limit.added })
	if len(added) == 0 {
		return
	}
	top := smaller(s.perPod.most(), s.pod.limit.value)
	for _, ratio := range []*bound.Bound{s.perContainer.Ratio, s.perPod.Ratio} {
		if ratio != nil {
			top = smaller(top, divideUp(times(ratio.Milli.Big(), larger(s.total(resources.Request), s.podValue(resources.Request))), big.NewInt(bound.MilliPerWhole)))
		}
	}
	top = times(divideDown(top, s.unit), s.unit)
	low, high := make([]*big.Int, len(added)), make([]*big.Int, len(added))
	for i, c := range added {
		low[i] = c.get(resources.Limit)
		high[i] = s.nearest(larger(top, low[i]), low[i], func(limit *big.Int) bool { return s.perContainer.admits(c.request.value, limit) })
	}
	widenTo := func(level *big.Int) bool {
		for i, c := range added {
			c.limit.value = larger(low[i], smaller(level, high[i]))
		}
		return s.holds()
	}
	widenTo(s.nearest(top, new(big.Int), widenTo))
}
