package answer

import (
	"math"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/limits"
)

// Admission is a pod submitted to a namespace with LimitRanges.
type Admission struct {
	Name   string              `json:"name,omitempty"`
	Ranges []corev1.LimitRange `json:"limitRanges"`
	Pod    *corev1.Pod         `json:"pod"`
	Reply
	// Stage is "validation" or "limitRange" for a recorded refusal.
	Stage            string             `json:"stage,omitempty"`
	OtherMessages    []string           `json:"otherMessages,omitempty"`
	Admitted         Admitted           `json:"admitted"`
	OtherAnnotations []string           `json:"otherAnnotations,omitempty"`
	QOS              corev1.PodQOSClass `json:"qosClass,omitempty"`
}

// Admitted is what admission may change in a pod.
type Admitted struct {
	Containers     []corev1.ResourceRequirements `json:"containers,omitempty"`
	InitContainers []corev1.ResourceRequirements `json:"initContainers,omitempty"`
	Resources      *corev1.ResourceRequirements  `json:"resources,omitempty"`
	Annotation     string                        `json:"annotation,omitempty"`
}

// AdmittedOf reads a stored pod.
func AdmittedOf(pod *corev1.Pod) Admitted {
	resourcesOf := func(containers []corev1.Container) (all []corev1.ResourceRequirements) {
		for _, c := range containers {
			all = append(all, c.Resources)
		}
		return all
	}
	return Admitted{resourcesOf(pod.Spec.Containers), resourcesOf(pod.Spec.InitContainers), pod.Spec.Resources, pod.Annotations["kubernetes.io/limit-ranger"]}
}

func (a Admitted) describe(t require.TestingT, class corev1.PodQOSClass) string {
	return string(class) + " " + spelt(t, a)
}

// Check requires each answer of the server to be that of limits.Admit for some order of the ranges.
// It reports whether they agree, since they need not where the server's arithmetic wraps around.
func (a Admission) Check(t require.TestingT) (agrees bool) {
	ours := inEveryOrder(a.Ranges, func(ranges []corev1.LimitRange) string {
		pod, err := limits.Admit(a.Pod, ranges)
		if err != nil {
			return ReplyOf(t, err).String()
		}
		return AdmittedOf(pod).describe(t, limits.QOS(pod))
	})
	ours = append(ours, a.refusalsInTwoOrders(t)...)
	for _, theirs := range a.outcomes(t) {
		if !slices.Contains(ours, theirs) && a.overflows() {
			return false
		}
		requireAmong(t, ours, theirs)
	}
	return true
}

// refusalsInTwoOrders allows for the server listing the ranges once for defaults, and again for bounds.
func (a Admission) refusalsInTwoOrders(t require.TestingT) []string {
	var refusals []string
	for _, first := range orders(a.Ranges) {
		var defaults []corev1.LimitRange
		for i := range first {
			stored := limits.DefaultRange(&first[i])
			for j, item := range stored.Spec.Limits {
				stored.Spec.Limits[j] = corev1.LimitRangeItem{Type: item.Type, Default: item.Default, DefaultRequest: item.DefaultRequest}
			}
			defaults = append(defaults, *stored)
		}
		for _, second := range orders(a.Ranges) {
			if _, err := limits.Admit(a.Pod, slices.Concat(defaults, second)); err != nil {
				refusals = append(refusals, ReplyOf(t, err).String())
			}
		}
	}
	return refusals
}

func (a Admission) outcomes(t require.TestingT) []string {
	var outcomes []string
	if a.Message != "" {
		for _, message := range append([]string{a.Message}, a.OtherMessages...) {
			outcomes = append(outcomes, Reply{message, a.Causes}.String())
		}
		return outcomes
	}
	for _, annotation := range append([]string{a.Admitted.Annotation}, a.OtherAnnotations...) {
		a.Admitted.Annotation = annotation
		outcomes = append(outcomes, a.Admitted.describe(t, a.QOS))
	}
	return outcomes
}

// overflows reports whether an amount or a total reaches 2^63.
func (a Admission) overflows() bool {
	pod := &corev1.Pod{Spec: *limits.Default(&a.Pod.Spec, a.Ranges)}
	lists := []corev1.ResourceList{limits.PodRequests(pod), limits.PodLimits(pod)}
	for _, r := range a.Ranges {
		for _, item := range r.Spec.Limits {
			lists = append(lists, item.Min, item.Max)
		}
	}
	pod.Spec.Resources = nil
	return overflow(append(lists, limits.PodRequests(pod), limits.PodLimits(pod))...)
}

func overflow(lists ...corev1.ResourceList) bool {
	for _, list := range lists {
		for _, q := range list {
			if q.CmpInt64(math.MaxInt64) > 0 {
				return true
			}
		}
	}
	return false
}

// Claim is a PersistentVolumeClaim submitted to a namespace with LimitRanges.
type Claim struct {
	Name   string                        `json:"name,omitempty"`
	Ranges []corev1.LimitRange           `json:"limitRanges"`
	Claim  *corev1.PersistentVolumeClaim `json:"claim"`
	Reply
	OtherMessages []string `json:"otherMessages,omitempty"`
}

// Check requires each answer of the server to be that of limits.AdmitClaim for some order of the ranges.
func (c Claim) Check(t require.TestingT) {
	ours := inEveryOrder(c.Ranges, func(ranges []corev1.LimitRange) string {
		return ReplyOf(t, limits.AdmitClaim(c.Claim, ranges)).String()
	})
	for _, message := range append([]string{c.Message}, c.OtherMessages...) {
		requireAmong(t, ours, Reply{message, c.Causes}.String())
	}
}

// Quota is a pod submitted to a namespace with ResourceQuotas.
type Quota struct {
	Name   string                 `json:"name,omitempty"`
	Quotas []corev1.ResourceQuota `json:"quotas"`
	Pod    *corev1.Pod            `json:"pod"`
	Reply
	OtherMessages []string `json:"otherMessages,omitempty"`
}

// Check requires each answer of the server to be that of limits.Admit, then limits.CheckQuota, for
// some order of the quotas.
func (q Quota) Check(t require.TestingT) {
	ours := inEveryOrder(q.Quotas, func(quotas []corev1.ResourceQuota) string {
		pod, err := limits.Admit(q.Pod, nil)
		if err == nil {
			err = limits.CheckQuota(pod, quotas)
		}
		return ReplyOf(t, err).String()
	})
	for _, message := range append([]string{q.Message}, q.OtherMessages...) {
		requireAmong(t, ours, Reply{message, q.Causes}.String())
	}
}
