package podspec

import corev1 "k8s.io/api/core/v1"

// Admitted reports whether the pod's spec has what admission adds to it. A UID or a QoS class shows
// that. It is narrower than object.Stored, as a pod that was written with a phase lacks those defaults.
func Admitted(pod *corev1.Pod) bool {
	return pod.UID != "" || pod.Status.QOSClass != ""
}

// Finished reports whether the pod has ended for good. One that is terminating has not.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Priority returns the pod's priority, which is 0 until admission has given it one.
func Priority(pod *corev1.Pod) int32 {
	if pod.Spec.Priority == nil {
		return 0
	}
	return *pod.Spec.Priority
}

// IsSidecar reports whether an init container keeps running beside the others.
func IsSidecar(init *corev1.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
