package limits

import (
	"math/big"

	corev1 "k8s.io/api/core/v1"
)

// sizing is one resource of a pod under repair, as plain numbers.
type sizing struct {
	rules
	// unit is the step of the values that a repair writes.
	unit       *big.Int
	containers []*box
	pod        *box
	// phases holds the sets of containers that run at the same time, the longest-lived first.
	phases [][]*box
}

// box is the request and the limit of a holder. They are one cell if the resource cannot be
// overcommitted.
type box struct {
	holder
	request, limit *cell
}

// cell is one value, in thousandths. It is nil while absent.
type cell struct {
	value *big.Int
	// wanted is what the value should stay near to.
	wanted *big.Int
	// added marks a limit that the pod did not have. It rides on the request until it is widened.
	added bool
}

func newSizing(d *draft, r rules, unit *big.Int) *sizing {
	s := &sizing{rules: r, unit: unit}
	s.pod = s.newBox(podLevelOf(d.spec))
	if d.source(s.pod.holder, Request, r.name).Origin == FromContainers {
		// It is to follow the containers' total, down as well as up.
		*s.pod.request = cell{value: new(big.Int), wanted: new(big.Int)}
	}
	var apps, sidecars []*box
	var starts [][]*box
	for _, c := range d.containers {
		b := s.newBox(c)
		s.containers = append(s.containers, b)
		switch c.role {
		case appContainer:
			apps = append(apps, b)
		case sidecar:
			sidecars = append(sidecars, b)
		default:
			starts = append(starts, append([]*box{b}, sidecars...))
		}
	}
	s.phases = append([][]*box{append(apps, sidecars...)}, starts...)
	return s
}

func (s *sizing) newBox(h holder) *box {
	newCell := func(value *big.Int) *cell {
		if value != nil {
			step := finestUnit(s.name)
			value = larger(times(divideUp(value, step), step), new(big.Int))
		}
		return &cell{value: value, wanted: orZero(value)}
	}
	request := newCell(milliIn(h.list(Request), s.name))
	if !canOvercommit(s.name) {
		return &box{h, request, request}
	}
	return &box{h, request, newCell(milliIn(h.list(Limit), s.name))}
}

func (b *box) cell(side Side) *cell {
	if side == Limit {
		return b.limit
	}
	return b.request
}

func (b *box) get(side Side) *big.Int {
	if side == Limit && b.limit.added {
		return larger(b.limit.value, b.request.value)
	}
	return b.cell(side).value
}

// coverRequest raises a limit that is below the request, which keeps what the pod needs.
func (b *box) coverRequest() {
	if exceeds(b.request.value, b.get(Limit)) {
		b.limit.value = b.request.value
	}
}

func sum(boxes []*box, value func(*box) *big.Int) *big.Int {
	var total *big.Int
	for _, b := range boxes {
		total = plus(total, value(b))
	}
	return total
}

func (s Side) of(b *box) *big.Int {
	return b.get(s)
}

// total is the containers' total, or nil if none has a value.
func (s *sizing) total(side Side) *big.Int {
	var peak *big.Int
	for _, phase := range s.phases {
		peak = larger(peak, sum(phase, side.of))
	}
	return peak
}

// overridden reports whether a Pod item reads the pod-level value in place of the total.
func (s *sizing) overridden(side Side) bool {
	return isCompute(s.name) && s.pod.get(side) != nil
}

func (s *sizing) podValue(side Side) *big.Int {
	if s.overridden(side) {
		return s.pod.get(side)
	}
	return s.total(side)
}

// width is the most containers that run at once.
func (s *sizing) width() *big.Int {
	widest := 0
	for _, phase := range s.phases {
		widest = max(widest, len(phase))
	}
	return big.NewInt(int64(widest))
}

// holds reports whether the values are valid and within the rules.
func (s *sizing) holds() bool {
	for _, c := range s.containers {
		request, limit := c.get(Request), c.get(Limit)
		if exceeds(request, limit) || !s.perContainer.admits(request, limit) || c.role == appContainer && exceeds(limit, s.pod.get(Limit)) {
			return false
		}
	}
	return !exceeds(s.total(Request), s.pod.get(Request)) && !exceeds(s.pod.get(Request), s.pod.get(Limit)) &&
		s.perPod.admits(s.podValue(Request), s.podValue(Limit))
}

// nearest returns wanted if ok holds there. Otherwise it returns the nearest multiple of the unit
// on the way to fallback where ok holds, or else fallback. On that way ok must turn true only once.
func (s *sizing) nearest(wanted, fallback *big.Int, ok func(*big.Int) bool) *big.Int {
	if ok(wanted) {
		return wanted
	}
	one := big.NewInt(1)
	bad, good := wanted, fallback
	for first := true; ; first = false {
		low := plus(divideDown(smaller(bad, good), s.unit), one)
		high := new(big.Int).Sub(divideUp(larger(bad, good), s.unit), one)
		if exceeds(low, high) {
			return good
		}
		steps := divideDown(plus(low, high), big.NewInt(2))
		// Often nothing is better than the fallback, and the step beside it shows that at once.
		if first {
			if steps = low; exceeds(good, bad) {
				steps = high
			}
		}
		if probe := times(steps, s.unit); ok(probe) {
			good = probe
		} else {
			bad = probe
		}
	}
}

// move sets a cell to the value nearest to wanted at which ok holds, or else to fallback.
func (s *sizing) move(c *cell, wanted, fallback *big.Int, ok func() bool) {
	c.value = s.nearest(wanted, fallback, func(probe *big.Int) bool {
		c.value = probe
		return ok()
	})
}

// nominal is the request for a container that must have one and gives no hint. For cpu and memory
// it is what the scheduler's scores assume of such a container.
func nominal(name corev1.ResourceName) *big.Int {
	switch name {
	case corev1.ResourceCPU:
		return big.NewInt(100)
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return big.NewInt(200 << 20 * milliPerWhole)
	}
	return new(big.Int)
}
