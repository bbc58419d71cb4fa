package podspec

import corev1 "k8s.io/api/core/v1"

// AffinityTerms returns the affinity and anti-affinity terms, required and preferred. Their
// selectors are the pod's own, not copies.
func AffinityTerms(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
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
