package resources

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/label/syntax"
	"github.com/kubematch/kubematch/release"
)

// IsCompute holds for cpu and memory.
func IsCompute(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory
}

var basicNames = [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

// IsBasic reports whether every container has the resource.
func IsBasic(name corev1.ResourceName) bool {
	return IsCompute(name) || name == corev1.ResourceEphemeralStorage
}

// IsHugePages holds for huge pages of any size.
func IsHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// IsPodLevel reports whether spec.resources may name the resource.
func IsPodLevel(name corev1.ResourceName) bool {
	return IsCompute(name) || IsHugePages(name)
}

// HasDomain reports whether the name has a prefix and a slash.
func HasDomain(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/")
}

// IsNative holds for the names that Kubernetes itself defines.
func IsNative(name corev1.ResourceName) bool {
	return !HasDomain(name) || strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// IsExtended holds for a vendor's resource whose name is still valid with a quota's prefix.
func IsExtended(name corev1.ResourceName) bool {
	const prefix = corev1.DefaultResourceRequestsPrefix
	return !IsNative(name) && !strings.HasPrefix(string(name), prefix) && syntax.IsKey(prefix+string(name))
}

// IsDeviceClass holds for the name by which a container asks for devices of a DeviceClass.
func IsDeviceClass(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), "deviceclass.resource.kubernetes.io/")
}

// CanOvercommit reports whether a limit may exceed its request.
func CanOvercommit(name corev1.ResourceName) bool {
	return IsNative(name) && !IsHugePages(name)
}

// Nominal is what a container without a request counts as when nodes are scored, in the scheduler's
// units. It is also the request to give one that must have some and offers no hint.
func Nominal(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return NominalMillicores
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return NominalBytes
	}
	return 0
}

// The amounts that [Nominal] returns.
const (
	NominalMillicores = 100
	NominalBytes      = 200 << 20
)

// NamesPodLevel reports whether the list has a resource that counts in spec.resources.
func NamesPodLevel(list corev1.ResourceList) bool {
	for name := range list {
		if IsPodLevel(name) {
			return true
		}
	}
	return false
}

// PodLevel returns spec.resources, or nil in a release that drops the field.
func PodLevel(spec *corev1.PodSpec, r release.Release) *corev1.ResourceRequirements {
	if spec.Resources == nil || !r.Enabled(release.PodLevelResources) {
		return nil
	}
	return spec.Resources
}

// HasPodLevel reports whether spec.resources has a request or a limit that counts.
func HasPodLevel(spec *corev1.PodSpec) bool {
	return NamesPodLevel(Request.Of(spec.Resources)) || NamesPodLevel(Limit.Of(spec.Resources))
}
