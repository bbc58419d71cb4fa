package nodepool

import (
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/constraint"
)

// requirements merges the pool's rules with more, key by key, into those of a NodeClaim.
func (p *pool) requirements(more []rule) []Requirement {
	rules := make([]*rule, 0, len(p.rules)+len(more))
	for _, list := range [][]rule{p.rules, more} {
		for i := range list {
			if key := list[i].Key; key != registeredLabel && key != initializedLabel && key != corev1.LabelHostname {
				rules = append(rules, &list[i])
			}
		}
	}
	slices.SortFunc(rules, func(a, b *rule) int { return strings.Compare(a.Key, b.Key) })
	requirements := make([]Requirement, 0, len(rules))
	for len(rules) > 0 {
		key, all := rules[0].Key, rules[0].Constraint
		for rules = rules[1:]; len(rules) > 0 && rules[0].Key == key; rules = rules[1:] {
			all = constraint.Intersect(all, rules[0].Constraint)
		}
		first := len(requirements)
		requirements = appendRequirements(requirements, key, all)
		for _, m := range p.minValues {
			if r := &requirements[first]; m.Key == key && (r.MinValues == nil || *r.MinValues < m.count) {
				r.MinValues = &m.count
			}
		}
		// A topology rule may have narrowed the key since minValues was met, and the CRD refuses that pair.
		if r := &requirements[first]; r.MinValues != nil && r.Operator == corev1.NodeSelectorOpIn {
			*r.MinValues = min(*r.MinValues, len(r.Values))
		}
	}
	return requirements
}

// appendRequirements spells a constraint that something can meet as one or more requirements.
func appendRequirements(requirements []Requirement, key string, c constraint.Constraint) []Requirement {
	add := func(operator corev1.NodeSelectorOperator, values ...string) {
		requirements = append(requirements, Requirement{Key: key, Operator: operator, Values: values})
	}
	switch {
	case !c.Complement && len(c.Values) == 0:
		add(corev1.NodeSelectorOpDoesNotExist)
	case !c.Complement:
		add(corev1.NodeSelectorOpIn, slices.Clone(c.Values)...)
		return requirements
	case !c.Bounded && !c.Absent:
		add(corev1.NodeSelectorOpExists)
	}
	if c.Bounded && (c.Min > 0 || c.Max == math.MaxInt64) {
		add(OpGte, strconv.FormatInt(max(c.Min, 0), 10))
	}
	if c.Bounded && c.Max < math.MaxInt64 {
		add(OpLte, strconv.FormatInt(c.Max, 10))
	}
	if len(c.Values) > 0 {
		add(corev1.NodeSelectorOpNotIn, slices.Clone(c.Values)...)
	}
	return requirements
}
