package quota

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

const (
	requestsPrefix = corev1.DefaultResourceRequestsPrefix
	limitsPrefix   = "limits."
	// podObjects counts finished pods too, unlike "pods".
	podObjects corev1.ResourceName = "count/pods"
)

// OfPod returns the charge of a pod, as the server would store it.
func OfPod(pod *corev1.Pod, r release.Release) Charge {
	pod = resources.Defaulted(pod, r)
	return Charge{
		Usage:      podUsage(pod, r),
		Resource:   corev1.Resource("pods"),
		pod:        pod,
		AlsoTracks: func(name corev1.ResourceName) bool { return ChargesPods(name, r) },
		Meets:      func(scope corev1.ScopedResourceSelectorRequirement) bool { return podMeets(pod, scope, r) },
	}
}

func podUsage(pod *corev1.Pod, r release.Release) corev1.ResourceList {
	usage := corev1.ResourceList{podObjects: Count(1)}
	if podspec.Finished(pod) {
		return usage
	}
	usage[corev1.ResourcePods] = Count(1)
	totals := resources.Totals{Release: r}
	for name, q := range totals.Of(pod, resources.Request) {
		standard := resources.IsBasic(name) || resources.IsHugePages(name)
		if standard {
			resources.Put(&usage, name, q)
		}
		if standard || resources.IsExtended(name) || r.AtLeast(35) && resources.IsDeviceClass(name) {
			usage[requestsPrefix+name] = q
		}
	}
	for name, q := range totals.Of(pod, resources.Limit) {
		if resources.IsBasic(name) {
			usage[limitsPrefix+name] = q
		}
	}
	return usage
}

// ChargedValue returns the request or limit that a name in a quota stands for.
func ChargedValue(charge corev1.ResourceName) (resources.Side, corev1.ResourceName) {
	if name, ok := strings.CutPrefix(string(charge), limitsPrefix); ok {
		return resources.Limit, corev1.ResourceName(name)
	}
	return resources.Request, corev1.ResourceName(strings.TrimPrefix(string(charge), requestsPrefix))
}

// ChargesPods reports whether a name in a quota is one that pods are charged under.
func ChargesPods(charge corev1.ResourceName, r release.Release) bool {
	side, name := ChargedValue(charge)
	if side == resources.Limit {
		return resources.IsBasic(name)
	}
	return resources.IsBasic(name) || resources.IsHugePages(name) || charge == corev1.ResourcePods || charge == podObjects ||
		name != charge && (!resources.IsNative(charge) || r.AtLeast(35) && resources.IsDeviceClass(name))
}

func podMeets(pod *corev1.Pod, scope corev1.ScopedResourceSelectorRequirement, r release.Release) bool {
	// Terminating is about a deadline, and has nothing to do with deletion.
	hasDeadline := pod.Spec.ActiveDeadlineSeconds != nil && *pod.Spec.ActiveDeadlineSeconds >= 0
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return hasDeadline
	case corev1.ResourceQuotaScopeNotTerminating:
		return !hasDeadline
	case corev1.ResourceQuotaScopeBestEffort:
		return resources.QOS(pod, r) == corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return resources.QOS(pod, r) != corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopePriorityClass:
		return ClassMeets(pod.Spec.PriorityClassName, scope)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(podspec.AffinityTerms(&pod.Spec), func(term corev1.PodAffinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		})
	}
	return false
}

// checkStated demands that each container states the cpu and memory that the quota restricts.
func (l limited) checkStated(spec *corev1.PodSpec, found *objections) {
	if resources.HasPodLevel(spec) {
		return
	}
	var parts []string
	var violations []reason.Reason
	for _, charge := range l.names {
		side, name := ChargedValue(charge)
		if !resources.IsCompute(name) {
			continue
		}
		var lacking []string
		for kind, containers := range [...][]corev1.Container{spec.Containers, spec.InitContainers} {
			for i := range containers {
				if c := &containers[i]; !resources.Has(side.Of(&c.Resources), name) {
					at := fmt.Sprintf("spec.%s[%d].resources.%ss[%s]", [...]string{"containers", "initContainers"}[kind], i, side, name)
					lacking = append(lacking, c.Name)
					violations = append(violations, reason.Reason{Code: reason.QuotaNeedsValue, Field: at, Object: l.object(), Subject: string(charge)})
				}
			}
		}
		if len(lacking) > 0 {
			slices.Sort(lacking)
			parts = append(parts, string(charge)+" for: "+strings.Join(slices.Compact(lacking), ","))
		}
	}
	found.add(violations, "failed quota: %s: must specify %s", l.Name, strings.Join(parts, "; "))
}
