package device

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/release"
)

// standing is how far a device gets for one option, on the checks that no other choice bears on.
// They are in the scheduler's order.
type standing uint8

const (
	needsBinding standing = iota // has binding conditions, which the release lacks
	unselected
	failing // reaching it is an error
	elsewhere
	tooSmall
	needsCounters // consumes counters, which the release lacks
	tainted
	eligible
)

// candidates is how the devices of a node stand for one option.
type candidates struct {
	standings []standing
	passed    []uint8 // selectors
	// errs and shares are by device. Only devices whose capacity matters have a share.
	errs   map[int]error
	shares map[int]share
	// all is what allocationMode All takes.
	all []int
}

// slot is a device in a search.
type slot struct {
	*device
	// counters is what is left in the device's pool.
	counters             []resource.Quantity
	overdrawn, uncounted bool
	// multiple says that the device is shared out by capacity.
	multiple bool
	// picks counts the choices of the search so far that took the device, and reserved those that
	// keep other claims off it.
	picks, reserved int
}

func (a *Allocator) appendSlots(slots []slot, views []*view) []slot {
	for _, v := range views {
		counters := slices.Clone(v.counters)
		overdrawn := slices.ContainsFunc(counters, func(left resource.Quantity) bool { return left.Sign() < 0 })
		for i := range v.devices {
			d := &v.devices[i]
			multiple := isTrue(d.AllowMultipleAllocations) && a.release.Enabled(release.DRAConsumableCapacity)
			slots = append(slots, slot{device: d, counters: counters, overdrawn: overdrawn, uncounted: v.uncounted, multiple: multiple})
		}
	}
	return slots
}

// drawn reports whether an earlier share of the device has consumed its counters already.
func (d *slot) drawn() bool { return d.multiple && (d.shared || d.picks > 0) }

func (s *search) findCandidates(c *candidates, o *option) {
	*c = candidates{standings: c.standings[:0], passed: c.passed[:0], all: c.all[:0]}
	for _, v := range s.views {
		for _, slice := range v.slices {
			selected := o.selections.of(slice)
			for i, passed := range selected.passed {
				index := len(c.standings)
				c.passed = append(c.passed, passed)
				c.standings = append(c.standings, s.standingOf(c, o, index, selected.errs[i]))
				if o.wantsAll() && c.standings[index] > tooSmall {
					c.all = append(c.all, index)
				}
			}
		}
	}
}

// standingOf also records in c the device's error or share.
func (s *search) standingOf(c *candidates, o *option, index int, selectorErr error) standing {
	d := &s.slots[index]
	switch {
	case len(d.BindingConditions) > 0 && !s.release.Enabled(release.DRADeviceBindingConditions):
		return needsBinding
	case selectorErr != nil:
		put(&c.errs, index, error(&selectorError{o, int(c.passed[index]), d.device, selectorErr}))
		return failing
	case int(c.passed[index]) < len(o.selections.selectors):
		return unselected
	case d.elsewhere:
		return elsewhere
	}
	if s.release.Enabled(release.DRAConsumableCapacity) && (d.multiple || d.shared || len(o.capacity) > 0) {
		wanted, fits, err := shareOf(o.capacity, d.Device, s.release.Enabled(release.DRAFractionalCapacityRange))
		switch {
		case err != nil && s.release.AtLeast(37):
			put(&c.errs, index, fmt.Errorf("request %s: device %v: %w", o.name, d.device, err))
			return failing
		case !fits:
			return tooSmall
		}
		put(&c.shares, index, wanted)
	}
	switch {
	case len(d.ConsumesCounters) > 0 && !s.release.Enabled(release.DRAPartitionableDevices):
		return needsCounters
	case s.release.Enabled(release.DRADeviceTaints) && o.untolerated(d.Taints) != nil:
		return tainted
	default:
		return eligible
	}
}

func put[V any](m *map[int]V, key int, value V) {
	if *m == nil {
		*m = map[int]V{}
	}
	(*m)[key] = value
}

// needed returns how many devices the option takes, or one more than a claim can hold.
func (s *search) needed(o *option) int {
	if o.wantsAll() {
		return len(s.candidates[o.index].all)
	}
	return int(min(o.count, resourcev1.AllocationResultsMaxSize+1))
}

// selectorError is the failure of one of an option's selectors on a device.
type selectorError struct {
	option *option
	index  int // among those of the class and the request together
	device *device
	cause  error
}

func (e *selectorError) ofClass() bool { return e.index < len(e.option.class.selectors) }

func (e *selectorError) selector() selector { return e.option.selections.selectors[e.index] }

func (e *selectorError) Error() string {
	owner := "request " + e.option.name
	if e.ofClass() {
		owner = "class " + e.option.className
	}
	if e.selector().err != nil {
		return fmt.Sprintf("%s: selector #%d: %v", owner, e.selector().index, e.cause)
	}
	return fmt.Sprintf("%s: selector #%d on device %v: %v", owner, e.selector().index, e.device, e.cause)
}

func (e *selectorError) Unwrap() error { return e.cause }
