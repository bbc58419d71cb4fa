package advice

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
)

// IsOrdinary reports whether a node is neither of the control plane, nor has devices that the pod does not need.
func IsOrdinary(node *corev1.Node, spec *corev1.PodSpec) bool {
	hasDevices := false
	for key := range node.Labels {
		if isControlPlane(key) {
			return false
		}
		hasDevices = hasDevices || hasWord(key, deviceWords)
	}
	for name, amount := range node.Status.Allocatable {
		hasDevices = hasDevices || amount.Sign() > 0 && hasWord(string(name), deviceWords)
	}
	return !hasDevices || asksForDevices(spec)
}

// Tolerating judges a toleration of the taint for a pod. all has the taints of the same node or pool.
func Tolerating(t corev1.Taint, all []corev1.Taint, spec *corev1.PodSpec) (r Risk, ok bool) {
	selected := selects(spec, func(key, value string) bool {
		return key == t.Key && (value == t.Value || t.Value == "") || value == t.Value && value != "" && !hasWord(value, []string{"true", "yes"})
	})
	switch {
	// A toleration without a key would match every taint.
	case t.Key == "", IsCondition(t):
		return Risk{}, false
	case selected, isMisnamed(spec, t, all), hasWord(t.Key+" "+t.Value, deviceWords) && asksForDevices(spec):
		// The pod asks for these very nodes, so its author forgot or misspelt the toleration.
		return Risk{Kind: reason.Correction}, true
	case hasWord(nameOf(t.Key), osWords), hasWord(t.Value, osWords):
		return Risk{}, false
	case hasWord(nameOf(t.Key), archWords):
		return OtherArchitecture(t.Value), true
	case isControlPlane(t.Key):
		r = Assuming("the control plane may run applications")
	case hasWord(t.Key+" "+t.Value, deviceWords):
		r = Assuming("a pod that needs no device may take room on nodes that have them")
	case slices.ContainsFunc(all, func(other corev1.Taint) bool { return isMeantFor(spec, other) }):
		return Risk{Kind: reason.Correction}, true
	default:
		return Assuming("the pod belongs on these reserved nodes"), true
	}
	r.LastResort = true
	return r, true
}

// Untainting judges the removal of a taint that only one node has and that none of its pods names, as
// when a repair is over. A taint that says what the node is, or that it is set aside, must stay.
func Untainting(t corev1.Taint) (r Risk, ok bool) {
	setAside := hasWord(t.Key, []string{"dedicated", "reserved", "criticaladdonsonly", "role"})
	return Assuming("the taint is left over"), t.Key != "" && !setAside && !IsCondition(t) && MayLabel(t.Key, t.Value)
}

// isMisnamed reports whether the pod tolerates the taint but for a typo, or by the control plane's other name.
func isMisnamed(spec *corev1.PodSpec, t corev1.Taint, all []corev1.Taint) bool {
	return slices.ContainsFunc(spec.Tolerations, func(own corev1.Toleration) bool {
		if own.Key == t.Key {
			return isTypo(own.Value, t.Value)
		}
		sameValue := own.Value == t.Value || own.Operator == corev1.TolerationOpExists
		inUse := slices.ContainsFunc(all, func(other corev1.Taint) bool { return other.Key == own.Key })
		return sameValue && !inUse && (isTypo(own.Key, t.Key) || isControlPlane(own.Key) && isControlPlane(t.Key))
	})
}

// isMeantFor reports whether the pod names a taint that reserves a node.
func isMeantFor(spec *corev1.PodSpec, t corev1.Taint) bool {
	return t.Effect != corev1.TaintEffectPreferNoSchedule && !IsCondition(t) &&
		slices.ContainsFunc(spec.Tolerations, func(own corev1.Toleration) bool {
			return own.Key == t.Key && (own.Value == t.Value || own.Operator == corev1.TolerationOpExists)
		})
}

// IsCondition reports whether a taint marks a node that is unwell, not yet ready or on its way out,
// where a pod would bind and not run.
func IsCondition(t corev1.Taint) bool {
	switch t.Key {
	case "karpenter.sh/disrupted", "karpenter.sh/unregistered", "ToBeDeletedByClusterAutoscaler", "cloud.google.com/impending-node-termination":
		return true
	}
	return under(t.Key, "node.kubernetes.io", "node.cloudprovider.kubernetes.io", "cluster-autoscaler.kubernetes.io", "aws-node-termination-handler", "readiness.k8s.io") ||
		strings.HasSuffix(t.Key, "not-ready") || strings.HasSuffix(t.Key, "/uninitialized")
}

func isControlPlane(key string) bool {
	return key == "node-role.kubernetes.io/control-plane" || key == "node-role.kubernetes.io/master"
}

func asksForDevices(spec *corev1.PodSpec) bool {
	for c := range resources.Containers(spec) {
		if slices.ContainsFunc(resources.Names(c.Resources.Requests, c.Resources.Limits), func(name corev1.ResourceName) bool {
			return resources.IsExtended(name) || resources.IsDeviceClass(name)
		}) {
			return true
		}
	}
	return len(spec.ResourceClaims) > 0
}
