package podedit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/constraint"
)

// Tolerate adds a toleration of exactly this taint.
func Tolerate(spec *corev1.PodSpec, t corev1.Taint) string {
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOpEqual, Value: t.Value, Effect: t.Effect})
	return "tolerate the taint " + t.ToString()
}

// AllowNode changes the nodeSelector, and the required term that is nearest to it, so that the node
// matches. It widens a rule where it can, and else removes it.
func AllowNode(spec *corev1.PodSpec, node *corev1.Node) (steps []string) {
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		switch value, present := node.Labels[key]; {
		case !present:
			steps = append(steps, fmt.Sprintf("remove %s from the nodeSelector", constraint.Label(key, spec.NodeSelector[key])))
			delete(spec.NodeSelector, key)
		case value != spec.NodeSelector[key]:
			steps = append(steps, fmt.Sprintf("change %s in the nodeSelector to %s", constraint.Label(key, spec.NodeSelector[key]), constraint.Label(key, value)))
			spec.NodeSelector[key] = value
		}
	}
	if affinity.CompileNode(spec).Matches(node) {
		return steps
	}
	rules := spec.Affinity.NodeAffinity
	terms := rules.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	nearest, changes := -1, []string{"remove the required node affinity, which matches no node"}
	var widened corev1.NodeSelectorTerm
	for i := range terms {
		if term, needed := widenTerm(terms[i].DeepCopy(), node); len(needed) > 0 && (nearest < 0 || len(needed) < len(changes)) {
			nearest, widened, changes = i, term, needed
		}
	}
	if len(widened.MatchExpressions)+len(widened.MatchFields) == 0 {
		// A term that asks for nothing would match no node, where it is meant to match all.
		rules.RequiredDuringSchedulingIgnoredDuringExecution = nil
	} else {
		terms[nearest] = widened
	}
	return append(steps, changes...)
}

func widenTerm(term *corev1.NodeSelectorTerm, node *corev1.Node) (widened corev1.NodeSelectorTerm, steps []string) {
	for _, e := range term.MatchExpressions {
		if passes(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{e}}, node) {
			widened.MatchExpressions = append(widened.MatchExpressions, e)
			continue
		}
		wider := widen(e, node.Labels)
		if passes(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{wider}}, node) {
			widened.MatchExpressions = append(widened.MatchExpressions, wider)
			steps = append(steps, fmt.Sprintf("change %s in the node affinity to %s", spell(e), spell(wider)))
		} else {
			steps = append(steps, fmt.Sprintf("remove %s from the node affinity", spell(e)))
		}
	}
	for _, e := range term.MatchFields {
		if passes(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{e}}, node) {
			widened.MatchFields = append(widened.MatchFields, e)
		} else {
			steps = append(steps, fmt.Sprintf("remove %s from the node affinity", spell(e)))
		}
	}
	return widened, steps
}

func passes(term corev1.NodeSelectorTerm, node *corev1.Node) bool {
	required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
	spec := &corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}}
	return affinity.CompileNode(spec).Matches(node)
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
