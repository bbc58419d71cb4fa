package newer

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/object"
)

// PodLevelStatus is what the kubelet reports of a pod as a whole, from Kubernetes 1.35.
type PodLevelStatus struct {
	// Resources are the requests and limits that are actuated.
	Resources          *corev1.ResourceRequirements `json:"resources"`
	AllocatedResources corev1.ResourceList          `json:"allocatedResources"`
}

// The fields' places in the linked PodStatus, if it has them. Every pod of a cluster is asked, and
// finding a field by name takes longer than all else that is done with a pod.
var (
	podResources, hasPodResources = reflect.TypeFor[corev1.PodStatus]().FieldByName("Resources")
	podAllocated, hasPodAllocated = reflect.TypeFor[corev1.PodStatus]().FieldByName("AllocatedResources")
)

// PodLevelStatusOf reads a pod, typed or Unstructured. The result may share memory with it.
func PodLevelStatusOf(given runtime.Object) (s PodLevelStatus, err error) {
	switch pod := given.(type) {
	case *Pod:
		return pod.Level, nil
	case *corev1.Pod:
		if pod != nil && hasPodResources && hasPodAllocated {
			status := reflect.ValueOf(&pod.Status).Elem()
			s.Resources, _ = status.FieldByIndex(podResources.Index).Interface().(*corev1.ResourceRequirements)
			s.AllocatedResources, _ = status.FieldByIndex(podAllocated.Index).Interface().(corev1.ResourceList)
		}
		return s, nil
	}
	part, err := object.As[struct {
		Status PodLevelStatus `json:"status"`
	}](given)
	if err != nil {
		return s, err
	}
	return part.Status, nil
}
