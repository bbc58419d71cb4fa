package workload

import (
	"cmp"
	"encoding/json"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// Hash names a template, or another value that marshals. It is not the controllers' hash, which
// depends on their Go types.
func Hash[T any](value T) string {
	h := fnv.New64a()
	_ = json.NewEncoder(h).Encode(value) // API types marshal, and a hash takes any write.
	return strconv.FormatUint(h.Sum64()>>16, 36)
}

// SameTemplate reports whether two templates are equal once stored, but for the label hashLabel.
func SameTemplate(a, b *corev1.PodTemplateSpec, hashLabel string) bool {
	x, y := *a, *b
	x.Labels, y.Labels = with(x.Labels, hashLabel, ""), with(y.Labels, hashLabel, "")
	return equality.Semantic.DeepEqual(&x, &y) || equality.Semantic.DeepEqual(defaulted(&x), defaulted(&y))
}

// SameImages reports whether the pod has each container of the template, with its image.
func SameImages(template *corev1.PodTemplateSpec, pod *corev1.Pod) bool {
	return hasContainers(template.Spec.Containers, pod.Spec.Containers, func(a, b *corev1.Container) bool { return a.Image == b.Image })
}

// Resembles reports whether the pod has all that the template sets. It may have more, since
// admission adds to a pod. That is the only evidence where a dump lacks the pod's own template.
func (w *Workload) Resembles(pod *corev1.Pod) bool {
	want, got := defaulted(w.Template), defaulted(&corev1.PodTemplateSpec{Spec: pod.Spec})
	derives := func(a, b *corev1.Container) bool { return equality.Semantic.DeepDerivative(a, b) }
	if !hasContainers(want.Spec.Containers, got.Spec.Containers, derives) || !hasContainers(want.Spec.InitContainers, got.Spec.InitContainers, derives) {
		return false
	}
	// The controllers and admission rewrite these.
	want.Spec.Containers, want.Spec.InitContainers, want.Spec.Volumes, want.Spec.Hostname, want.Spec.Subdomain = nil, nil, nil, "", ""
	if a := want.Spec.Affinity; w.GroupKind == DaemonSet && a != nil {
		a.NodeAffinity, want.Spec.Tolerations = nil, nil
	}
	return equality.Semantic.DeepDerivative(want.Labels, pod.Labels) && equality.Semantic.DeepDerivative(want.Annotations, pod.Annotations) &&
		equality.Semantic.DeepDerivative(&want.Spec, &got.Spec)
}

func hasContainers(want, got []corev1.Container, same func(a, b *corev1.Container) bool) bool {
	byName := make(map[string]*corev1.Container, len(got))
	for i := range got {
		byName[got[i].Name] = &got[i]
	}
	for i := range want {
		if c := byName[want[i].Name]; c == nil || !same(&want[i], c) {
			return false
		}
	}
	return true
}

// defaulted returns a copy in which a field that is unset equals one that has the server's default.
func defaulted(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	t := template.DeepCopy()
	spec := &t.Spec
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.DNSPolicy = cmp.Or(spec.DNSPolicy, corev1.DNSClusterFirst)
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount), ""
	setDefault(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	setDefault(&spec.SecurityContext, corev1.PodSecurityContext{})
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			defaultContainer(&containers[i], spec.HostNetwork)
		}
	}
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
	return t
}

func defaultContainer(c *corev1.Container, hostNetwork bool) {
	c.TerminationMessagePath = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	policy := corev1.PullIfNotPresent
	if name := c.Image[strings.LastIndexByte(c.Image, '/')+1:]; strings.HasSuffix(name, ":latest") || !strings.Contains(name, ":") {
		policy = corev1.PullAlways
	}
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, policy)
	for i := range c.Ports {
		c.Ports[i].Protocol = cmp.Or(c.Ports[i].Protocol, corev1.ProtocolTCP)
		if hostNetwork {
			c.Ports[i].HostPort = cmp.Or(c.Ports[i].HostPort, c.Ports[i].ContainerPort)
		}
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil {
			defaultFieldRef(env.ValueFrom.FieldRef)
		}
	}
	for _, p := range slices.DeleteFunc([]*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe}, func(p *corev1.Probe) bool { return p == nil }) {
		p.TimeoutSeconds, p.PeriodSeconds = cmp.Or(p.TimeoutSeconds, 1), cmp.Or(p.PeriodSeconds, 10)
		p.SuccessThreshold, p.FailureThreshold = cmp.Or(p.SuccessThreshold, 1), cmp.Or(p.FailureThreshold, 3)
		if get := p.HTTPGet; get != nil {
			get.Path, get.Scheme = cmp.Or(get.Path, "/"), cmp.Or(get.Scheme, corev1.URISchemeHTTP)
		}
		if p.GRPC != nil {
			setDefault(&p.GRPC.Service, "")
		}
	}
}

func defaultVolume(v *corev1.VolumeSource) {
	switch {
	case v.ConfigMap != nil:
		setDefault(&v.ConfigMap.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	case v.Secret != nil:
		setDefault(&v.Secret.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	case v.HostPath != nil:
		setDefault(&v.HostPath.Type, corev1.HostPathUnset)
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		setDefault(&v.Ephemeral.VolumeClaimTemplate.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	case v.DownwardAPI != nil:
		setDefault(&v.DownwardAPI.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
		for _, item := range v.DownwardAPI.Items {
			defaultFieldRef(item.FieldRef)
		}
	case v.Projected != nil:
		setDefault(&v.Projected.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
		for _, source := range v.Projected.Sources {
			if source.ServiceAccountToken != nil {
				setDefault(&source.ServiceAccountToken.ExpirationSeconds, 3600)
			}
			for _, item := range or(source.DownwardAPI, corev1.DownwardAPIProjection{}).Items {
				defaultFieldRef(item.FieldRef)
			}
		}
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		ref.APIVersion = cmp.Or(ref.APIVersion, "v1")
	}
}

func setDefault[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}
