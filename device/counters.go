package device

import (
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/newer"
)

// draw is what a partition consumes of one shared counter.
type draw struct {
	counter int // in its view
	amount  resource.Quantity
	known   bool
}

// counterSets finds a counter's place in a view, by the name of its set and its own.
type counterSets struct {
	places map[counterSet]map[string]int
	// perSlice says that a set is known only within its slice, as it is in 1.34.
	perSlice bool
}

type counterSet struct{ slice, name string }

func (c counterSets) key(s *slice, name string) counterSet {
	if c.perSlice {
		return counterSet{s.name, name}
	}
	return counterSet{name: name}
}

// fillCounters works out what each device draws, and what the devices in use have left.
func (v *view) fillCounters(all []*slice) error {
	sets := counterSets{places: map[counterSet]map[string]int{}, perSlice: !v.pool.release.AtLeast(35)}
	for _, s := range all {
		for _, set := range s.SharedCounters {
			key := sets.key(s, set.Name)
			if sets.places[key] != nil {
				return fmt.Errorf("duplicate counter set name %s", set.Name)
			}
			sets.places[key] = map[string]int{}
			for _, name := range slices.Sorted(maps.Keys(set.Counters)) {
				sets.places[key][name] = len(v.counters)
				v.counters = append(v.counters, amount.Tame(set.Counters[name].Value))
			}
		}
	}
	inView := map[*resourcev1.Device]*device{}
	for i := range v.devices {
		if d := &v.devices[i]; len(d.ConsumesCounters) > 0 {
			inView[d.Device] = d
		}
	}
	for _, s := range all {
		for i := range s.Devices {
			d := &s.Devices[i]
			draws, err := sets.drawsOf(s, d)
			if err != nil {
				return err
			}
			if seen := inView[d]; seen != nil {
				seen.draws = draws
			}
			if used := v.pool.usage[d.Name]; used.exclusive || used.shared {
				consume(v.counters, draws)
				v.uncounted = v.uncounted || anyUnknown(draws)
			}
		}
	}
	return nil
}

func (c counterSets) drawsOf(s *slice, d *resourcev1.Device) (draws []draw, err error) {
	for _, consumption := range d.ConsumesCounters {
		places := c.places[c.key(s, consumption.CounterSet)]
		if places == nil {
			return nil, fmt.Errorf("counter set %s not found", consumption.CounterSet)
		}
		for _, name := range slices.Sorted(maps.Keys(consumption.Counters)) {
			place, ok := places[name]
			if !ok {
				return nil, fmt.Errorf("counter %s not found in counter set %s", name, consumption.CounterSet)
			}
			value, known := newer.CounterValue(consumption.Counters[name].Value)
			draws = append(draws, draw{place, amount.Tame(value), known})
		}
	}
	return draws, nil
}

func anyUnknown(draws []draw) bool {
	return slices.ContainsFunc(draws, func(d draw) bool { return !d.known })
}

// consume takes the draws from the counters, and reports whether there was enough.
func consume(counters []resource.Quantity, draws []draw) (enough bool) {
	enough = true
	for _, d := range draws {
		counters[d.counter] = difference(counters[d.counter], d.amount)
		enough = enough && counters[d.counter].Sign() >= 0
	}
	return enough
}

// restore undoes consume.
func restore(counters []resource.Quantity, draws []draw) {
	for _, d := range draws {
		counters[d.counter] = sum(counters[d.counter], d.amount)
	}
}

// sum and difference change neither argument, though a large Quantity shares its digits with its copies.
func sum(a, b resource.Quantity) resource.Quantity {
	a = a.DeepCopy()
	a.Add(b)
	return a
}

func difference(a, b resource.Quantity) resource.Quantity {
	a = a.DeepCopy()
	a.Sub(b)
	return a
}
