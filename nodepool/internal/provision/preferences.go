package provision

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Preferences returns the pod with its preferences about other pods made required, as Karpenter first
// tries it, and then with one fewer each time: the affinity of highest weight, then the anti-affinity,
// then a spread constraint. The last is the pod itself. The others are shallow copies, for reading.
func (p *Provisioner) Preferences(pod *corev1.Pod) []*corev1.Pod {
	if p.IgnorePreferences {
		return []*corev1.Pod{pod}
	}
	var attracted, repelled []corev1.PodAffinityTerm
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		attracted = byWeight(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		repelled = byWeight(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	var spread []int
	for i, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			spread = append(spread, i)
		}
	}
	var pods []*corev1.Pod
	for len(attracted)+len(repelled)+len(spread) > 0 {
		pods = append(pods, withRequired(pod, attracted, repelled, spread))
		switch {
		case len(pods) == maxPreferences:
			return append(pods, pod)
		case len(attracted) > 0:
			attracted = attracted[1:]
		case len(repelled) > 0:
			repelled = repelled[1:]
		default:
			spread = spread[1:]
		}
	}
	return append(pods, pod)
}

// maxPreferences is how many are given up one by one. The rest then go together.
const maxPreferences = 8

func byWeight(weighted []corev1.WeightedPodAffinityTerm) (terms []corev1.PodAffinityTerm) {
	weighted = slices.Clone(weighted)
	slices.SortStableFunc(weighted, func(a, b corev1.WeightedPodAffinityTerm) int { return cmp.Compare(b.Weight, a.Weight) })
	for _, w := range weighted {
		terms = append(terms, w.PodAffinityTerm)
	}
	return terms
}

// withRequired adds the terms after the pod's own required ones, and requires the spread constraints
// at those positions.
func withRequired(pod *corev1.Pod, attracted, repelled []corev1.PodAffinityTerm, spread []int) *corev1.Pod {
	strict := *pod
	own := cmp.Or(pod.Spec.Affinity, new(corev1.Affinity))
	strict.Spec.Affinity = &corev1.Affinity{
		NodeAffinity: own.NodeAffinity,
		PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: slices.Concat(
			cmp.Or(own.PodAffinity, new(corev1.PodAffinity)).RequiredDuringSchedulingIgnoredDuringExecution, attracted)},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: slices.Concat(
			cmp.Or(own.PodAntiAffinity, new(corev1.PodAntiAffinity)).RequiredDuringSchedulingIgnoredDuringExecution, repelled)},
	}
	strict.Spec.TopologySpreadConstraints = slices.Clone(pod.Spec.TopologySpreadConstraints)
	for _, i := range spread {
		strict.Spec.TopologySpreadConstraints[i].WhenUnsatisfiable = corev1.DoNotSchedule
	}
	return &strict
}
