package podedit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
)

// strongestPreference is the highest weight that a preferred term may have.
const strongestPreference = 100

// PreferAffinity turns a required pod affinity term into a preferred one.
func PreferAffinity(spec *corev1.PodSpec, index int) advice.Step {
	return prefer("affinity", spec.Affinity.PodAffinity, index)
}

// PreferAntiAffinity turns a required pod anti-affinity term into a preferred one.
func PreferAntiAffinity(spec *corev1.PodSpec, index int) advice.Step {
	return prefer("anti-affinity", (*corev1.PodAffinity)(spec.Affinity.PodAntiAffinity), index)
}

func prefer(kind string, rules *corev1.PodAffinity, index int) advice.Step {
	term := rules.RequiredDuringSchedulingIgnoredDuringExecution[index]
	rules.RequiredDuringSchedulingIgnoredDuringExecution = slices.Delete(rules.RequiredDuringSchedulingIgnoredDuringExecution, index, index+1)
	rules.PreferredDuringSchedulingIgnoredDuringExecution = append(rules.PreferredDuringSchedulingIgnoredDuringExecution,
		corev1.WeightedPodAffinityTerm{Weight: strongestPreference, PodAffinityTerm: term})
	return advice.Looser(fmt.Sprintf("make the required pod %s over %s a preferred one", kind, term.TopologyKey))
}

// AllowSkew raises the maxSkew of a spread constraint.
func AllowSkew(spec *corev1.PodSpec, index int, skew int32) advice.Step {
	c := &spec.TopologySpreadConstraints[index]
	step := fmt.Sprintf("raise the maxSkew over %s from %d to %d", c.TopologyKey, c.MaxSkew, skew)
	c.MaxSkew = skew
	return advice.Looser(step)
}

// HonorTaints stops a spread constraint from counting the nodes that the pod does not tolerate, which
// few authors mean it to.
func HonorTaints(spec *corev1.PodSpec, index int) advice.Step {
	c, honor := &spec.TopologySpreadConstraints[index], corev1.NodeInclusionPolicyHonor
	c.NodeTaintsPolicy = &honor
	return advice.Step{Text: "set nodeTaintsPolicy: Honor in the spread over " + c.TopologyKey + ", so that it does not count nodes whose taints keep the pod off"}
}

// SoftenSpread makes a spread constraint a preference.
func SoftenSpread(spec *corev1.PodSpec, index int) advice.Step {
	c := &spec.TopologySpreadConstraints[index]
	key := c.TopologyKey
	// The API server allows one constraint for each key and action.
	if slices.ContainsFunc(spec.TopologySpreadConstraints, func(other corev1.TopologySpreadConstraint) bool {
		return other.TopologyKey == key && other.WhenUnsatisfiable == corev1.ScheduleAnyway
	}) {
		spec.TopologySpreadConstraints = slices.Delete(spec.TopologySpreadConstraints, index, index+1)
		return advice.Looser("keep only the ScheduleAnyway spread over " + key)
	}
	c.WhenUnsatisfiable, c.MinDomains = corev1.ScheduleAnyway, nil
	return advice.Looser("make the spread over " + key + " ScheduleAnyway")
}
