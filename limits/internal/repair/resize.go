package repair

import (
	"math/big"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
)

// resizer moves the requests of some containers, and their limits with them.
type resizer struct {
	*solver
	moving []*resized
	// keepClass keeps each request above zero, and below its limit, if it was.
	keepClass bool
}

type resized struct {
	*pair
	before Values
	// low and high bound the requests that the container's own rules allow, and target is the one
	// nearest to what was asked for.
	low, high, target *big.Int
}

// Resize gives each container that has an entry in wanted the nearest request that the rules allow,
// with a limit in the ratio that it had. Where a bound on the pod stands in the way, these containers
// give way in proportion. No other value moves, so the result may still break a rule.
func Resize(r Rules, pod Pod, wanted []*big.Int, keepClass bool) Pod {
	s := resizer{solver: newSolver(r, pod, naturalUnit(r.name)), keepClass: keepClass}
	heldBefore := s.holds()
	for i, request := range wanted {
		if request != nil {
			s.add(s.containers[i], pod[i], request)
		}
	}
	s.scale(new(big.Int), s.withinPodMaximum)
	s.scale(divideUp(s.perPod.least(), s.unit), s.withinPodMinimum)
	// No factor lifts a request of zero.
	s.approach(func(c *resized) *big.Int { return c.high }, s.withinPodMinimum)
	if heldBefore {
		// A ratio on the pod is met at neither end, but it was met before.
		s.approach(func(c *resized) *big.Int { return orZero(c.before.Request) }, s.holds)
	}
	return s.result()
}

func (s *resizer) add(b *pair, before Values, wanted *big.Int) {
	c := &resized{pair: b, before: before, low: s.perContainer.floor(s.unit)}
	wanted = times(divideUp(wanted, s.unit), s.unit)
	// A limit of zero would be no limit.
	if orZero(before.Request).Sign() > 0 && (s.keepClass || before.Limit != nil) {
		c.low = larger(c.low, s.unit)
	}
	withinRatio := func(request *big.Int) bool { return s.perContainer.ratioAllows(request, s.limitFor(c, request)) }
	most := s.perContainer.most()
	if b.role == resources.App {
		most = smaller(most, s.pod.limit.value)
	}
	c.high = s.nearest(larger(larger(wanted, c.low), s.perPod.floor(s.unit)), c.low, func(request *big.Int) bool {
		return !exceeds(s.limitFor(c, request), most) && !exceeds(request, most)
	})
	c.target = smaller(larger(wanted, c.low), c.high)
	if !withinRatio(c.target) {
		c.target = s.nearestWhere(c, withinRatio)
	}
	s.set(c, c.target)
	s.moving = append(s.moving, c)
}

// nearestWhere is for a ratio at its bound, which rounding breaks for a request here and there.
func (s *resizer) nearestWhere(c *resized, ok func(request *big.Int) bool) *big.Int {
	for steps := range int64(bound.MilliPerWhole) {
		distance := times(big.NewInt(steps), s.unit)
		for _, request := range []*big.Int{plus(c.target, distance), minus(c.target, distance)} {
			if !exceeds(c.low, request) && !exceeds(request, c.high) && ok(request) {
				return request
			}
		}
	}
	return c.target
}

// limitFor rounds down, so that the ratio never grows.
func (s *resizer) limitFor(c *resized, request *big.Int) *big.Int {
	was := c.before
	switch {
	case !resources.CanOvercommit(s.name):
		return request
	case was.Limit == nil:
		return nil
	}
	limit := larger(was.Limit, request) // There is no ratio to a request of zero.
	if orZero(was.Request).Sign() > 0 {
		limit = larger(times(divideDown(times(request, was.Limit), times(was.Request, s.unit)), s.unit), request)
	}
	if s.keepClass && exceeds(was.Limit, orZero(was.Request)) {
		return larger(limit, plus(request, s.unit))
	}
	return limit
}

func (s *resizer) set(c *resized, request *big.Int) {
	c.request.value, c.limit.value = request, s.limitFor(c, request)
}

func (s *resizer) withinPodMaximum() bool {
	return !exceeds(s.total(resources.Request), s.pod.request.value) &&
		!exceeds(s.podValue(resources.Request), s.perPod.most()) && !exceeds(s.podValue(resources.Limit), s.perPod.most())
}

func (s *resizer) withinPodMinimum() bool {
	return !exceeds(s.perPod.least(), s.podValue(resources.Request)) && !exceeds(s.perPod.least(), s.podValue(resources.Limit))
}

// scale multiplies all requests by one factor, each within its own bounds, until ok holds or the factor is furthest.
func (s *resizer) scale(furthest *big.Int, ok func() bool) {
	starts, whole := make([]*big.Int, len(s.moving)), new(big.Int)
	for i, c := range s.moving {
		starts[i], whole = c.request.value, plus(whole, c.request.value)
	}
	if whole.Sign() == 0 || ok() {
		return
	}
	scaleTo := func(total *big.Int) bool {
		for i, c := range s.moving {
			share := times(divideDown(times(starts[i], total), times(whole, s.unit)), s.unit)
			s.set(c, smaller(larger(share, c.low), c.high))
		}
		return ok()
	}
	scaleTo(s.nearest(whole, times(whole, furthest), scaleTo))
	s.returnToTargets(ok)
}

// approach moves all requests the same share of the way to their ends, until ok holds.
func (s *resizer) approach(end func(*resized) *big.Int, ok func() bool) {
	if ok() {
		return
	}
	starts, whole := make([]*big.Int, len(s.moving)), s.unit
	for i, c := range s.moving {
		starts[i] = c.request.value
		whole = plus(whole, new(big.Int).Abs(minus(end(c), starts[i])))
	}
	moveBy := func(share *big.Int) bool {
		for i, c := range s.moving {
			steps := new(big.Int).Quo(times(minus(starts[i], end(c)), minus(whole, share)), times(whole, s.unit))
			s.set(c, plus(end(c), times(steps, s.unit)))
		}
		return ok()
	}
	moveBy(s.nearest(new(big.Int), whole, moveBy))
	s.returnToTargets(ok)
}

// returnToTargets moves each request as near to its target as the others allow.
func (s *resizer) returnToTargets(ok func() bool) {
	for _, c := range s.moving {
		s.set(c, s.nearest(c.target, c.request.value, func(request *big.Int) bool {
			s.set(c, request)
			return ok() && s.perContainer.admits(request, c.limit.value)
		}))
	}
}
