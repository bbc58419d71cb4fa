package store

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// reduced is a copy of a bound pod without what bears on no answer, such as its environment and its probes.
type reduced struct {
	*corev1.Pod
	// common is the encoded part of its spec that the pods of one template have in common. Comparing that is
	// several times as quick as reflect.DeepEqual, and misses no field.
	common []byte
}

// reducer makes such copies. Its fields are room for a view of the given pod.
type reducer struct {
	spec    corev1.PodSpec
	volumes []corev1.Volume
	encoded []byte
}

// reduce shares with sibling, an earlier result or the zero value, the parts that are equal.
func (r *reducer) reduce(pod *corev1.Pod, sibling reduced) reduced {
	if sibling.Pod == nil {
		sibling.Pod = &corev1.Pod{}
	}
	own := reduced{&corev1.Pod{TypeMeta: pod.TypeMeta}, sibling.common}
	own.Namespace, own.Name, own.UID = pod.Namespace, pod.Name, pod.UID
	own.CreationTimestamp, own.DeletionTimestamp = pod.CreationTimestamp, pod.DeletionTimestamp.DeepCopy()
	own.Labels, own.Annotations = sharedMap(pod.Labels, sibling.Labels), sharedMap(pod.Annotations, sibling.Annotations)
	own.OwnerReferences = sharedList(pod.OwnerReferences, sibling.OwnerReferences)
	reduceStatus(&own.Status, pod)

	given, spec := &pod.Spec, &own.Spec
	if common := r.encodeCommon(given); bytes.Equal(common, sibling.common) {
		*spec = sibling.Spec
	} else {
		r.spec.DeepCopyInto(spec)
		own.common = bytes.Clone(common)
	}
	spec.InitContainers, spec.Containers = withResources(spec.InitContainers, given.InitContainers), withResources(spec.Containers, given.Containers)
	spec.NodeName, spec.NodeSelector = given.NodeName, sharedMap(given.NodeSelector, sibling.Spec.NodeSelector)
	spec.Affinity, spec.Volumes = shared(given.Affinity, sibling.Spec.Affinity), sharedList(r.volumes, sibling.Spec.Volumes)
	return own
}

// encodeCommon fills the view, and returns its encoding. It leaves out the fields that differ from pod to pod, and
// the maps, which are slow to encode.
func (r *reducer) encodeCommon(given *corev1.PodSpec) []byte {
	r.volumes = r.volumes[:0]
	for i := range given.Volumes {
		if v := &given.Volumes[i]; v.ConfigMap == nil && v.Secret == nil && v.Projected == nil && v.DownwardAPI == nil {
			r.volumes = append(r.volumes, *v)
		}
	}
	first, main := r.reduceContainers(r.spec.InitContainers, given.InitContainers), r.reduceContainers(r.spec.Containers, given.Containers)
	r.spec = *given
	r.spec.InitContainers, r.spec.Containers, r.spec.EphemeralContainers = first, main, nil
	r.spec.NodeName, r.spec.Hostname, r.spec.NodeSelector, r.spec.Affinity, r.spec.Volumes = "", "", nil, nil, nil
	size := r.spec.Size()
	r.encoded = slices.Grow(r.encoded[:0], size)[:size]
	_, _ = r.spec.MarshalToSizedBuffer(r.encoded) // No field of a spec fails to encode.
	return r.encoded
}

// reduceContainers overwrites view. It keeps only the mounts of hostPath volumes.
func (r *reducer) reduceContainers(view, given []corev1.Container) []corev1.Container {
	view = append(view[:0], given...)
	for i := range view {
		c := &view[i]
		c.Command, c.Args, c.Env, c.EnvFrom, c.VolumeMounts, c.Resources.Requests, c.Resources.Limits = nil, nil, nil, nil, nil, nil, nil
		c.LivenessProbe, c.ReadinessProbe, c.StartupProbe, c.Lifecycle = nil, nil, nil, nil
		for _, mount := range given[i].VolumeMounts {
			if r.isHostPath(mount.Name) {
				c.VolumeMounts = append(c.VolumeMounts, mount)
			}
		}
	}
	return view
}

// withResources returns the containers with the amounts of the given ones, and changes neither.
func withResources(containers, given []corev1.Container) []corev1.Container {
	own := containers
	for i := range given {
		if sameResources(&given[i].Resources, &containers[i].Resources) {
			continue
		}
		if &own[0] == &containers[0] {
			own = slices.Clone(containers)
		}
		own[i].Resources = *given[i].Resources.DeepCopy()
	}
	return own
}

func (r *reducer) isHostPath(volume string) bool {
	for i := range r.volumes {
		if r.volumes[i].Name == volume {
			return r.volumes[i].HostPath != nil
		}
	}
	return false
}

// reduceStatus leaves out what every pod that runs as it should has.
func reduceStatus(own *corev1.PodStatus, pod *corev1.Pod) {
	routine := []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.PodReadyToStartContainers, corev1.ContainersReady}
	status := pod.Status
	status.HostIPs, status.PodIPs, status.EphemeralContainerStatuses, status.Conditions = nil, nil, nil, nil
	if !isResized(pod.Spec.Containers, status.ContainerStatuses) && !isResized(pod.Spec.InitContainers, status.InitContainerStatuses) {
		status.ContainerStatuses, status.InitContainerStatuses = nil, nil
	}
	status.DeepCopyInto(own)
	for _, c := range pod.Status.Conditions {
		if c.Status != corev1.ConditionTrue || !slices.Contains(routine, c.Type) {
			own.Conditions = append(own.Conditions, c)
		}
	}
}

// isResized reports whether the kubelet may have given a container other resources than it has in the spec.
func isResized(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	for i := range statuses {
		s := &statuses[i]
		for j := range containers {
			c := &containers[j]
			if c.Name != s.Name || s.Resources == nil {
				continue
			}
			if !sameResources(s.Resources, &c.Resources) || s.AllocatedResources != nil && !sameAmounts(s.AllocatedResources, c.Resources.Requests) {
				return true
			}
		}
	}
	return false
}

func sameResources(a, b *corev1.ResourceRequirements) bool {
	return sameAmounts(a.Requests, b.Requests) && sameAmounts(a.Limits, b.Limits)
}

func sameAmounts(a, b corev1.ResourceList) bool {
	// Looking up the usual two costs far less than a range over the map.
	left := len(a)
	for _, name := range [...]corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceCPU} {
		if left == 0 {
			break
		}
		x, inA := a[name]
		if y, inB := b[name]; inA && inB && x == y {
			left--
		}
	}
	return left == 0 && len(a) == len(b) || maps.EqualFunc(a, b, func(x, y resource.Quantity) bool { return amount.Compare(x, y) == 0 })
}

func sharedMap(given, sibling map[string]string) map[string]string {
	if maps.Equal(given, sibling) {
		return sibling
	}
	return maps.Clone(given)
}

type copier[T any] interface {
	*T
	DeepCopy() *T
	DeepCopyInto(*T)
}

func shared[T any, P copier[T]](given, sibling P) *T {
	if reflect.DeepEqual(given, sibling) {
		return sibling
	}
	return given.DeepCopy()
}

func sharedList[T any, P copier[T]](given, sibling []T) []T {
	same := len(given) == len(sibling)
	for i := 0; same && i < len(given); i++ {
		same = reflect.DeepEqual(&given[i], &sibling[i])
	}
	if same {
		return sibling
	}
	own := make([]T, len(given))
	for i := range given {
		P(&given[i]).DeepCopyInto(&own[i])
	}
	return own
}
