package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LabelKeyRequirements returns what matchLabelKeys and mismatchLabelKeys add to a selector. Keys that
// the labels lack add nothing.
func LabelKeyRequirements(labels map[string]string, match, mismatch []string) []metav1.LabelSelectorRequirement {
	var added []metav1.LabelSelectorRequirement
	add := func(keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, ok := labels[key]; ok {
				added = append(added, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	add(match, metav1.LabelSelectorOpIn)
	add(mismatch, metav1.LabelSelectorOpNotIn)
	return added
}

// MergeLabelKeys merges matchLabelKeys and mismatchLabelKeys into the pod's selectors, in place, as the
// API server does when the pod is created. A second call changes nothing. Nor does a call on a
// stored pod, known by its UID, whose labels may have changed since the server merged them.
func MergeLabelKeys(pod *corev1.Pod) {
	if pod.UID != "" {
		return
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		extend(c.LabelSelector, LabelKeyRequirements(pod.Labels, c.MatchLabelKeys, nil))
	}
	for _, term := range AffinityTerms(&pod.Spec) {
		extend(term.LabelSelector, LabelKeyRequirements(pod.Labels, term.MatchLabelKeys, term.MismatchLabelKeys))
	}
}

func extend(s *metav1.LabelSelector, added []metav1.LabelSelectorRequirement) {
	if s == nil {
		return
	}
	for _, a := range added {
		if !slices.ContainsFunc(s.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
			return e.Key == a.Key && e.Operator == a.Operator && slices.Equal(e.Values, a.Values)
		}) {
			s.MatchExpressions = append(s.MatchExpressions, a)
		}
	}
}
