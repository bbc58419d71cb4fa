package store

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// reducer makes copies of bound pods without what bears on no answer, such as their environment and their
// probes. Its fields are room for a view of the given pod, which is copied only where it differs from a sibling.
type reducer struct {
	spec, siblingSpec corev1.PodSpec
	volumes           []corev1.Volume
	containers        []corev1.Container
}

// reduce returns such a copy. The parts that equal those of sibling, an earlier result, are shared with it.
// That may be nil.
func (r *reducer) reduce(pod, sibling *corev1.Pod) *corev1.Pod {
	if sibling == nil {
		sibling = &corev1.Pod{}
	}
	own := &corev1.Pod{TypeMeta: pod.TypeMeta}
	own.Namespace, own.Name, own.UID = pod.Namespace, pod.Name, pod.UID
	own.CreationTimestamp, own.DeletionTimestamp = pod.CreationTimestamp, pod.DeletionTimestamp.DeepCopy()
	own.Labels, own.Annotations = sharedMap(pod.Labels, sibling.Labels), sharedMap(pod.Annotations, sibling.Annotations)
	own.OwnerReferences = sharedList(pod.OwnerReferences, sibling.OwnerReferences)
	r.reduceSpec(&own.Spec, &pod.Spec, &sibling.Spec)
	reduceStatus(&own.Status, pod)
	return own
}

func (r *reducer) reduceSpec(own, given, sibling *corev1.PodSpec) {
	r.spec, r.siblingSpec = *given, *sibling
	// The pods of one template may differ in the fields that are set apart here.
	for _, spec := range [...]*corev1.PodSpec{&r.spec, &r.siblingSpec} {
		spec.NodeName, spec.Hostname, spec.NodeSelector, spec.Affinity, spec.Volumes = "", "", nil, nil, nil
		spec.Containers, spec.InitContainers, spec.EphemeralContainers = nil, nil, nil
	}
	*own = *shared(&r.spec, &r.siblingSpec)
	own.NodeName, own.NodeSelector, own.Affinity = given.NodeName, sharedMap(given.NodeSelector, sibling.NodeSelector), shared(given.Affinity, sibling.Affinity)

	r.volumes = r.volumes[:0]
	for i := range given.Volumes {
		if v := &given.Volumes[i]; v.ConfigMap == nil && v.Secret == nil && v.Projected == nil && v.DownwardAPI == nil {
			r.volumes = append(r.volumes, *v)
		}
	}
	own.Volumes = sharedList(r.volumes, sibling.Volumes)
	own.InitContainers = r.reduceContainers(given.InitContainers, sibling.InitContainers)
	own.Containers = r.reduceContainers(given.Containers, sibling.Containers)
}

// reduceContainers keeps only the mounts of hostPath volumes.
func (r *reducer) reduceContainers(given, sibling []corev1.Container) []corev1.Container {
	r.containers = append(r.containers[:0], given...)
	for i := range r.containers {
		c := &r.containers[i]
		c.Command, c.Args, c.Env, c.EnvFrom, c.VolumeMounts = nil, nil, nil, nil, nil
		c.LivenessProbe, c.ReadinessProbe, c.StartupProbe, c.Lifecycle = nil, nil, nil, nil
		for _, mount := range given[i].VolumeMounts {
			if r.isHostPath(mount.Name) {
				c.VolumeMounts = append(c.VolumeMounts, mount)
			}
		}
		// DeepEqual is slow on two maps, but not on one map twice.
		if i < len(sibling) && sameResources(&c.Resources, &sibling[i].Resources) {
			c.Resources.Requests, c.Resources.Limits = sibling[i].Resources.Requests, sibling[i].Resources.Limits
		}
	}
	return sharedList(r.containers, sibling)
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
