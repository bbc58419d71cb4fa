package answer

import (
	"math"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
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

// Check requires each answer of the server to be that of the ranges in some order, and the chain to agree
// with them. It reports whether they agree, since they need not where the server's
// arithmetic wraps around.
func (a Admission) Check(t require.TestingT, r release.Release) (agrees bool) {
	describe := func(pod *corev1.Pod, err error) string {
		if err != nil {
			return ReplyOf(t, err).compared(r)
		}
		return AdmittedOf(pod).describe(t, limits.QOS(pod))
	}
	ours := inEveryOrder(a.Ranges, func(ranges []corev1.LimitRange) string {
		return describe(Compile(r, ranges).Admit(a.Pod))
	})
	require.Equal(t, describe(Compile(r, byName(a.Ranges)).Admit(a.Pod)), describe(chainOf(t, r, a.Ranges).Pod(a.Pod)))
	ours = append(ours, a.refusalsInTwoOrders(t, r)...)
	for _, theirs := range a.outcomes(t, r) {
		if !slices.Contains(ours, theirs) && a.Overflows() {
			return false
		}
		requireAmong(t, ours, theirs)
	}
	return true
}

// byName is the order in which a chain takes ranges.
func byName(ranges []corev1.LimitRange) []corev1.LimitRange {
	return slices.SortedFunc(slices.Values(ranges), func(x, y corev1.LimitRange) int { return strings.Compare(x.Name, y.Name) })
}

// refusalsInTwoOrders allows for the server listing the ranges once for defaults, and again for bounds.
func (a Admission) refusalsInTwoOrders(t require.TestingT, r release.Release) []string {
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
			if _, err := Compile(r, slices.Concat(defaults, second)).Admit(a.Pod); err != nil {
				refusals = append(refusals, ReplyOf(t, err).compared(r))
			}
		}
	}
	return refusals
}

func (a Admission) outcomes(t require.TestingT, r release.Release) []string {
	var outcomes []string
	if a.Message != "" {
		for _, message := range append([]string{a.Message}, a.OtherMessages...) {
			outcomes = append(outcomes, Reply{message, a.Causes}.compared(r))
		}
		return outcomes
	}
	for _, annotation := range append([]string{a.Admitted.Annotation}, a.OtherAnnotations...) {
		a.Admitted.Annotation = annotation
		outcomes = append(outcomes, a.Admitted.describe(t, a.QOS))
	}
	return outcomes
}

// Overflows reports whether an amount or a total reaches 2^63.
func (a Admission) Overflows() bool {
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

// Check requires each answer of the server to be that of the ranges in some order, and the chain to agree with them.
func (c Claim) Check(t require.TestingT, r release.Release) {
	ours := inEveryOrder(c.Ranges, func(ranges []corev1.LimitRange) string {
		return ReplyOf(t, limits.AdmitClaim(c.Claim, ranges)).String()
	})
	_, err := chainOf(t, r, c.Ranges).Claim(c.Claim)
	require.Equal(t, ReplyOf(t, limits.AdmitClaim(c.Claim, byName(c.Ranges))), ReplyOf(t, err))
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

// Check requires each answer of the server to be that of the chain, for some order of the quotas.
// For the default release it must also be that of limits.CheckQuota.
func (q Quota) Check(t require.TestingT, r release.Release) {
	ours := inEveryOrder(q.Quotas, func(quotas []corev1.ResourceQuota) string {
		// No controller ran, so the server ignored the quotas that the chain would read by their spec.
		counted := slices.DeleteFunc(slices.Clone(quotas), func(q corev1.ResourceQuota) bool { return len(q.Status.Hard) == 0 })
		outcome := ReplyOf(t, chainOf(t, r, counted).Object(q.Pod)).String()
		if isDefault(r) {
			pod, err := limits.Admit(q.Pod, nil)
			if err == nil {
				err = limits.CheckQuota(pod, counted)
			}
			require.Equal(t, outcome, ReplyOf(t, err).compared(r))
		}
		return outcome
	})
	for _, message := range append([]string{q.Message}, q.OtherMessages...) {
		requireAmong(t, ours, Reply{message, q.Causes}.String())
	}
}

func chainOf[T any, P interface {
	*T
	runtime.Object
}](t require.TestingT, r release.Release, policies []T) *admission.Chain {
	objects := make([]runtime.Object, len(policies))
	for i := range policies {
		objects[i] = P(&policies[i])
	}
	chain, err := admission.New(admission.Config{Release: r}, objects...)
	require.NoError(t, err)
	return chain
}

// Compile prepares ranges for a release.
func Compile(r release.Release, ranges []corev1.LimitRange) limits.Ranges {
	pointers := make([]*corev1.LimitRange, len(ranges))
	for i := range ranges {
		pointers[i] = &ranges[i]
	}
	return limits.Compile(pointers...).For(r)
}
