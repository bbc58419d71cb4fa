package provision

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/reason"
)

// MinValues is a requirement for whose key the types of a node must offer Count values.
type MinValues struct {
	*Requirement
	Count int
}

func (f filter) minValues() bool {
	if f.Remaining == nil || f.FirstPod && f.pool.BestEffortMinValues || f.pool.NoCatalog {
		return true
	}
	m, d := f.pool.UnmetMinValues(f.option.Types, f.Lowered), f.diagnosis
	if m == nil || d == nil {
		return m == nil
	}
	why := m.Reason(d.Left)
	d.Funnel = append(d.Funnel, Step{fmt.Sprintf("%d values of %s", m.Count, m.Key), why.Field, 0})
	return d.fail(why)
}

// UnmetMinValues returns the first that the types fall short of, or nil.
func (p *Pool) UnmetMinValues(types machines.Selection, lowered []MinValues) *MinValues {
	for i := range p.MinValues {
		m := &p.MinValues[i]
		count := m.Count
		for _, l := range lowered {
			if l.Key == m.Key {
				count = min(count, l.Count)
			}
		}
		if count > 0 && countValues(types, m.Key, count) < count {
			return m
		}
	}
	return nil
}

// maxTypes is how many of the cheapest types a NodeClaim lists.
const maxTypes = 600

// countValues counts, up to enough, the values of a label among the types that a NodeClaim would list.
func countValues(types machines.Selection, key string, enough int) int {
	index := types.Index()
	if types.Types().Count() <= maxTypes || index.OfOffering(key) {
		return types.CountValues(key, enough)
	}
	var stack [16]string
	values, unseen, offers := stack[:0], slices.Clone(types.Types()), index.Offers()
	for i, listed := 0, 0; i < len(offers) && listed < maxTypes && len(values) < enough; i++ {
		offer := &offers[i]
		if !unseen.Has(offer.Type) || !types.Markets().Has(offer.Market) {
			continue
		}
		unseen.Remove(offer.Type)
		listed++
		if value, present := index.Label(offer.Type, key); present && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return len(values)
}

// Shortfall returns the minValues that the option's types do not meet, lowered to what they offer.
func (o *Option) Shortfall() (lowered []MinValues) {
	for _, m := range o.Pool.MinValues {
		if found := countValues(o.Types, m.Key, m.Count); found < m.Count {
			lowered = append(lowered, MinValues{m.Requirement, found})
		}
	}
	return lowered
}

// Reason says by how much the types fall short.
func (m *MinValues) Reason(types machines.Selection) reason.Reason {
	found := countValues(types, m.Key, m.Count)
	return reason.Reason{Code: reason.TooFewValues, Field: m.Field() + ".minValues", Subject: m.Key, Want: strconv.Itoa(m.Count), Found: strconv.Itoa(found)}
}

// minValuesOf returns what a NodeClaim asks for the key: no more than its types offer, which the
// CRD would refuse.
func (o *Option) minValuesOf(key string) *int {
	most := 0
	for _, m := range o.Pool.MinValues {
		switch {
		case m.Key != key:
		case o.Pool.NoCatalog:
			most = max(most, m.Count)
		default:
			most = max(most, countValues(o.Types, key, m.Count))
		}
	}
	if most == 0 {
		return nil
	}
	count := most
	return &count
}
