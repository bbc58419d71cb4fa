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

// Merge returns a copy of both lists without the tolerations that another of them makes redundant,
// as admission adds those of a RuntimeClass to a pod's.
func Merge(first, second []corev1.Toleration) []corev1.Toleration {
	all := clone(slices.Concat(first, second))
	var merged []corev1.Toleration
	for i, t := range all {
		kept := slices.ContainsFunc(merged, func(other corev1.Toleration) bool { return identical(other, t) || includes(other, t) })
		coming := slices.ContainsFunc(all[i+1:], func(other corev1.Toleration) bool { return !identical(other, t) && includes(other, t) })
		if !kept && !coming {
			merged = append(merged, t)
		}
	}
	return merged
}

// identical is the server's test, to which an empty operator differs from Equal.
func identical(a, b corev1.Toleration) bool { return a.Operator == b.Operator && SameToleration(a, b) }

// includes is the server's test of whether wide tolerates all that narrow does, for as long.
func includes(wide, narrow corev1.Toleration) bool {
	anyValue := wide.Operator == corev1.TolerationOpExists
	sameValue := (wide.Operator == "" || wide.Operator == corev1.TolerationOpEqual) && narrow.Operator == corev1.TolerationOpEqual && wide.Value == narrow.Value
	leavesFirst := wide.Effect == corev1.TaintEffectNoExecute && wide.TolerationSeconds != nil &&
		(narrow.TolerationSeconds == nil || *narrow.TolerationSeconds > *wide.TolerationSeconds)
	return (wide.Key == narrow.Key || wide.Key == "" && anyValue) && (wide.Effect == narrow.Effect || wide.Effect == "") &&
		(anyValue || sameValue) && !leavesFirst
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
