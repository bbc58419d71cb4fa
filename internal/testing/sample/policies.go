package sample

import (
	"fmt"
	"math/rand"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// StorageScales is for claims and their ranges.
func StorageScales() Scales {
	return Scales{{corev1.ResourceStorage, []string{"100u", "64Mi", "500M", "1Gi", "1073741825", "2e9", "1Ti", "10P"}}}
}

// Ranges draws one to three LimitRanges as written, each with some of the kinds of item. Most are valid.
func (scales Scales) Ranges(r *rand.Rand, kinds ...corev1.LimitType) []corev1.LimitRange {
	ranges := make([]corev1.LimitRange, proptest.Pick(r, 1, 1, 1, 2, 2, 3))
	for i := range ranges {
		ranges[i].Name = fmt.Sprintf("range-%d", i)
		for _, kind := range proptest.Some(r, 1, len(kinds), kinds...) {
			ranges[i].Spec.Limits = append(ranges[i].Spec.Limits, scales.item(r, kind))
		}
	}
	return ranges
}

func (scales Scales) item(r *rand.Rand, kind corev1.LimitType) corev1.LimitRangeItem {
	item := corev1.LimitRangeItem{Type: kind}
	for _, s := range proptest.Some(r, 1, 3, scales...) {
		amounts := s.ascending(r, 6)
		setSometimes := func(chance float64, list *corev1.ResourceList, q resource.Quantity) {
			if proptest.Chance(r, chance) {
				set(list, s.name, q)
			}
		}
		setSometimes(0.5, &item.Min, amounts[0])
		setSometimes(0.6, &item.Max, amounts[5])
		setSometimes(0.25, &item.MaxLimitRequestRatio, resource.MustParse(proptest.Pick(r, "1", "1.1", "2", "2", "3.333", "4.03", "10")))
		if kind == corev1.LimitTypeContainer {
			setSometimes(0.5, &item.Default, amounts[3])
			if !s.exclusive() {
				setSometimes(0.5, &item.DefaultRequest, amounts[2])
			}
		}
	}
	return item
}

// DoubtfulRange draws a LimitRange with edits that may make it invalid.
func DoubtfulRange(r *rand.Rand) *corev1.LimitRange {
	scales := DrawScales(r)
	doubtful := &scales.Ranges(r, corev1.LimitTypeContainer, corev1.LimitTypePod)[0]
	items := &doubtful.Spec.Limits
	if proptest.Chance(r, 0.3) {
		*items = append(*items, StorageScales().item(r, corev1.LimitTypePersistentVolumeClaim))
	}
	for range r.Intn(3) {
		item, s := &(*items)[r.Intn(len(*items))], proptest.Pick(r, scales...)
		list := proptest.Pick(r, &item.Min, &item.Max, &item.Default, &item.DefaultRequest, &item.MaxLimitRequestRatio)
		switch r.Intn(5) {
		case 0:
			item.Type = proptest.Pick[corev1.LimitType](r, "", "container", "example.com/Thing", "a/b/c", "Pod", "Container")
		case 1:
			s.name = proptest.Pick[corev1.ResourceName](r, "gpu", "CPU", "storage", "pods", "requests.cpu", "limits.memory", "limits.storage",
				"requests.hugepages-2Mi", "count/pods", "kubernetes.io/widget", "a/b/c", "hugepages-x", "requests.example.com/gpu", "")
			fallthrough
		default:
			set(list, s.name, s.ascending(r, 1)[0])
		}
	}
	return doubtful
}

// Claim draws a submitted PersistentVolumeClaim.
func Claim(r *rand.Rand) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "claim"}}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	amounts := StorageScales()[0].ascending(r, 2)
	if proptest.Chance(r, 0.97) {
		set(&claim.Spec.Resources.Requests, corev1.ResourceStorage, proptest.Pick(r, amounts...))
	}
	if proptest.Chance(r, 0.25) {
		set(&claim.Spec.Resources.Limits, corev1.ResourceStorage, amounts[1])
	}
	return claim
}

// ScopedPod draws a pod with the traits that quota scopes look at. Its priority class, if any, is
// "low" or "high".
func (scales Scales) ScopedPod(r *rand.Rand) *corev1.Pod {
	pod := proptest.Pick(r, scales, scales, scales, nil).Pod(r)
	pod.Spec.PriorityClassName = proptest.Pick(r, "", "low", "high")
	pod.Spec.ActiveDeadlineSeconds = maybe(r, 0.3, int64(600))
	if proptest.Chance(r, 0.3) {
		pod.Spec.Affinity = PodAffinity(r, 0.4, 0.4)
	}
	return pod
}

// Quotas draws one or two ResourceQuotas, with their status. Most are valid.
func (scales Scales) Quotas(r *rand.Rand) []corev1.ResourceQuota {
	quotas := make([]corev1.ResourceQuota, proptest.Pick(r, 1, 1, 2))
	counts := []string{"0", "1", "2", "5"}
	for i := range quotas {
		q := &quotas[i]
		q.Name = fmt.Sprintf("quota-%d", i)
		for range 1 + r.Intn(3) {
			s := proptest.Pick(r, scales...)
			charge := proptest.Pick[corev1.ResourceName](r, "", "requests.", "requests.", "limits.") + s.name
			if proptest.Chance(r, 0.25) {
				s = scale{steps: counts}
				charge = proptest.Pick[corev1.ResourceName](r, "pods", "count/pods", "services")
			}
			amounts := s.ascending(r, 3)
			set(&q.Spec.Hard, charge, amounts[2])
			if proptest.Chance(r, 0.97) {
				set(&q.Status.Used, charge, proptest.Pick(r, amounts[0], amounts[0], resource.Quantity{}, amounts[2]))
			}
		}
		q.Status.Hard = q.Spec.Hard.DeepCopy()
		addScopes(r, &q.Spec)
	}
	return quotas
}

func addScopes(r *rand.Rand, spec *corev1.ResourceQuotaSpec) {
	for _, scope := range proptest.Some[corev1.ResourceQuotaScope](r, 0, proptest.Pick(r, 0, 2),
		"Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "PriorityClass", "CrossNamespacePodAffinity") {
		if scope != corev1.ResourceQuotaScopePriorityClass || proptest.Chance(r, 0.2) {
			spec.Scopes = append(spec.Scopes, scope)
			continue
		}
		operator, values := setTest(r, "low", "high", "top")
		spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{ScopeName: scope, Operator: corev1.ScopeSelectorOperator(operator), Values: values},
		}}
	}
}
