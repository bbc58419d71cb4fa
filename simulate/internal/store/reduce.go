package store

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// reduce returns a copy of a bound pod without what bears on no answer, such as its environment and its
// probes. The parts that equal those of sibling, an earlier result, are shared with it. That may be nil.
func reduce(pod, sibling *corev1.Pod) *corev1.Pod {
	sibling = cmp.Or(sibling, &corev1.Pod{})
	own := &corev1.Pod{TypeMeta: pod.TypeMeta, Spec: reduceSpec(&pod.Spec, &sibling.Spec), Status: reduceStatus(pod)}
	own.Namespace, own.Name, own.UID = pod.Namespace, pod.Name, pod.UID
	own.CreationTimestamp, own.DeletionTimestamp = pod.CreationTimestamp, pod.DeletionTimestamp.DeepCopy()
	own.Labels, own.Annotations = sharedMap(pod.Labels, sibling.Labels), sharedMap(pod.Annotations, sibling.Annotations)
	own.OwnerReferences = sharedList(pod.OwnerReferences, sibling.OwnerReferences)
	return own
}

func reduceSpec(given, sibling *corev1.PodSpec) corev1.PodSpec {
	// The pods of one template may differ in the fields that are set apart here.
	rest := func(spec corev1.PodSpec) *corev1.PodSpec {
		spec.NodeName, spec.Hostname, spec.Affinity, spec.Volumes = "", "", nil, nil
		spec.Containers, spec.InitContainers, spec.EphemeralContainers = nil, nil, nil
		return &spec
	}
	spec := *shared(rest(*given), rest(*sibling))
	spec.NodeName, spec.Affinity = given.NodeName, shared(given.Affinity, sibling.Affinity)
	var volumes []corev1.Volume
	for i := range given.Volumes {
		if v := &given.Volumes[i]; v.ConfigMap == nil && v.Secret == nil && v.Projected == nil && v.DownwardAPI == nil {
			volumes = append(volumes, *v)
		}
	}
	spec.Volumes = sharedList(volumes, sibling.Volumes)
	spec.InitContainers = sharedList(reduceContainers(given.InitContainers, volumes), sibling.InitContainers)
	spec.Containers = sharedList(reduceContainers(given.Containers, volumes), sibling.Containers)
	return spec
}

// reduceContainers keeps only the mounts of hostPath volumes. The result points into its argument.
func reduceContainers(given []corev1.Container, volumes []corev1.Volume) []corev1.Container {
	containers := slices.Clone(given)
	for i := range containers {
		c := &containers[i]
		c.Command, c.Args, c.Env, c.EnvFrom, c.VolumeMounts = nil, nil, nil, nil, nil
		c.LivenessProbe, c.ReadinessProbe, c.StartupProbe, c.Lifecycle = nil, nil, nil, nil
		for _, mount := range given[i].VolumeMounts {
			if slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.HostPath != nil && v.Name == mount.Name }) {
				c.VolumeMounts = append(c.VolumeMounts, mount)
			}
		}
	}
	return containers
}

// reduceStatus leaves out what every pod that runs as it should has.
func reduceStatus(pod *corev1.Pod) corev1.PodStatus {
	routine := []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.PodReadyToStartContainers, corev1.ContainersReady}
	status := pod.Status
	status.HostIPs, status.PodIPs, status.EphemeralContainerStatuses, status.Conditions = nil, nil, nil, nil
	for _, c := range pod.Status.Conditions {
		if c.Status != corev1.ConditionTrue || !slices.Contains(routine, c.Type) {
			status.Conditions = append(status.Conditions, c)
		}
	}
	if !isResized(pod.Spec.Containers, status.ContainerStatuses) && !isResized(pod.Spec.InitContainers, status.InitContainerStatuses) {
		status.ContainerStatuses, status.InitContainerStatuses = nil, nil
	}
	return *status.DeepCopy()
}

// isResized reports whether the kubelet has given a container other resources than it has in the spec.
func isResized(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	same := func(a, b corev1.ResourceList) bool {
		return maps.EqualFunc(a, b, func(x, y resource.Quantity) bool { return amount.Compare(x, y) == 0 })
	}
	for i := range statuses {
		s := &statuses[i]
		j := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == s.Name })
		if j < 0 || s.Resources == nil {
			continue
		}
		wanted := &containers[j].Resources
		if !same(s.Resources.Requests, wanted.Requests) || !same(s.Resources.Limits, wanted.Limits) || s.AllocatedResources != nil && !same(s.AllocatedResources, wanted.Requests) {
			return true
		}
	}
	return false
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
}

func shared[T any, P copier[T]](given, sibling P) *T {
	if reflect.DeepEqual(given, sibling) {
		return sibling
	}
	return given.DeepCopy()
}

func sharedList[T any, P copier[T]](given, sibling []T) []T {
	if len(given)+len(sibling) == 0 || reflect.DeepEqual(given, sibling) {
		return sibling
	}
	own := make([]T, len(given))
	for i := range given {
		own[i] = *P(&given[i]).DeepCopy()
	}
	return own
}
