package taint

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// defaultSeconds is the API server's default for how long a pod stays on a failed node.
const defaultSeconds = 300

// WithDefaults returns a copy of the tolerations with those that admission gives every new pod:
// five minutes on a node that is not ready or unreachable, unless the pod says otherwise.
func WithDefaults(tolerations []corev1.Toleration) []corev1.Toleration {
	result := clone(tolerations)
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		// Admission looks at neither the operator nor the value.
		mentioned := slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return covers(&t, key, corev1.TaintEffectNoExecute) })
		if !mentioned {
			added, seconds := exists(key, corev1.TaintEffectNoExecute), int64(defaultSeconds)
			added.TolerationSeconds = &seconds
			result = append(result, added)
		}
	}
	return result
}

// ForDaemon returns the tolerations of a pod that a DaemonSet makes from the spec: a copy of the
// spec's own, with those that the controller adds. A nil spec is an empty one.
func ForDaemon(spec *corev1.PodSpec) []corev1.Toleration {
	if spec == nil {
		spec = new(corev1.PodSpec)
	}
	additions := []corev1.Toleration{
		exists(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute),
		exists(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute),
		exists(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule),
		exists(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule),
		exists(corev1.TaintNodePIDPressure, corev1.TaintEffectNoSchedule),
		exists(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule),
	}
	if spec.HostNetwork {
		additions = append(additions, exists(corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule))
	}
	result := clone(spec.Tolerations)
	for _, added := range additions {
		// The controller leaves the list alone if it already holds the very same toleration.
		for i := range result {
			if withoutSeconds(result[i]) == added {
				result[i] = added
			}
		}
		if !slices.Contains(result, added) {
			result = append(result, added)
		}
	}
	return result
}

func exists(key string, effect corev1.TaintEffect) corev1.Toleration {
	return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
}

// withoutSeconds is a toleration's identity.
func withoutSeconds(t corev1.Toleration) corev1.Toleration {
	t.TolerationSeconds = nil
	return t
}

func clone(tolerations []corev1.Toleration) []corev1.Toleration {
	copies := make([]corev1.Toleration, len(tolerations))
	for i := range tolerations {
		tolerations[i].DeepCopyInto(&copies[i])
	}
	return copies
}
