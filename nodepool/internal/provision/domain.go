package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/reason"
)

// Domain is the nodes that have a label, such as those of a zone.
type Domain struct{ Key, Value string }

// Has reports whether a node lies in the domain.
func (d Domain) Has(node *corev1.Node) bool {
	value, present := StableLabel(node.Labels, d.Key)
	return present && value == d.Value
}

// avoiding returns the requirements that keep a node out of the domains.
func avoiding(domains []Domain) (requirements []Requirement) {
	for _, d := range domains {
		others := constraint.Constraint{Values: []string{d.Value}, Complement: true, Absent: true}
		requirements = append(requirements, Requirement{Clause: constraint.Clause{Key: d.Key, Operator: constraint.NotIn, Constraint: others}, Index: -1, Source: "that domain is down"})
	}
	return requirements
}

// diagnoseOutage is for a request that the pool would serve if no domain were down. It blames those
// in which the pool would.
func (p *Pool) diagnoseOutage(r Request) *Diagnosis {
	with := func(more ...Requirement) *Diagnosis {
		narrowed := r
		narrowed.Requirements = slices.Concat(r.Requirements, more)
		return p.Diagnose(narrowed)
	}
	d := with(r.Pod.Outside...)
	var down []reason.Reason
	for _, outside := range r.Pod.Outside {
		if len(d.Reasons) > 0 && len(with(Equals(outside.Key, outside.Values[0], "")).Reasons) == 0 {
			down = append(down, reason.Reason{Code: reason.DomainDown, Subject: outside.Key, Want: outside.Values[0]})
		}
	}
	if len(down) > 0 {
		d.Reasons, d.NearMiss, d.passed = down, nil, len(filters)
	}
	return d
}
