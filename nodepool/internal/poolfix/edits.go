package poolfix

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/fix/pooledit"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// document is the part of a NodePool that a fix may edit, in the shape of its JSON.
type document struct {
	Spec struct {
		Template struct {
			Spec struct {
				Requirements []provision.Expression `json:"requirements"`
			} `json:"spec"`
		} `json:"template"`
		Limits corev1.ResourceList `json:"limits,omitempty"`
	} `json:"spec"`
}

// documentOf shares the pool's memory, so it must be cloned before an edit.
func documentOf(p *provision.Pool) *document {
	d := new(document)
	*d.requirements(), d.Spec.Limits = p.Expressions, p.Limits
	return d
}

func (d *document) requirements() *[]provision.Expression { return &d.Spec.Template.Spec.Requirements }

func (d *document) clone() *document {
	clone, requirements := new(document), slices.Clone(*d.requirements())
	for i := range requirements {
		requirements[i].Values = slices.Clone(requirements[i].Values)
	}
	*clone.requirements(), clone.Spec.Limits = requirements, maps.Clone(d.Spec.Limits)
	return clone
}

// Each function below makes one change to an object that it may edit, and returns it as an instruction.

func spellRequirement(key string, operator corev1.NodeSelectorOperator, values []string) string {
	if len(values) == 0 {
		return fmt.Sprintf("%s %s", key, operator)
	}
	return fmt.Sprintf("%s %s [%s]", key, operator, machines.Some(values))
}

// admitValue changes the values of a requirement or an expression so that it accepts one more.
func admitValue(b blocker, key string, operator corev1.NodeSelectorOperator, values *[]string, value string) string {
	shown := cmp.Or(value, `""`)
	switch {
	case b.change == correctValue:
		typo := newEditable(b.requirement, b.pool).typos[value]
		(*values)[slices.Index(*values, typo)] = value
		return fmt.Sprintf("correct %s to %s for %s", typo, shown, key)
	case operator == corev1.NodeSelectorOpIn:
		*values = append(*values, value)
		return fmt.Sprintf("add %s to the values of %s", shown, key)
	case operator == corev1.NodeSelectorOpNotIn:
		*values = slices.DeleteFunc(*values, func(v string) bool { return v == value })
		return fmt.Sprintf("stop excluding %s from %s", shown, key)
	}
	bound, _ := constraint.Integer(value)
	switch operator {
	case corev1.NodeSelectorOpGt:
		bound--
	case corev1.NodeSelectorOpLt:
		bound = amount.Add(bound, 1)
	}
	was := (*values)[0]
	(*values)[0] = strconv.FormatInt(bound, 10)
	return fmt.Sprintf("change %s %s %s to %[2]s %[4]d", key, operator, was, bound)
}

func loosenRequirement(pool *document, b blocker, value string) string {
	requirements, i := pool.requirements(), b.requirement.Index
	r := &(*requirements)[i]
	if b.change != dropPoolRule {
		return admitValue(b, r.Key, r.Operator, &r.Values, value)
	}
	step := "remove the requirement " + spellRequirement(r.Key, r.Operator, r.Values)
	*requirements = slices.Delete(*requirements, i, i+1)
	return step
}

// addRequirement gives a pool's nodes a label, as a template label would.
func addRequirement(pool *document, key, value string) string {
	r := provision.Expression{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	*pool.requirements() = append(*pool.requirements(), r)
	return "add the requirement " + spellRequirement(r.Key, r.Operator, r.Values)
}

// raiseLimitFor makes room for one more node of a type.
func raiseLimitFor(pool *document, p *provision.Pool, t int, name corev1.ResourceName) string {
	limit := p.Remaining.Limits[slices.IndexFunc(p.Remaining.Limits, func(l provision.Limit) bool { return l.Name == name })]
	return pooledit.RaiseLimit(pool.Spec.Limits, name, amount.Add(p.Used.Of(name), limit.Cost(t)))
}

func loosenNodeSelector(spec *corev1.PodSpec, b blocker, value string) string {
	key := b.requirement.Name
	was := spec.NodeSelector[key]
	switch b.change {
	case correctKey:
		if _, taken := spec.NodeSelector[b.requirement.Key]; taken {
			return ""
		}
		delete(spec.NodeSelector, key)
		spec.NodeSelector[b.requirement.Key] = was
		return fmt.Sprintf("correct %s to %s in the nodeSelector", key, b.requirement.Key)
	case dropPodRule:
		delete(spec.NodeSelector, key)
		return fmt.Sprintf("remove %s from the nodeSelector", constraint.Label(key, was))
	}
	spec.NodeSelector[key] = value
	return fmt.Sprintf("change the nodeSelector's %s from %s to %s", key, cmp.Or(was, `""`), cmp.Or(value, `""`))
}

func loosenExpression(spec *corev1.PodSpec, term int, b blocker, value string) string {
	terms, where := nodeterm.Required(spec).NodeSelectorTerms, "the node affinity"
	if len(terms) > 1 {
		where = fmt.Sprintf("nodeSelectorTerms[%d]", term)
	}
	t, i := &terms[term], b.requirement.Index
	e := &t.MatchExpressions[i]
	switch b.change {
	case correctKey:
		was := e.Key
		e.Key = b.requirement.Key
		return fmt.Sprintf("correct %s to %s in %s", was, e.Key, where)
	case dropPodRule:
		step := fmt.Sprintf("remove %s from %s", spellRequirement(e.Key, e.Operator, e.Values), where)
		t.MatchExpressions = slices.Delete(t.MatchExpressions, i, i+1)
		if len(t.MatchExpressions)+len(t.MatchFields) > 0 {
			return step
		}
		// An empty term would match nothing. One that always holds makes the other terms moot.
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		if len(terms) > 1 {
			step += " (which leaves no required node affinity)"
		}
		return step
	}
	return admitValue(b, e.Key, e.Operator, &e.Values, value) + " in " + where
}
