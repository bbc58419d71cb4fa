package limits

import (
	"math/big"
	"slices"
)

// solve moves the values into the rules, and reports whether it could. Each step meets one kind of
// rule and keeps those before it met. Only a maximum ever lowers a request.
func (s *sizing) solve() bool {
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
func (s *sizing) supplyMissing() {
	podNeedsLimit := (s.perPod.max != nil || s.perPod.ratio != nil) && s.podValue(Limit) == nil
	podNeedsAmount := s.perPod.ratio != nil && orZero(s.podValue(Request)).Sign() == 0
	for _, c := range s.containers {
		if c.get(Limit) != nil || s.perContainer.ratio == nil && !podNeedsLimit {
			continue
		}
		// Without a request of its own the container would come to request its whole limit.
		c.request.value = orZero(c.request.value)
		if c.request.value.Sign() == 0 && (s.perContainer.ratio != nil || podNeedsAmount) {
			c.request.value, c.request.wanted = nominal(s.name), nominal(s.name)
		}
		c.limit.added = canOvercommit(s.name)
	}
	if s.perPod.min != nil && s.podValue(Request) == nil {
		s.containers[0].request.value = new(big.Int)
	}
}

func (s *sizing) clamp(b *box, within span) {
	for _, c := range []*cell{b.request, b.limit} {
		switch {
		case exceeds(within.least(), c.value):
			c.value = within.floor(s.unit)
		case exceeds(c.value, within.most()):
			c.value = within.ceiling(s.unit)
		}
	}
	b.coverRequest()
}

func (s *sizing) fitRequestTotal() {
	s.cut(Request, func(*box) *big.Int { return s.perContainer.floor(s.unit) })
	if !s.overridden(Request) {
		s.raise(Request, s.reachesPodMinimum(Request), s.upToOwnLimit, s.upToMaximum)
	}
}

func (s *sizing) fitLimitTotal() {
	if !s.overridden(Limit) {
		s.cut(Limit, Request.of)
		s.raise(Limit, s.reachesPodMinimum(Limit), func(c *box) *big.Int {
			if c.get(Limit) == nil {
				return nil
			}
			return s.upToMaximum(c)
		})
		return
	}
	for _, c := range s.containers {
		if c.role == appContainer && exceeds(c.limit.value, s.perPod.most()) {
			c.limit.value = larger(s.perPod.ceiling(s.unit), c.request.value)
		}
	}
}

func (s *sizing) reachesPodMinimum(side Side) func(total *big.Int) bool {
	return func(total *big.Int) bool {
		if total == nil && s.total(side) != nil {
			return false
		}
		return !exceeds(s.perPod.least(), total)
	}
}

// upToMaximum is as far as one container may need to go, and can, to reach a Pod minimum.
func (s *sizing) upToMaximum(*box) *big.Int {
	return smaller(s.perPod.floor(s.unit), s.perContainer.ceiling(s.unit))
}

func (s *sizing) upToOwnLimit(c *box) *big.Int {
	if c.limit.added {
		return s.upToMaximum(c)
	}
	return smaller(s.upToMaximum(c), c.limit.value)
}

// cut brings each phase under the Pod maximum. It takes from the largest values, down to one
// level, so that no container is starved to spare another.
func (s *sizing) cut(side Side, floor func(*box) *big.Int) {
	for _, phase := range s.phases {
		fits := func() bool { return !exceeds(sum(phase, side.of), s.perPod.most()) }
		if fits() {
			continue
		}
		cuttable := slices.DeleteFunc(slices.Clone(phase), func(c *box) bool { return c.cell(side).value == nil })
		before := make([]*big.Int, len(cuttable))
		for i, c := range cuttable {
			before[i] = c.cell(side).value
		}
		cutTo := func(level *big.Int) bool {
			for i, c := range cuttable {
				c.cell(side).value = smaller(before[i], larger(level, floor(c)))
			}
			return fits()
		}
		cutTo(s.nearest(s.perPod.ceiling(s.unit), new(big.Int), cutTo))
		for i, c := range cuttable {
			s.move(c.cell(side), before[i], c.cell(side).value, fits)
		}
	}
}

// raise lifts the total until it is enough, in the phase that is nearest to that. It fills the
// largest containers first, up to each of the ceilings in turn. A nil ceiling leaves one out.
func (s *sizing) raise(side Side, enough func(total *big.Int) bool, ceilings ...func(*box) *big.Int) {
	done := func() bool { return enough(s.total(side)) }
	if done() {
		return
	}
	highest := func(c *box) *big.Int { return larger(c.get(side), ceilings[len(ceilings)-1](c)) }
	var chosen []*box
	for _, phase := range s.phases {
		if enough(sum(phase, highest)) && (chosen == nil || exceeds(sum(phase, side.of), orZero(sum(chosen, side.of)))) {
			chosen = phase
		}
	}
	chosen = slices.SortedStableFunc(slices.Values(chosen), func(a, b *box) int { return orZero(b.get(side)).Cmp(orZero(a.get(side))) })
	for _, ceiling := range ceilings {
		for _, c := range chosen {
			if now := orZero(c.get(side)); !done() && exceeds(ceiling(c), now) {
				s.move(c.cell(side), now, ceiling(c), done)
				c.coverRequest()
			}
		}
	}
}

// meetContainerRatio prefers raising a request, which is the smaller step and starves nothing. It
// lowers the limit for what the Pod maximum leaves no room for.
func (s *sizing) meetContainerRatio() {
	for _, c := range s.containers {
		within := func() bool { return s.perContainer.ratio.allows(c.get(Request), c.get(Limit)) }
		if within() {
			continue
		}
		before := c.request.value
		s.move(c.request, before, c.get(Limit), within)
		s.move(c.request, c.request.value, before, func() bool { return !exceeds(s.total(Request), s.perPod.most()) })
		s.move(c.limit, c.get(Limit), c.request.value, within)
	}
}

// fitPodLevel makes the pod-level values cover the containers.
func (s *sizing) fitPodLevel() {
	if isCompute(s.name) {
		s.clamp(s.pod, s.perPod)
	}
	if s.pod.request.value != nil {
		s.pod.request.value = larger(s.pod.request.value, s.total(Request))
	}
	for _, c := range s.containers {
		if c.role == appContainer && exceeds(c.get(Limit), s.pod.limit.value) {
			s.pod.limit.value = c.get(Limit)
		}
	}
	s.pod.coverRequest()
}

func (s *sizing) meetPodRatio() {
	limit := s.podValue(Limit)
	within := func(request *big.Int) bool { return s.perPod.ratio.allows(request, limit) }
	switch {
	case limit == nil || within(s.podValue(Request)):
	case s.overridden(Request):
		s.pod.request.value = s.nearest(s.pod.request.value, limit, within)
	default:
		s.raise(Request, within, func(c *box) *big.Int { return smaller(limit, c.get(Limit)) })
	}
}

// giveBack returns each value as near to what was wanted as the others now allow, since a later
// step may have made an earlier one needless.
func (s *sizing) giveBack() {
	boxes := append(slices.Clone(s.containers), s.pod)
	// Two values can take turns at making room for each other, a unit at a time.
	const maxRounds = 64
	for round, moved := 0, true; moved && round < maxRounds; round++ {
		moved = false
		for _, side := range bothSides() {
			for _, b := range boxes {
				if c, before := b.cell(side), b.cell(side).value; before != nil && !c.added && before.Cmp(c.wanted) != 0 {
					s.move(c, c.wanted, before, s.holds)
					moved = moved || c.value.Cmp(before) != 0
				}
			}
		}
	}
}

// widenAddedLimits makes the added limits as high as the rules allow, which is the nearest thing
// to no limit. It shares a Pod bound evenly.
func (s *sizing) widenAddedLimits() {
	added := slices.DeleteFunc(slices.Clone(s.containers), func(c *box) bool { return !c.limit.added })
	if len(added) == 0 {
		return
	}
	top := smaller(s.perPod.most(), s.pod.limit.value)
	for _, ratio := range []*bound{s.perContainer.ratio, s.perPod.ratio} {
		if ratio != nil {
			top = smaller(top, divideUp(times(ratio.milli, larger(s.total(Request), s.podValue(Request))), big.NewInt(milliPerWhole)))
		}
	}
	top = times(divideDown(top, s.unit), s.unit)
	low, high := make([]*big.Int, len(added)), make([]*big.Int, len(added))
	for i, c := range added {
		low[i] = c.get(Limit)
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
