package podedit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/reason"
)

// Tolerate adds a toleration of exactly this one of a node's taints, unless that would be bad advice.
func Tolerate(spec *corev1.PodSpec, t corev1.Taint, all []corev1.Taint) []advice.Step {
	risk, ok := advice.Tolerating(t, all, spec)
	if !ok {
		return nil
	}
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOpEqual, Value: t.Value, Effect: t.Effect})
	return []advice.Step{{Text: "tolerate the taint " + t.ToString(), Risk: risk}}
}

// Target is the node that a pod's rules are to allow.
type Target struct {
	*corev1.Node
	// InUse reports whether any node meets the expression, which is then no misspelling.
	InUse func(corev1.NodeSelectorRequirement) bool
}

// Allow changes the nodeSelector, or else the required term that is nearest to it, so that the node
// matches. It corrects a rule where it can, else widens it, and else removes it. It returns no steps
// if a rule must stay, and the spec is then of no more use.
func (t Target) Allow(spec *corev1.PodSpec) []advice.Step {
	steps, ok := t.allowSelector(spec.NodeSelector)
	required := nodeterm.Required(spec)
	switch {
	case !ok:
		return nil
	case required == nil || nodeterm.MatchesAny(required, t.Name, t.Labels):
		return steps
	}
	more := t.allowAffinity(spec.Affinity.NodeAffinity)
	if more == nil {
		return nil
	}
	return append(steps, more...)
}

func (t Target) allowSelector(selector map[string]string) (steps []advice.Step, ok bool) {
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		e := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{selector[key]}}
		if value, present := t.Labels[key]; present && value == selector[key] {
			continue
		}
		was := constraint.Label(key, selector[key])
		changed, risk, ok := t.mend(e)
		if !ok || len(steps) == advice.MostSteps {
			return nil, false
		}
		delete(selector, key)
		if changed == nil {
			steps = append(steps, advice.Step{Text: "remove " + was + " from the nodeSelector", Risk: risk})
			continue
		}
		value := t.Labels[changed.Key]
		if old, taken := selector[changed.Key]; taken && old != value {
			return nil, false
		}
		selector[changed.Key] = value
		steps = append(steps, advice.Step{Text: fmt.Sprintf("%s %s in the nodeSelector to %s", verb(risk), was, constraint.Label(changed.Key, value)), Risk: risk})
	}
	return steps, true
}

func (t Target) allowAffinity(rules *corev1.NodeAffinity) []advice.Step {
	terms := rules.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	if !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return !nodeterm.Empty(&term) }) {
		rules.RequiredDuringSchedulingIgnoredDuringExecution = nil
		return []advice.Step{advice.Looser("remove the required node affinity, which matches no node")}
	}
	var nearest *corev1.NodeSelectorTerm
	var widened corev1.NodeSelectorTerm
	var steps []advice.Step
	for i := range terms {
		term, needed := t.allowTerm(&terms[i])
		if len(needed) > 0 && (nearest == nil || cmp.Or(advice.RiskOf(needed).Compare(advice.RiskOf(steps)), len(needed)-len(steps)) < 0) {
			nearest, widened, steps = &terms[i], term, needed
		}
	}
	switch {
	case nearest == nil:
	case nodeterm.Empty(&widened):
		// A term that asks for nothing would match no node, where it is meant to match all.
		rules.RequiredDuringSchedulingIgnoredDuringExecution = nil
	default:
		*nearest = widened
	}
	return steps
}

func (t Target) allowTerm(term *corev1.NodeSelectorTerm) (widened corev1.NodeSelectorTerm, steps []advice.Step) {
	for _, e := range term.MatchExpressions {
		if t.meets(e) {
			widened.MatchExpressions = append(widened.MatchExpressions, e)
			continue
		}
		switch changed, risk, ok := t.mend(e); {
		case !ok || len(steps) == advice.MostSteps:
			return widened, nil
		case changed == nil:
			steps = append(steps, advice.Step{Text: "remove " + spell(e) + " from the node affinity", Risk: risk})
		default:
			widened.MatchExpressions = append(widened.MatchExpressions, *changed)
			steps = append(steps, advice.Step{Text: fmt.Sprintf("%s %s in the node affinity to %s", verb(risk), spell(e), spell(*changed)), Risk: risk})
		}
	}
	for _, e := range term.MatchFields {
		if nodeterm.Matches(&corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{e}}, t.Name, t.Labels) {
			widened.MatchFields = append(widened.MatchFields, e)
		} else {
			risk, _ := advice.Loosening(metav1.ObjectNameField, t.Name)
			steps = append(steps, advice.Step{Text: "remove " + spell(e) + " from the node affinity", Risk: risk})
		}
	}
	return widened, steps
}

func (t Target) meets(e corev1.NodeSelectorRequirement) bool {
	return nodeterm.Matches(&corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{e}}, t.Name, t.Labels)
}

// mend returns what takes the place of an expression that the node fails, or nil if it is to go.
func (t Target) mend(e corev1.NodeSelectorRequirement) (changed *corev1.NodeSelectorRequirement, risk advice.Risk, ok bool) {
	key, corrected := t.correct(e)
	if t.meets(corrected) {
		return &corrected, advice.Risk{Kind: reason.Correction}, true
	}
	// A misspelt key is as binding as the right one.
	risk, ok = advice.Loosening(key, t.Labels[key])
	if wider := widen(e, t.Labels); t.meets(wider) && (advice.MayPinTo(e.Key) || e.Operator == corev1.NodeSelectorOpNotIn) {
		return &wider, risk, ok
	}
	return nil, risk, ok
}

// correct returns the expression without its misspellings, if it has any, and the key that it means.
func (t Target) correct(e corev1.NodeSelectorRequirement) (key string, corrected corev1.NodeSelectorRequirement) {
	if _, present := t.Labels[e.Key]; !present {
		meant, ok := advice.MeantKey(e.Key, t.Labels)
		if ok && !t.InUse(corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpExists}) {
			e.Key = meant
		}
	}
	value := t.Labels[e.Key]
	i := slices.IndexFunc(e.Values, func(written string) bool { return advice.MeantValue(e.Key, written, value) })
	if e.Operator == corev1.NodeSelectorOpIn && i >= 0 && !t.InUse(corev1.NodeSelectorRequirement{Key: e.Key, Operator: e.Operator, Values: e.Values[i : i+1]}) {
		e.Values = slices.Clone(e.Values)
		e.Values[i] = value
	}
	return e.Key, e
}

func verb(risk advice.Risk) string {
	if risk.Kind == reason.Correction {
		return "correct"
	}
	return "change"
}

// widen returns the expression with the node's value let in, if its operator has a way to do that.
func widen(e corev1.NodeSelectorRequirement, labels map[string]string) corev1.NodeSelectorRequirement {
	value, present := labels[e.Key]
	number, numeric := constraint.Integer(value)
	switch {
	case !present:
	case e.Operator == corev1.NodeSelectorOpIn:
		e.Values = append(slices.Clone(e.Values), value)
	case e.Operator == corev1.NodeSelectorOpNotIn:
		e.Values = slices.DeleteFunc(slices.Clone(e.Values), func(v string) bool { return v == value })
	case e.Operator == corev1.NodeSelectorOpGt && numeric:
		e.Values = []string{strconv.FormatInt(number-1, 10)}
	case e.Operator == corev1.NodeSelectorOpLt && numeric:
		e.Values = []string{strconv.FormatInt(number+1, 10)}
	}
	return e
}

// spell prints an expression in the words of its manifest, valid or not.
func spell(e corev1.NodeSelectorRequirement) string {
	text := e.Key + " " + string(e.Operator)
	if len(e.Values) > 0 {
		values := slices.Clone(e.Values)
		for i := range values {
			values[i] = cmp.Or(values[i], "''")
		}
		text += " [" + strings.Join(values, ", ") + "]"
	}
	return strconv.Quote(text)
}
