package nodepool

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/machines"
)

// Each function here makes one change to an object that it may edit, and returns it as an instruction.

func spellRequirement(key string, operator corev1.NodeSelectorOperator, values []string) string {
	if len(values) == 0 {
		return fmt.Sprintf("%s %s", key, operator)
	}
	return fmt.Sprintf("%s %s [%s]", key, operator, some(values))
}

// admitValue changes the values of a requirement or an expression so that it accepts one more.
func admitValue(h hurdle, key string, operator corev1.NodeSelectorOperator, values *[]string, value string) string {
	shown := cmp.Or(value, `""`)
	switch {
	case h.remedy == correctValue:
		typo := newLooseRule(h.rule, h.pool).typos[value]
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

func loosenRequirement(pool *NodePool, h hurdle, value string) string {
	requirements, i := &pool.Spec.Template.Spec.Requirements, h.rule.index
	r := &(*requirements)[i]
	if h.remedy != dropPoolRule {
		return admitValue(h, r.Key, r.Operator, &r.Values, value)
	}
	step := "remove the requirement " + spellRequirement(r.Key, r.Operator, r.Values)
	*requirements = slices.Delete(*requirements, i, i+1)
	return step
}

// addRequirement gives a pool's nodes a label, as a template label would.
func addRequirement(pool *NodePool, key, value string) string {
	r := Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	pool.Spec.Template.Spec.Requirements = append(pool.Spec.Template.Spec.Requirements, r)
	return "add the requirement " + spellRequirement(r.Key, r.Operator, r.Values)
}

// raiseLimitFor makes room for one more node of a type.
func raiseLimitFor(pool *NodePool, index *machines.Index, t int, name corev1.ResourceName) string {
	used := amount.Of(name, pool.Status.Resources[name])
	if name == ResourceNodes && pool.Status.Nodes != nil {
		used = max(used, *pool.Status.Nodes)
	}
	a := allowance{name: name, column: index.Column(name)}
	needed := amount.Add(used, a.cost(t))
	const gibibyte = 1 << 30
	if amount.InBytes(name) && needed > gibibyte {
		needed = amount.Add(needed, gibibyte-1) / gibibyte * gibibyte
	}
	was, now := pool.Spec.Limits[name], amount.Quantity(name, needed)
	pool.Spec.Limits[name] = *now
	return fmt.Sprintf("raise the %s limit from %s to %s", name, &was, now)
}

func loosenNodeSelector(spec *corev1.PodSpec, h hurdle, value string) string {
	key := h.rule.name
	was := spec.NodeSelector[key]
	switch h.remedy {
	case correctKey:
		if _, taken := spec.NodeSelector[h.rule.Key]; taken {
			return ""
		}
		delete(spec.NodeSelector, key)
		spec.NodeSelector[h.rule.Key] = was
		return fmt.Sprintf("correct %s to %s in the nodeSelector", key, h.rule.Key)
	case dropPodRule:
		delete(spec.NodeSelector, key)
		return fmt.Sprintf("remove %s from the nodeSelector", constraint.Label(key, was))
	}
	spec.NodeSelector[key] = value
	return fmt.Sprintf("change the nodeSelector's %s from %s to %s", key, cmp.Or(was, `""`), cmp.Or(value, `""`))
}

func loosenExpression(spec *corev1.PodSpec, term int, h hurdle, value string) string {
	terms, where := requiredSelector(spec).NodeSelectorTerms, "the node affinity"
	if len(terms) > 1 {
		where = fmt.Sprintf("nodeSelectorTerms[%d]", term)
	}
	t, i := &terms[term], h.rule.index
	e := &t.MatchExpressions[i]
	switch h.remedy {
	case correctKey:
		was := e.Key
		e.Key = h.rule.Key
		return fmt.Sprintf("correct %s to %s in %s", was, e.Key, where)
	case dropPodRule:
		step := fmt.Sprintf("remove %s from %s", spellRequirement(e.Key, e.Operator, e.Values), where)
		if t.MatchExpressions = slices.Delete(t.MatchExpressions, i, i+1); len(t.MatchExpressions)+len(t.MatchFields) > 0 {
			return step
		}
		// An empty term would match nothing. One that always holds makes the other terms moot.
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		if len(terms) > 1 {
			step += " (which leaves no required node affinity)"
		}
		return step
	}
	return admitValue(h, e.Key, e.Operator, &e.Values, value) + " in " + where
}
