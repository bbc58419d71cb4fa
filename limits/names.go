package limits

import (
	"math/big"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/amount"
)

func isCompute(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory
}

// isBasic reports whether every container has the resource.
func isBasic(name corev1.ResourceName) bool {
	return isCompute(name) || name == corev1.ResourceEphemeralStorage
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func isPodLevel(name corev1.ResourceName) bool {
	return isCompute(name) || isHugePages(name)
}

func hasDomain(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/")
}

func isNative(name corev1.ResourceName) bool {
	return !hasDomain(name) || strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// isExtended holds for a vendor's resource whose name is still valid with a quota's prefix.
func isExtended(name corev1.ResourceName) bool {
	return !isNative(name) && !strings.HasPrefix(string(name), requestsPrefix) &&
		len(validation.IsQualifiedName(requestsPrefix+string(name))) == 0
}

func canOvercommit(name corev1.ResourceName) bool {
	return isNative(name) && !isHugePages(name)
}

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
	requested := corev1.ResourceName(strings.TrimPrefix(string(name), requestsPrefix))
	return isPodCharge(name) && !hasDomain(name) || requested == corev1.ResourceStorage || countsObjects(name)
}

// pageSize returns the size that a hugepages name states, in thousandths of a byte.
func pageSize(name corev1.ResourceName) (*big.Int, bool) {
	size, err := amount.Parse(strings.TrimPrefix(string(name), corev1.ResourceHugePagesPrefix))
	if !isHugePages(name) || err != nil || size.Sign() <= 0 || !isWhole(size) {
		return nil, false
	}
	return milli(size), true
}

// nameCheck is the rule for resource names in one place. It returns nil for a good name.
type nameCheck func(name corev1.ResourceName, at *field.Path) field.ErrorList

func checkName(name corev1.ResourceName, at *field.Path) field.ErrorList {
	if isBasic(name) {
		return nil
	}
	errs := checkQualified(string(name), at)
	if errs == nil && !hasDomain(name) && !isStandard(name) {
		return field.ErrorList{field.Invalid(at, name, "must be a standard resource type or fully qualified")}
	}
	return errs
}

func checkContainerName(name corev1.ResourceName, at *field.Path) field.ErrorList {
	errs := checkName(name, at)
	switch {
	case !hasDomain(name) && !isBasic(name) && !isHugePages(name):
		return append(errs, field.Invalid(at, name, "must be a standard resource for containers"))
	case !isNative(name) && !isExtended(name):
		return append(errs, field.Invalid(at, name, "doesn't follow extended resource name standard"))
	}
	return errs
}

func checkPodLevelName(name corev1.ResourceName, at *field.Path) field.ErrorList {
	errs := checkName(name, at)
	if errs == nil && !isPodLevel(name) {
		return field.ErrorList{field.NotSupported(at, name, []string{"cpu", corev1.ResourceHugePagesPrefix, "memory"})}
	}
	return errs
}

func checkQualified(name string, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	for _, fault := range validation.IsQualifiedName(name) {
		errs = append(errs, field.Invalid(at, name, fault))
	}
	return errs
}
