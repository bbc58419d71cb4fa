package newer

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/object"
)

// Pod is a pod with a pod-level status, for linked types that have no place for one. Every running pod of
// a recent cluster has that status, and an Unstructured takes several times the time and the memory.
// [object.As] and [PodLevelStatusOf] read its two parts.
type Pod struct {
	corev1.Pod
	Level PodLevelStatus
}

// Linked returns the part that is of the linked type.
func (p *Pod) Linked() object.Object { return &p.Pod }

// DeepCopyObject copies both parts.
func (p *Pod) DeepCopyObject() runtime.Object {
	return &Pod{*p.DeepCopy(), PodLevelStatus{p.Level.Resources.DeepCopy(), p.Level.AllocatedResources.DeepCopy()}}
}

// MarshalJSON writes the pod as the API server does.
func (p *Pod) MarshalJSON() ([]byte, error) {
	return json.Marshal(podJSON{&p.Pod, podStatusJSON{&p.Status, p.Level.Resources, p.Level.AllocatedResources}})
}

// podJSON is the encoded form of a Pod. Its own fields hide those of the embedded types.
type podJSON struct {
	*corev1.Pod
	Status podStatusJSON `json:"status"`
}

type podStatusJSON struct {
	*corev1.PodStatus
	Resources          *corev1.ResourceRequirements `json:"resources,omitempty"`
	AllocatedResources corev1.ResourceList          `json:"allocatedResources,omitempty"`
}

// DecodePod has decode fill a Go type with the JSON of a pod. It returns a *corev1.Pod if that holds it
// all, and else a *[Pod].
func DecodePod(decode func(into any) error) (object.Object, error) {
	p := &Pod{}
	if hasPodResources {
		return &p.Pod, decode(&p.Pod)
	}
	encoded := podJSON{&p.Pod, podStatusJSON{PodStatus: &p.Status}}
	err := decode(&encoded)
	p.Level = PodLevelStatus{encoded.Status.Resources, encoded.Status.AllocatedResources}
	if p.Level.Resources == nil && p.Level.AllocatedResources == nil {
		return &p.Pod, err
	}
	return p, err
}
