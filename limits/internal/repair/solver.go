package repair

import (
	"math/big"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
)

// solver is one resource of a pod under repair, as plain numbers.
type solver struct {
	Rules
	// unit is the step of the values that a repair writes.
	unit *big.Int
	// pairs has those of the containers, and then that of the pod.
	pairs, containers []*pair
	pod               *pair
	// phases holds the sets of containers that run at the same time, the longest-lived first.
	phases [][]*pair
}

// pair is the request and the limit of a container, or of the pod level. They are one variable if the resource cannot be
// overcommitted.
type pair struct {
	role           resources.Role
	request, limit *variable
}

// variable is one value, in thousandths. It is nil while absent.
type variable struct {
	value *big.Int
	// wanted is what the value should stay near to.
	wanted *big.Int
	// added marks a limit that the pod did not have. It rides on the request until it is widened.
	added bool
}

func newSolver(r Rules, pod Pod, unit *big.Int) *solver {
	s := &solver{Rules: r, unit: unit}
	for _, v := range pod {
		s.pairs = append(s.pairs, s.newPair(v))
	}
	s.containers, s.pod = s.pairs[:len(pod)-1], s.pairs[len(pod)-1]
	var apps, sidecars []*pair
	var starts [][]*pair
	for _, b := range s.containers {
		switch b.role {
		case resources.App:
			apps = append(apps, b)
		case resources.Sidecar:
			sidecars = append(sidecars, b)
		case resources.Init:
			starts = append(starts, append([]*pair{b}, sidecars...))
		}
	}
	s.phases = append([][]*pair{append(apps, sidecars...)}, starts...)
	return s
}

func (s *solver) newPair(v Values) *pair {
	newVariable := func(value *big.Int) *variable {
		if value != nil {
			step := finestUnit(s.name)
			value = larger(times(divideUp(value, step), step), new(big.Int))
		}
		return &variable{value: value, wanted: orZero(value)}
	}
	request := newVariable(v.Request)
	if !resources.CanOvercommit(s.name) {
		return &pair{v.Role, request, request}
	}
	return &pair{v.Role, request, newVariable(v.Limit)}
}

// result returns the values as they are now.
func (s *solver) result() (pod Pod) {
	for _, b := range s.pairs {
		pod = append(pod, Values{b.role, b.get(resources.Request), b.get(resources.Limit)})
	}
	return pod
}

func (b *pair) variable(side resources.Side) *variable {
	if side == resources.Limit {
		return b.limit
	}
	return b.request
}

func (b *pair) get(side resources.Side) *big.Int {
	if side == resources.Limit && b.limit.added {
		return larger(b.limit.value, b.request.value)
	}
	return b.variable(side).value
}

// coverRequest raises a limit that is below the request, which keeps what the pod needs.
func (b *pair) coverRequest() {
	if exceeds(b.request.value, b.get(resources.Limit)) {
		b.limit.value = b.request.value
	}
}

func sum(pairs []*pair, value func(*pair) *big.Int) *big.Int {
	var total *big.Int
	for _, b := range pairs {
		total = plus(total, value(b))
	}
	return total
}

func valueOn(side resources.Side) func(*pair) *big.Int {
	return func(b *pair) *big.Int { return b.get(side) }
}

// total is the containers' total, or nil if none has a value.
func (s *solver) total(side resources.Side) *big.Int {
	var peak *big.Int
	for _, phase := range s.phases {
		peak = larger(peak, sum(phase, valueOn(side)))
	}
	return peak
}

// overridden reports whether a Pod item reads the pod-level value in place of the total.
func (s *solver) overridden(side resources.Side) bool {
	return resources.IsCompute(s.name) && s.pod.get(side) != nil
}

func (s *solver) podValue(side resources.Side) *big.Int {
	if s.overridden(side) {
		return s.pod.get(side)
	}
	return s.total(side)
}

// width is the most containers that run at once.
func (s *solver) width() *big.Int {
	widest := 0
	for _, phase := range s.phases {
		widest = max(widest, len(phase))
	}
	return big.NewInt(int64(widest))
}

// holds reports whether the values are valid and within the rules.
func (s *solver) holds() bool {
	for _, c := range s.containers {
		request, limit := c.get(resources.Request), c.get(resources.Limit)
		if exceeds(request, limit) || !s.perContainer.admits(request, limit) || c.role == resources.App && exceeds(limit, s.pod.get(resources.Limit)) {
			return false
		}
	}
	return !exceeds(s.total(resources.Request), s.pod.get(resources.Request)) && !exceeds(s.pod.get(resources.Request), s.pod.get(resources.Limit)) &&
		s.perPod.admits(s.podValue(resources.Request), s.podValue(resources.Limit))
}

// nearest returns wanted if ok holds there. Otherwise it returns the nearest multiple of the unit
// on the way to fallback where ok holds, or else fallback. On that way ok must turn true only once.
func (s *solver) nearest(wanted, fallback *big.Int, ok func(*big.Int) bool) *big.Int {
	if ok(wanted) {
		return wanted
	}
	one := big.NewInt(1)
	bad, good := wanted, fallback
	for first := true; ; first = false {
		low := plus(divideDown(smaller(bad, good), s.unit), one)
		high := minus(divideUp(larger(bad, good), s.unit), one)
		if exceeds(low, high) {
			return good
		}
		steps := divideDown(plus(low, high), big.NewInt(2))
		// Often nothing is better than the fallback, and the step beside it shows that at once.
		if first {
			steps = low
			if exceeds(good, bad) {
				steps = high
			}
		}
		probe := times(steps, s.unit)
		if ok(probe) {
			good = probe
		} else {
			bad = probe
		}
	}
}

// move sets a variable to the value nearest to wanted at which ok holds, or else to fallback.
func (s *solver) move(c *variable, wanted, fallback *big.Int, ok func() bool) {
	c.value = s.nearest(wanted, fallback, func(probe *big.Int) bool {
		c.value = probe
		return ok()
	})
}

func nominal(name corev1.ResourceName) *big.Int {
	return bound.MilliOf(*amount.Quantity(name, resources.Nominal(name))).Big()
}
