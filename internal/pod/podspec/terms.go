package podspec

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// AffinityTerms returns the affinity and anti-affinity terms, required and preferred. Their
// selectors are the pod's own, not copies.
func AffinityTerms(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	var terms []corev1.PodAffinityTerm
	for term := range ownTerms(spec) {
		terms = append(terms, *term)
	}
	return terms
}

func ownTerms(spec *corev1.PodSpec) iter.Seq[*corev1.PodAffinityTerm] {
	return func(yield func(*corev1.PodAffinityTerm) bool) {
		if a := spec.Affinity; a != nil && yieldTerms(a.PodAffinity, yield) {
			yieldTerms((*corev1.PodAffinity)(a.PodAntiAffinity), yield)
		}
	}
}

func yieldTerms(rules *corev1.PodAffinity, yield func(*corev1.PodAffinityTerm) bool) bool {
	if rules == nil {
		return true
	}
	for i := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
		if !yield(&rules.RequiredDuringSchedulingIgnoredDuringExecution[i]) {
			return false
		}
	}
	for i := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
		if !yield(&rules.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm) {
			return false
		}
	}
	return true
}
