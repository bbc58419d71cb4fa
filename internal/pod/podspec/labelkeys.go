package podspec

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/release"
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

// MergeLabelKeys merges matchLabelKeys and mismatchLabelKeys into the selectors of a submitted pod, in
// place, as the API server does when it creates the pod. A second call changes nothing.
func MergeLabelKeys(pod *corev1.Pod, r release.Release) {
	for i := range pod.Spec.TopologySpreadConstraints {
		if c := &pod.Spec.TopologySpreadConstraints[i]; r.Enabled(release.MatchLabelKeysInPodTopologySpreadSelectorMerge) {
			merge(c.LabelSelector, pod.Labels, c.MatchLabelKeys, nil)
		}
	}
	for term := range ownTerms(&pod.Spec) {
		merge(term.LabelSelector, pod.Labels, term.MatchLabelKeys, term.MismatchLabelKeys)
	}
}

// WithFinalSelectors returns a pod whose inter-pod terms select by their selectors alone, so that
// nothing after it needs to know whether the pod is stored. The label keys of a submitted pod are
// merged. Those of a stored pod were merged by the server, perhaps from labels that have changed
// since. Either way the result lists none.
//
// The result is for reading: it is the pod itself if that has no such keys, else a shallow copy.
func WithFinalSelectors(pod *corev1.Pod) *corev1.Pod {
	if pod == nil || !hasLabelKeys(&pod.Spec) {
		return pod
	}
	final := *pod
	final.Spec.Affinity = pod.Spec.Affinity.DeepCopy()
	for term := range ownTerms(&final.Spec) {
		if !Admitted(pod) {
			merge(term.LabelSelector, pod.Labels, term.MatchLabelKeys, term.MismatchLabelKeys)
		}
		term.MatchLabelKeys, term.MismatchLabelKeys = nil, nil
	}
	return &final
}

func hasLabelKeys(spec *corev1.PodSpec) bool {
	for term := range ownTerms(spec) {
		if len(term.MatchLabelKeys)+len(term.MismatchLabelKeys) > 0 {
			return true
		}
	}
	return false
}

// merge leaves out what is merged already. An author may not name one of matchLabelKeys in the
// selector, so an expression for such a key is the server's, even if the label has changed since.
func merge(s *metav1.LabelSelector, labels map[string]string, match, mismatch []string) {
	if s == nil || len(match)+len(mismatch) == 0 {
		return
	}
	type test struct {
		operator   metav1.LabelSelectorOperator
		key, value string
	}
	testOf := func(e metav1.LabelSelectorRequirement) test {
		if e.Operator == metav1.LabelSelectorOpIn {
			return test{operator: e.Operator, key: e.Key}
		}
		return test{e.Operator, e.Key, e.Values[0]}
	}
	merged := map[test]bool{}
	for _, e := range s.MatchExpressions {
		if len(e.Values) == 1 {
			merged[testOf(e)] = true
		}
	}
	for _, e := range LabelKeyRequirements(labels, match, mismatch) {
		if !merged[testOf(e)] {
			merged[testOf(e)] = true
			s.MatchExpressions = append(s.MatchExpressions, e)
		}
	}
}
