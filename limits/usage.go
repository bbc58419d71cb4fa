package limits

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/podspec"
)

const (
	requestsPrefix = corev1.DefaultResourceRequestsPrefix
	limitsPrefix   = "limits."
	// podObjects counts finished pods too, unlike "pods".
	podObjects corev1.ResourceName = "count/pods"
)

// QuotaUsage returns what an admitted pod charges to each quota that has it in scope, under the
// names that quotas use: pods, cpu, requests.cpu, limits.cpu and so on.
//
// A finished pod charges only count/pods. So does one whose deletion has outlasted its grace period,
// but that takes a clock, and here it charges in full. A nil pod charges nothing.
func QuotaUsage(pod *corev1.Pod) corev1.ResourceList {
	if pod == nil {
		return corev1.ResourceList{}
	}
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{podObjects: one}
	if podspec.Finished(pod) {
		return usage
	}
	usage[corev1.ResourcePods] = one
	for name, q := range PodRequests(pod) {
		standard := isBasic(name) || isHugePages(name)
		if standard {
			put(&usage, name, q)
		}
		if standard || isExtended(name) {
			put(&usage, requestsPrefix+name, q)
		}
	}
	for name, q := range PodLimits(pod) {
		if isBasic(name) {
			usage[limitsPrefix+name] = q
		}
	}
	return usage
}

// chargedValue returns the request or limit that a name in a quota stands for.
func chargedValue(charge corev1.ResourceName) (Side, corev1.ResourceName) {
	if name, ok := strings.CutPrefix(string(charge), limitsPrefix); ok {
		return Limit, corev1.ResourceName(name)
	}
	return Request, corev1.ResourceName(strings.TrimPrefix(string(charge), requestsPrefix))
}

// isPodCharge reports whether a name in a quota is one that pods are charged under.
func isPodCharge(charge corev1.ResourceName) bool {
	side, name := chargedValue(charge)
	if side == Limit {
		return isBasic(name)
	}
	return isBasic(name) || isHugePages(name) || charge == corev1.ResourcePods || charge == podObjects ||
		name != charge && !isNative(charge)
}

// InQuotaScope reports whether an admitted pod is in the quota's namespace and meets all of its
// scopes and its scopeSelector. It is false if either is nil.
func InQuotaScope(pod *corev1.Pod, quota *corev1.ResourceQuota) bool {
	if pod == nil || quota == nil || !governs(&quota.ObjectMeta, pod.Namespace) {
		return false
	}
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, scope := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.Spec.ScopeSelector != nil {
		scopes = append(scopes, quota.Spec.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !meets(pod, scope) })
}

func meets(pod *corev1.Pod, scope corev1.ScopedResourceSelectorRequirement) bool {
	// Terminating is about a deadline, and has nothing to do with deletion.
	hasDeadline := pod.Spec.ActiveDeadlineSeconds != nil && *pod.Spec.ActiveDeadlineSeconds >= 0
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return hasDeadline
	case corev1.ResourceQuotaScopeNotTerminating:
		return !hasDeadline
	case corev1.ResourceQuotaScopeBestEffort:
		return QOS(pod) == corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return QOS(pod) != corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopePriorityClass:
		return classMeets(pod.Spec.PriorityClassName, scope)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(podspec.AffinityTerms(&pod.Spec), func(term corev1.PodAffinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		})
	}
	return false
}

// classMeets treats the class as a label, which a pod without a class lacks.
func classMeets(class string, scope corev1.ScopedResourceSelectorRequirement) bool {
	listed := class != "" && slices.Contains(scope.Values, class)
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return listed
	case corev1.ScopeSelectorOpNotIn:
		return !listed
	case corev1.ScopeSelectorOpExists:
		return class != ""
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	}
	return false
}
