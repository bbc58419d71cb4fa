package device

import (
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/reason"
)

// MaxSteps bounds the search on one node. A step is one look at one device.
const MaxSteps = 1 << 20

// search finds the allocation that the scheduler finds first: depth first over claims, requests,
// alternatives and devices, each in order. It leaves out only branches that can neither succeed nor
// end in an error.
type search struct {
	*Allocator
	views      []*view
	slots      []slot
	candidates []candidates // by option
	members    []members    // by constraint
	// adminReserves says that a device chosen with admin access is closed to the pod's other claims.
	adminReserves bool

	picks []pick
	steps int
	twins []int // see findTwins
	// deepest is the last demand that was reached.
	deepest int
	// stop is the outcome, once the search has ended early.
	stop *outcome
}

// pick is one device chosen for one option.
type pick struct {
	option *option
	device int
}

// progress is how a branch of the search ended.
type progress uint8

const (
	deadEnd progress = iota
	// tooMany is a dead end that no other choice of devices mends: the claim would exceed its limit.
	tooMany
	solved
	stopped
)

// reset prepares a search on a node, in the memory that s has. It needs the allocator's mutex. The
// search itself does not.
func (s *search) reset(a *Allocator, views []*view) *search {
	*s = search{
		Allocator: a, views: views, slots: a.appendSlots(s.slots[:0], views), picks: s.picks[:0],
		candidates: resized(s.candidates, len(a.options)), members: resized(s.members, len(a.constraints)),
		adminReserves: !a.release.AtLeast(35) || a.release.AtLeast(37),
	}
	for i, o := range a.options {
		s.findCandidates(&s.candidates[i], o)
	}
	for i, c := range a.constraints {
		m := &s.members[i]
		*m = members{distinct: c.distinct, groups: c.appendGroups(m.groups[:0], views, a.seen), chosen: m.chosen[:0], lastOnly: c.distinct && !a.release.AtLeast(37)}
	}
	return s
}

func resized[T any](list []T, length int) []T { return slices.Grow(list[:0], length)[:length] }

func (s *search) run() *outcome {
	if failure := s.check(); failure != nil {
		return failure
	}
	switch s.meet(0) {
	case solved:
		if slices.ContainsFunc(s.picks, s.drawsBlindly) {
			return &outcome{cause: reason.Reason{Code: reason.NotChecked, Field: "spec.resourceClaims", Subject: "shared counters that a device consumes without giving a value"}}
		}
		return &outcome{verdict: reason.Yes, picks: slices.Clone(s.picks)}
	case stopped:
		return s.stop
	default:
		refusal := &outcome{verdict: reason.No, message: "cannot allocate all claims", deepest: s.deepest}
		if slices.ContainsFunc(s.views, func(v *view) bool { return v.invalid != "" }) {
			refusal.message = "invalid resource pools were encountered"
		}
		return refusal
	}
}

// drawsBlindly reports whether a pick may overdraw a counter. The search takes an unknown amount for 0,
// which leaves a refusal true.
func (s *search) drawsBlindly(p pick) bool {
	slot := &s.slots[p.device]
	return slot.uncounted && len(slot.draws) > 0 || anyUnknown(slot.draws)
}

// check returns the errors that the scheduler finds before it searches.
func (s *search) check() *outcome {
	least := 0
	for i, d := range s.demands {
		if i > 0 && s.demands[i-1].claim != d.claim {
			least = 0
		}
		fewest := resourcev1.AllocationResultsMaxSize + 1
		for _, o := range d.options {
			if err := s.checkOption(o); err != nil {
				return invalid(o.claim, o.field, err)
			}
			fewest = min(fewest, s.needed(o))
		}
		least += fewest
		if least > resourcev1.AllocationResultsMaxSize {
			return invalid(d.claim, d.field, fmt.Errorf("request %s: exceeds the limit of %d devices in a claim", d.name, resourcev1.AllocationResultsMaxSize))
		}
	}
	return nil
}

func (s *search) checkOption(o *option) error {
	for _, v := range s.views {
		switch {
		// 1.34 fails when it comes to an invalid pool, and takes pools in random order.
		case v.invalid != "" && (o.wantsAll() || !v.pool.release.AtLeast(35)):
			return fmt.Errorf("request %s: resource pool %v is invalid: %s", o.name, v.pool, v.invalid)
		case v.incomplete != "" && o.wantsAll():
			return fmt.Errorf("request %s: asks for all devices, but resource pool %v is incomplete: %s", o.name, v.pool, v.incomplete)
		}
	}
	if errs := s.candidates[o.index].errs; o.wantsAll() && len(errs) > 0 {
		return errs[slices.Min(slices.Collect(maps.Keys(errs)))]
	}
	return nil
}

// meet allocates a demand and all that follow it.
func (s *search) meet(index int) progress {
	if index == len(s.demands) {
		return solved
	}
	s.deepest = max(s.deepest, index)
	d := &s.demands[index]
	held := len(s.picksOf(d.claim))
	result := tooMany
	for _, o := range d.options {
		var got progress
		switch {
		case held+s.needed(o) > resourcev1.AllocationResultsMaxSize:
			got = tooMany
		case s.needed(o) == 0:
			got = deadEnd
		case o.wantsAll():
			got = s.takeAll(o, s.candidates[o.index].all)
		default:
			got = s.takeSome(o, s.needed(o), 0)
		}
		if got == solved || got == stopped {
			return got
		}
		result = min(result, got)
	}
	if held == 0 {
		// Other devices for an earlier claim may let this one use a smaller alternative.
		return deadEnd
	}
	return result
}

// picksOf returns the picks so far of the claim that is being allocated.
func (s *search) picksOf(claim *Claim) []pick {
	first := len(s.picks)
	for first > 0 && s.picks[first-1].option.claim == claim {
		first--
	}
	return s.picks[first:]
}

// takeAll takes each of the devices for the option, and goes on to the next demand.
func (s *search) takeAll(o *option, devices []int) progress {
	if len(devices) == 0 {
		return s.meet(o.demand + 1)
	}
	if !s.step() {
		return stopped
	}
	d := devices[0]
	if s.inUse(o, d) || s.candidates[o.index].standings[d] != eligible || !s.hasCounters(d) {
		return deadEnd
	}
	if c := s.objection(o, d); c >= 0 {
		s.stop = invalid(o.claim, s.constraints[c].field, fmt.Errorf("request %s: asks for all devices, but %v does not have %v", o.name, s.slots[d].device, s.constraints[c]))
		return stopped
	}
	if !s.hasRoom(o, d) {
		return deadEnd
	}
	s.take(o, d)
	result := s.takeAll(o, devices[1:])
	if result != solved {
		s.undo()
	}
	return result
}

// takeSome takes count devices for the option, from start on, and goes on to the next demand.
func (s *search) takeSome(o *option, count, start int) progress {
	if count == 0 {
		return s.meet(o.demand + 1)
	}
	c := &s.candidates[o.index]
	if count > 1 && len(c.errs) == 0 && !s.hasEnough(o, count, start) {
		return deadEnd
	}
	for d := start; d < len(s.slots); d++ {
		if !s.step() {
			return stopped
		}
		if c.standings[d] == failing && !s.inUse(o, d) {
			s.stop = invalid(o.claim, o.field, c.errs[d])
			return stopped
		}
		if !s.canTake(o, d) || s.twinWasTried(d, start) {
			continue
		}
		s.take(o, d)
		result := s.takeSome(o, count-1, d+1)
		if result != solved {
			s.undo()
		}
		if result != deadEnd {
			return result
		}
	}
	return deadEnd
}

// hasEnough reports whether count devices from start on are eligible and free.
func (s *search) hasEnough(o *option, count, start int) bool {
	for d := start; d < len(s.slots) && count > 0; d++ {
		s.steps++
		if s.candidates[o.index].standings[d] == eligible && !s.inUse(o, d) {
			count--
		}
	}
	return count == 0
}

func (s *search) step() bool {
	s.steps++
	if s.steps > MaxSteps {
		s.stop = &outcome{cause: reason.Reason{Code: reason.NotChecked, Field: "spec.resourceClaims",
			Subject: fmt.Sprintf("the ways to allocate the devices that a search of %d steps does not reach", MaxSteps)}}
	}
	return s.stop == nil
}

func (s *search) canTake(o *option, d int) bool {
	return s.candidates[o.index].standings[d] == eligible && !s.inUse(o, d) &&
		s.objection(o, d) < 0 && s.hasRoom(o, d) && s.hasCounters(d)
}

func (s *search) inUse(o *option, d int) bool {
	slot := &s.slots[d]
	if !o.admin && (slot.exclusive || slot.reserved > 0) {
		return true
	}
	// Not even admin access gives one claim a device twice.
	return slot.picks > 0 && !slot.multiple &&
		slices.ContainsFunc(s.picksOf(o.claim), func(p pick) bool { return p.device == d })
}

// objection returns the first constraint that the device would break, or -1.
func (s *search) objection(o *option, d int) int {
	for _, c := range o.constraints {
		if s.members[c].groups != nil && !s.members[c].admits(d) {
			return c
		}
	}
	return -1
}

// hasRoom reports whether the device can give the option's share beside those that it has given.
func (s *search) hasRoom(o *option, d int) bool {
	slot, wanted := &s.slots[d], s.candidates[o.index].shares[d]
	if len(wanted) == 0 {
		return true
	}
	for name, total := range wanted {
		total = sum(total, slot.consumed[name])
		for _, p := range s.picks {
			if p.device == d && slot.multiple {
				total = sum(total, s.candidates[p.option.index].shares[d][name])
			}
		}
		if amount.Compare(total, slot.Capacity[name].Value) > 0 {
			return false
		}
	}
	return true
}

func (s *search) hasCounters(d int) bool {
	slot := &s.slots[d]
	if len(slot.ConsumesCounters) == 0 || slot.drawn() {
		return true
	}
	defer restore(slot.counters, slot.draws)
	// The scheduler checks every counter of the pool, not only those that the device draws on.
	return consume(slot.counters, slot.draws) && !slot.overdrawn
}

func (s *search) reserves(o *option, slot *slot) int {
	return int(bit(!slot.multiple && (!o.admin || s.adminReserves)))
}

func (s *search) take(o *option, d int) {
	slot := &s.slots[d]
	if !slot.drawn() {
		consume(slot.counters, slot.draws)
	}
	slot.picks++
	slot.reserved += s.reserves(o, slot)
	for _, c := range o.constraints {
		if s.members[c].groups != nil {
			s.members[c].add(d, o.demand)
		}
	}
	s.picks = append(s.picks, pick{o, d})
}

// undo gives back the device that was taken last.
func (s *search) undo() {
	last := s.picks[len(s.picks)-1]
	s.picks = s.picks[:len(s.picks)-1]
	for _, c := range last.option.constraints {
		s.members[c].remove(last.option.demand)
	}
	slot := &s.slots[last.device]
	slot.picks--
	slot.reserved -= s.reserves(last.option, slot)
	if !slot.drawn() {
		restore(slot.counters, slot.draws)
	}
}
