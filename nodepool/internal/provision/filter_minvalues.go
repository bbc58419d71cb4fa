package provision

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/reason"
)

// MinValues is a requirement for whose key the types of a node must offer Count values.
type MinValues struct {
	*Requirement
	Count int
}

func (f filter) minValues() bool {
	if f.Remaining == nil {
		return true
	}
	m, d := f.pool.UnmetMinValues(f.option.Types, f.TopologyRequirements), f.diagnosis
	if m == nil || d == nil {
		return m == nil
	}
	why := m.Reason(d.Left)
	d.Funnel = append(d.Funnel, Step{fmt.Sprintf("%d values of %s", m.Count, m.Key), why.Field, 0})
	return d.fail(why)
}

// UnmetMinValues returns the first that the types fall short of, or nil. No node can both lie in one
// zone and leave a choice of zones, so minValues lapses on the key of a topology requirement.
func (p *Pool) UnmetMinValues(types machines.Selection, topology []Requirement) *MinValues {
	for i := range p.MinValues {
		m := &p.MinValues[i]
		if !slices.ContainsFunc(topology, func(r Requirement) bool { return r.Key == m.Key }) && !types.HasValues(m.Key, m.Count) {
			return m
		}
	}
	return nil
}

// Reason says by how much the types fall short.
func (m *MinValues) Reason(types machines.Selection) reason.Reason {
	found := len(types.Values(m.Key, m.Count))
	return reason.Reason{Code: reason.TooFewValues, Field: m.Field() + ".minValues", Subject: m.Key, Want: strconv.Itoa(m.Count), Found: strconv.Itoa(found)}
}

// minValuesOf returns what a NodeClaim asks for the key: no more than its types offer, which the
// CRD would refuse.
func (o *Option) minValuesOf(key string) *int {
	most := 0
	for _, m := range o.Pool.MinValues {
		if m.Key == key {
			most = max(most, len(o.Types.Values(key, m.Count)))
		}
	}
	if most == 0 {
		return nil
	}
	count := most
	return &count
}
