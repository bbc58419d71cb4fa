package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kubematch/kubematch/internal/api/kinds"
)

// Injection shows what webhooks add to a workload's pods, by one pod and the template that it was made of.
type Injection struct {
	Template *corev1.PodSpec
	Sample   *corev1.Pod
}

// Apply returns a pod with the sample's sidecars, resources and placement rules, where its own template
// did not have them. A part that the pod's author has changed since stays as written. A nil injection
// adds nothing.
func (in *Injection) Apply(submitted *corev1.Pod) *corev1.Pod {
	if in == nil {
		return submitted
	}
	pod := *submitted
	spec, old, got := &pod.Spec, in.Template, &in.Sample.Spec
	spec.InitContainers = in.containers(spec.InitContainers, old.InitContainers, got.InitContainers)
	spec.Containers = in.containers(spec.Containers, old.Containers, got.Containers)
	for key, value := range got.NodeSelector {
		if _, written := spec.NodeSelector[key]; !written && old.NodeSelector[key] != value {
			spec.NodeSelector = with(spec.NodeSelector, key, value)
		}
	}
	spec.Tolerations = withAdded(spec.Tolerations, old.Tolerations, got.Tolerations, func(a, b corev1.Toleration) bool { return a.MatchToleration(&b) })
	spec.TopologySpreadConstraints = withAdded(spec.TopologySpreadConstraints, old.TopologySpreadConstraints, got.TopologySpreadConstraints,
		func(a, b corev1.TopologySpreadConstraint) bool {
			return a.TopologyKey == b.TopologyKey && a.WhenUnsatisfiable == b.WhenUnsatisfiable
		})
	spec.Affinity = in.affinity(spec.Affinity)
	if old.RuntimeClassName == nil && spec.RuntimeClassName == nil {
		spec.RuntimeClassName = got.RuntimeClassName
	}
	if old.PriorityClassName == "" && spec.PriorityClassName == "" {
		spec.PriorityClassName = got.PriorityClassName
	}
	if spec.SchedulerName == old.SchedulerName {
		spec.SchedulerName = got.SchedulerName
	}
	return &pod
}

// withAdded appends to own the items of got that neither it nor old has.
func withAdded[T any](own, old, got []T, same func(a, b T) bool) []T {
	all := slices.Clip(own)
	for _, item := range got {
		is := func(other T) bool { return same(item, other) }
		if !slices.ContainsFunc(own, is) && !slices.ContainsFunc(old, is) {
			all = append(all, item)
		}
	}
	return all
}

func (in *Injection) containers(own, old, got []corev1.Container) []corev1.Container {
	own = slices.Clone(own)
	for _, c := range got {
		named := func(other corev1.Container) bool { return other.Name == c.Name }
		switch now, before := slices.IndexFunc(own, named), slices.IndexFunc(old, named); {
		case now < 0 && before < 0:
			// Its other fields may name volumes that were injected too, and bear on no answer.
			own = append(own, corev1.Container{
				Name: c.Name, Image: c.Image, Ports: c.Ports, RestartPolicy: c.RestartPolicy, SecurityContext: c.SecurityContext,
				Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits},
			})
		case now >= 0 && before >= 0 && !in.hasRangeDefaults() && equality.Semantic.DeepEqual(own[now].Resources, old[before].Resources):
			own[now].Resources.Requests, own[now].Resources.Limits = c.Resources.Requests, c.Resources.Limits
		}
	}
	return own
}

// hasRangeDefaults reports whether a LimitRange gave the sample some of its resources. The next pod gets
// those of the ranges as they are now.
func (in *Injection) hasRangeDefaults() bool {
	_, annotated := in.Sample.Annotations["kubernetes.io/limit-ranger"]
	return annotated
}

func (in *Injection) affinity(written *corev1.Affinity) *corev1.Affinity {
	if in.Sample.Spec.Affinity == nil {
		return written
	}
	own, old, got := or(written, corev1.Affinity{}), or(in.Template.Affinity, corev1.Affinity{}), in.Sample.Spec.Affinity
	// That of a DaemonSet's pod names its node.
	if owner, _ := ControllerOf(in.Sample); owner.GroupKind != kinds.DaemonSet && equality.Semantic.DeepEqual(own.NodeAffinity, old.NodeAffinity) {
		own.NodeAffinity = got.NodeAffinity
	}
	// The server writes a pod's own labels into the terms that it has, so only terms that are all new count.
	if own.PodAffinity == nil && old.PodAffinity == nil {
		own.PodAffinity = got.PodAffinity
	}
	if own.PodAntiAffinity == nil && old.PodAntiAffinity == nil {
		own.PodAntiAffinity = got.PodAntiAffinity
	}
	return &own
}
