package volume

import corev1 "k8s.io/api/core/v1"

// The annotations by which the PV controller and the scheduler talk about a claim.
const (
	// BindCompleted marks a claim that the PV controller has bound.
	BindCompleted = "pv.kubernetes.io/bind-completed"
	// SelectedNode names the node for which the scheduler has asked that a volume be provisioned.
	SelectedNode = "volume.kubernetes.io/selected-node"
)

// ClaimName returns the claim that one of a pod's volumes uses, in the pod's namespace: the one that
// it names, or the one that is made for a generic ephemeral volume.
func ClaimName(pod *corev1.Pod, v *corev1.Volume) (name string, ok bool) {
	switch {
	case v != nil && v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName, true
	case v != nil && v.Ephemeral != nil && pod != nil:
		return pod.Name + "-" + v.Name, true
	}
	return "", false
}

// ClassName returns the storage class that a claim asks for, or "". The beta annotation comes before
// the field.
func ClassName(claim *corev1.PersistentVolumeClaim) string {
	if claim == nil {
		return ""
	}
	return classOf(claim.Annotations, valueOr(claim.Spec.StorageClassName, ""))
}

// NamesClass reports whether a claim says which class it wants. One that does not gets the default
// class. The empty name counts, and asks for a volume without a class.
func NamesClass(claim *corev1.PersistentVolumeClaim) bool {
	if claim == nil {
		return false
	}
	_, annotated := claim.Annotations[corev1.BetaStorageClassAnnotation]
	return annotated || claim.Spec.StorageClassName != nil
}

// ClassOf is [ClassName] for a volume.
func ClassOf(pv *corev1.PersistentVolume) string {
	if pv == nil {
		return ""
	}
	return classOf(pv.Annotations, pv.Spec.StorageClassName)
}

func classOf(annotations map[string]string, field string) string {
	if class, annotated := annotations[corev1.BetaStorageClassAnnotation]; annotated {
		return class
	}
	return field
}

// IsBound reports whether the scheduler takes a claim as bound. A volumeName alone is only a wish.
func IsBound(claim *corev1.PersistentVolumeClaim) bool {
	if claim == nil {
		return false
	}
	_, completed := claim.Annotations[BindCompleted]
	return completed && claim.Spec.VolumeName != ""
}

func valueOr[T any](pointer *T, otherwise T) T {
	if pointer == nil {
		return otherwise
	}
	return *pointer
}
