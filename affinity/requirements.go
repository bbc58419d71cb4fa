package affinity

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/selector"
)

// FromRequirements returns the selector that needs all the requirements. With none it matches
// everything, unlike an empty term. The error names each invalid requirement.
func FromRequirements(requirements []corev1.NodeSelectorRequirement) (selector.Selector, error) {
	converted := make([]selector.Requirement, len(requirements))
	for i, r := range requirements {
		converted[i] = selector.Requirement{Key: r.Key, Operator: selector.Operator(r.Operator), Values: r.Values}
	}
	return selector.FromRequirements(converted...)
}

// ToRequirements is the inverse of [FromRequirements].
func ToRequirements(s selector.Selector) []corev1.NodeSelectorRequirement {
	var converted []corev1.NodeSelectorRequirement
	for _, r := range s.Requirements() {
		converted = append(converted, corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator), Values: r.Values})
	}
	return converted
}
