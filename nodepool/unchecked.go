package nodepool

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/unchecked"
	"github.com/kubematch/kubematch/reason"
)

type omissions []reason.Reason

func (o *omissions) addIf(present bool, field, subject string) {
	if present {
		*o = append(*o, reason.Reason{Code: reason.NotChecked, Field: field, Subject: subject})
	}
}

// uncheckedNeighbours lists the rules about other pods, which only Pack can apply.
func uncheckedNeighbours(spec *corev1.PodSpec) (o omissions) {
	o.addIf(slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }),
		spreadField, "topology spread")
	if a := spec.Affinity; a != nil {
		o.addIf(a.PodAffinity != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0, podAffinityField, "pod affinity")
		o.addIf(a.PodAntiAffinity != nil && len(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0, podAntiAffinityField, "pod anti-affinity")
	}
	return o
}

// uncheckedLabels lists the rules on labels that every node has, but the catalog does not know.
func (p *pool) uncheckedLabels(rules []rule) (o omissions) {
	for i := range rules {
		if r := &rules[i]; slices.Contains(commonLabels, r.Key) && p.own[r.Key].Complement {
			o.addIf(true, r.field(), "the label "+r.Key+", which the catalog lacks")
		}
	}
	return o
}

// uncheckedFields lists what neither Place nor Pack looks at.
func uncheckedFields(spec *corev1.PodSpec) omissions { return unchecked.In(spec).Reasons() }
