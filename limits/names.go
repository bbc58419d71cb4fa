package limits

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/internal/pod/quota"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
)

// countsObjects holds for the standard names that only a quota has a use for.
func countsObjects(name corev1.ResourceName) bool {
	switch name {
	case corev1.ResourcePods, corev1.ResourceQuotas, corev1.ResourceServices, corev1.ResourceReplicationControllers,
		corev1.ResourceSecrets, corev1.ResourceConfigMaps, corev1.ResourcePersistentVolumeClaims,
		corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers:
		return true
	}
	return false
}

func isStandard(name corev1.ResourceName) bool {
	requested := corev1.ResourceName(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix))
	return quota.ChargesPods(name, release.Release{}) && !resources.HasDomain(name) || requested == corev1.ResourceStorage || countsObjects(name)
}

// nameCheck is the rule for resource names in one place. It returns nil for a good name.
type nameCheck func(name corev1.ResourceName, at *field.Path) field.ErrorList

func checkName(name corev1.ResourceName, at *field.Path) field.ErrorList {
	if resources.IsBasic(name) {
		return nil
	}
	errs := labelcheck.Original.Key(string(name), at)
	if errs == nil && !resources.HasDomain(name) && !isStandard(name) {
		return field.ErrorList{field.Invalid(at, name, "must be a standard resource type or fully qualified")}
	}
	return errs
}

func checkContainerName(name corev1.ResourceName, at *field.Path) field.ErrorList {
	errs := checkName(name, at)
	switch {
	case !resources.HasDomain(name) && !resources.IsBasic(name) && !resources.IsHugePages(name):
		return append(errs, field.Invalid(at, name, "must be a standard resource for containers"))
	case !resources.IsNative(name) && !resources.IsExtended(name):
		return append(errs, field.Invalid(at, name, "doesn't follow extended resource name standard"))
	}
	return errs
}

func checkPodLevelName(name corev1.ResourceName, at *field.Path) field.ErrorList {
	errs := checkName(name, at)
	if errs == nil && !resources.IsPodLevel(name) {
		return field.ErrorList{field.NotSupported(at, name, []string{"cpu", corev1.ResourceHugePagesPrefix, "memory"})}
	}
	return errs
}
