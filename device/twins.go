package device

import (
	"encoding/binary"
	"slices"
)

// twinsAfter is how many steps a search takes before it pays to look for twins.
const twinsAfter = 64

// twinWasTried reports whether this step of the search has already failed with a device that could
// stand in for d everywhere. Nine requests for eight like devices then fail once, not 8! times.
func (s *search) twinWasTried(d, start int) bool {
	if s.steps < twinsAfter || s.slots[d].picks > 0 {
		return false
	}
	if s.twins == nil {
		s.twins = s.findTwins()
	}
	for twin := s.twins[d]; twin >= start; twin = s.twins[twin] {
		if s.slots[twin].picks == 0 {
			return true
		}
	}
	return false
}

// findTwins returns, for each device, the nearest one before it that no option and no constraint
// can tell from it, or -1.
func (s *search) findTwins() []int {
	twins := slices.Repeat([]int{-1}, len(s.slots))
	// With these, the order of the devices decides more than which solution comes first.
	if slices.ContainsFunc(s.options, (*option).wantsAll) || slices.ContainsFunc(s.members, func(m members) bool { return m.lastOnly }) {
		return twins
	}
	last := map[string]int{}
	for d := range s.slots {
		slot := &s.slots[d]
		if slot.multiple || slot.shared || len(slot.ConsumesCounters) > 0 {
			continue
		}
		key := []byte{bit(slot.exclusive)}
		for i := range s.candidates {
			key = append(key, byte(s.candidates[i].standings[d]))
		}
		for _, m := range s.members {
			if m.groups != nil {
				key = binary.AppendUvarint(key, uint64(m.groups[d]))
			}
		}
		if twin, ok := last[string(key)]; ok {
			twins[d] = twin
		}
		last[string(key)] = d
	}
	return twins
}
