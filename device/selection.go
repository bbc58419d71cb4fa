package device

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device/internal/expr"
)

// sliceCostLimit is what one request's selectors may cost on all the devices of one slice.
const sliceCostLimit = 8 * expr.CostLimit

var errTooCostly = fmt.Errorf("selectors that cost this much on a whole slice: %w", errors.ErrUnsupported)

// selection is what the selectors of a class and a request say of each device of a slice.
type selection struct {
	// passed counts the selectors that a device matched before the first that it did not.
	passed []uint8
	// errs has, by device, the error of that first selector.
	errs map[int]error
	// read is each name that the selectors looked up.
	read names
}

// selections evaluates a list of selectors once for all the slices that they cannot tell apart.
type selections struct {
	selectors []selector
	// read is each name that an evaluation has looked up, and columns has their IDs. An evaluation that sees
	// the same values for them must go the same way, so those values are the key of known.
	read    names
	columns []digest
	known   map[string]*selection
	key     []byte
}

func (m *selections) of(s *slice) *selection {
	if known, ok := m.known[string(m.keyOf(s))]; ok {
		return known
	}
	result := &selection{passed: make([]uint8, len(s.Devices))}
	var spent uint64
	for i := range s.Devices {
		var err error
		result.passed[i], err = m.evaluate(s, i, &result.read, &spent)
		if err != nil {
			put(&result.errs, i, err)
		}
	}
	for _, name := range result.read {
		m.read.add(name)
	}
	if m.known == nil || len(m.read) > len(m.columns) {
		m.known, m.columns = map[string]*selection{}, convertEach(m.read, columnID)
	}
	m.known[string(m.keyOf(s))] = result
	return result
}

func (m *selections) keyOf(s *slice) []byte {
	m.key = append(m.key[:0], s.identity[:]...)
	for _, id := range m.columns {
		column := s.columns.find(id)
		m.key = append(m.key, column.digest[:]...)
	}
	return m.key
}

func (m *selections) evaluate(s *slice, device int, read *names, spent *uint64) (passed uint8, err error) {
	for _, selector := range m.selectors {
		if err := cmp.Or(selector.err, s.unreadable[device]); err != nil {
			return passed, err
		}
		if *spent >= sliceCostLimit {
			return passed, errTooCostly
		}
		matches, cost, err := selector.program.Eval(s.Driver, &s.Devices[device], read.add)
		*spent += cost
		if cost > expr.CostLimit {
			*spent = sliceCostLimit
		}
		if !matches {
			return passed, err
		}
		passed++
	}
	return passed, nil
}

// names is a set of names, in the order that they were added.
type names []expr.Name

// add adds the name that stands for all, once the set has more than a device can.
func (n *names) add(name expr.Name) {
	if !slices.Contains(*n, name) && len(*n) >= resourcev1.ResourceSliceMaxAttributesAndCapacitiesPerDevice {
		name = expr.Name{}
	}
	if !slices.Contains(*n, name) {
		*n = append(*n, name)
	}
}
