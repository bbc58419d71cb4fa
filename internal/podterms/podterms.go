// Package podterms lists the inter-pod terms of a pod, for rules that treat them all alike.
package podterms

import corev1 "k8s.io/api/core/v1"

// All returns the affinity and anti-affinity terms, required and preferred. Their selectors are
// the pod's own, not copies.
func All(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	if spec.Affinity == nil {
		return nil
	}
	var terms []corev1.PodAffinityTerm
	for _, rules := range []*corev1.PodAffinity{spec.Affinity.PodAffinity, (*corev1.PodAffinity)(spec.Affinity.PodAntiAffinity)} {
		if rules == nil {
			continue
		}
		terms = append(terms, rules.RequiredDuringSchedulingIgnoredDuringExecution...)
		for _, weighted := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	return terms
}
