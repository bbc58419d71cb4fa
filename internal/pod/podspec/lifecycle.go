package podspec

import corev1 "k8s.io/api/core/v1"

// Stored reports whether the pod has been through the API server, which gives each pod a UID and a
// QoS class. Any other pod is as its author submits it. Only a package's entry points ask.
func Stored(pod *corev1.Pod) bool {
	return pod.UID != "" || pod.Status.QOSClass != ""
}

// Finished reports whether the pod has ended for good. One that is terminating has not.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsSidecar reports whether an init container keeps running beside the others.
func IsSidecar(init *corev1.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
