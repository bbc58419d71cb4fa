package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/reason"
)

// Decides reports whether the choice of a type and an offering settles a label.
func (p *Pool) Decides(key string) bool { return !p.NoCatalog && p.Index.Decides(key) }

// ownLabels judges the labels that the pool gives, whatever the catalog holds.
func (f filter) ownLabels() bool {
	p, all := f.pool, f.option.Requirements
	var unmet []*Requirement
	for i := range f.Requirements {
		if r := &f.Requirements[i]; !p.Decides(r.Key) && !p.Permits(r, all) {
			unmet = append(unmet, r)
		}
	}
	if f.diagnosis == nil {
		return len(unmet) == 0
	}
	reasons := p.explainOwnLabels(unmet, all)
	f.diagnosis.Reasons = append(f.diagnosis.Reasons, reasons...)
	return len(reasons) == 0
}

// explainOwnLabels also finds the contradictions on other labels, which no catalog could meet.
func (p *Pool) explainOwnLabels(unmet []*Requirement, all []Requirement) []reason.Reason {
	reasons := contradictions(slices.Concat(p.Requirements, all))
	for _, r := range unmet {
		why := reason.Reason{Code: reason.LabelNotInPool, Field: r.Field(), Subject: r.Key, Want: r.String(), Source: r.Source}
		switch {
		case slices.ContainsFunc(reasons, func(told reason.Reason) bool { return told.Subject == r.Key }):
			continue
		case r.Key == corev1.LabelHostname:
			why.Code, why.Found = reason.NodeNameMismatch, "a new one"
		case p.mentions(r.Key): // one of CommonLabels, which the pod wants absent
			why.Code, why.Found = reason.Contradiction, r.Key
		case r.Absent:
			continue
		}
		reasons = append(reasons, why)
	}
	for _, key := range CommonLabels {
		if c, mentioned := p.own[key]; mentioned && c.Empty() && len(reasons) == 0 {
			reasons = append(reasons, reason.Reason{Code: reason.Contradiction, Field: RequirementsField, Subject: key, Want: "!" + key, Found: key})
		}
	}
	return reasons
}

func (p *Pool) mentions(key string) bool {
	_, mentioned := p.own[key]
	return mentioned
}

// OwnLabel returns what a label that the catalog does not decide may be, under more requirements.
func (p *Pool) OwnLabel(key string, more []Requirement) constraint.Constraint {
	all, mentioned := p.own[key]
	switch {
	case mentioned:
	case p.LeftToMachine(key):
		all = constraint.Any()
	default:
		all = constraint.Constraint{Absent: true}
	}
	for i := range more {
		if more[i].Key == key {
			all = constraint.Intersect(all, more[i].Constraint)
		}
	}
	return all
}

// Permits reports whether the pool can label a node so that one of the requirements holds with the others.
func (p *Pool) Permits(r *Requirement, all []Requirement) bool {
	if r.Key == corev1.LabelHostname { // a new node has one, unlike any that a pod could name
		return r.Complement && !r.Bounded
	}
	c := p.OwnLabel(r.Key, all)
	return !c.Empty()
}

// typeLabels judges the labels that a type and its offering give.
func (f filter) typeLabels() bool {
	if f.diagnosis != nil {
		return f.diagnosis.typeLabels(f.pool, f.Requirements)
	}
	for i := range f.Requirements {
		if r := &f.Requirements[i]; f.pool.Decides(r.Key) {
			f.option.Types.Keep(r.Clause)
		}
	}
	return !f.option.Types.Empty()
}

// typeLabels keeps the types that are sold out, so that a later step can name them.
func (d *Diagnosis) typeLabels(p *Pool, more []Requirement) bool {
	d.step("catalog", "")
	for _, r := range slices.Concat(p.Requirements, more) {
		if !p.Decides(r.Key) || d.Left.Empty() {
			continue
		}
		why := d.Left.Narrow(r.Clause)
		if d.step(r.String(), r.Field()) {
			why.Field, why.Source = r.Field(), r.Source
			return d.fail(*why)
		}
	}
	d.Left.KeepListed()
	return !d.step("offered", "") || d.fail(reason.Reason{Code: reason.NotOffered})
}

// available keeps the types that have an offering on sale in a market that is left.
func (f filter) available() bool {
	d := f.diagnosis
	if f.Remaining != nil {
		for _, market := range f.Remaining.full {
			f.option.Types.Markets().Remove(market)
		}
	}
	if d == nil {
		f.option.Types.KeepAvailable()
		return !f.option.Types.Empty()
	}
	soldOut := d.Left.SoldOut()
	if f.pool.ClassGiven {
		soldOut.Source = "or ruled out by the " + f.pool.NodeClass.Kind + " " + f.pool.NodeClass.Name
	}
	d.Left.KeepAvailable()
	return !d.step("available", "") || d.fail(soldOut)
}
