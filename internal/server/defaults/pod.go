// Package defaults fills in what the API server does before it validates or compares an object.
package defaults

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/internal/pod/resources"
)

// Template gives a pod template the server's defaults, in place.
func Template(t *corev1.PodTemplateSpec) { podSpec(&t.Spec) }

// SameTemplate reports whether two templates are equal once stored.
func SameTemplate(a, b *corev1.PodTemplateSpec) bool {
	if equality.Semantic.DeepEqual(a, b) {
		return true
	}
	a, b = a.DeepCopy(), b.DeepCopy()
	Template(a)
	Template(b)
	return equality.Semantic.DeepEqual(a, b)
}

// pod adds the defaults that a template does not get.
func pod(spec *corev1.PodSpec) {
	podSpec(spec)
	set(&spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	for c := range resources.Containers(spec) {
		for name, limit := range c.Resources.Limits {
			if !resources.Has(c.Resources.Requests, name) {
				resources.Put(&c.Resources.Requests, name, limit)
			}
		}
		for i := range c.Ports {
			c.Ports[i].HostPort = hostport.Stored(spec, &c.Ports[i])
		}
	}
}

func podSpec(spec *corev1.PodSpec) {
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.DNSPolicy = cmp.Or(spec.DNSPolicy, corev1.DNSClusterFirst)
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.ServiceAccountName = ServiceAccount(spec)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	set(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	set(&spec.SecurityContext, corev1.PodSecurityContext{})
	for c := range resources.Containers(spec) {
		container(c)
	}
	for i := range spec.Volumes {
		volume(&spec.Volumes[i].VolumeSource)
	}
}

// ServiceAccount returns the account that a spec names, in either of its two fields, or "".
func ServiceAccount(spec *corev1.PodSpec) string {
	return cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
}

func container(c *corev1.Container) {
	c.TerminationMessagePath = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, pullPolicy(c.Image))
	resources.Round(c.Resources.Requests, c.Resources.Limits)
	for i := range c.Ports {
		c.Ports[i].Protocol = cmp.Or(c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil {
			fieldRef(env.ValueFrom.FieldRef)
		}
	}
	for _, p := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		probe(p)
	}
	if c.Lifecycle == nil {
		return
	}
	for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
		if hook != nil {
			httpGet(hook.HTTPGet)
		}
	}
}

func pullPolicy(image string) corev1.PullPolicy {
	name, digest, _ := strings.Cut(image, "@")
	name = name[strings.LastIndexByte(name, '/')+1:]
	if strings.HasSuffix(name, ":latest") || digest == "" && !strings.Contains(name, ":") {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func probe(p *corev1.Probe) {
	if p == nil {
		return
	}
	p.TimeoutSeconds, p.PeriodSeconds = cmp.Or(p.TimeoutSeconds, 1), cmp.Or(p.PeriodSeconds, 10)
	p.SuccessThreshold, p.FailureThreshold = cmp.Or(p.SuccessThreshold, 1), cmp.Or(p.FailureThreshold, 3)
	httpGet(p.HTTPGet)
	if p.GRPC != nil {
		set(&p.GRPC.Service, "")
	}
}

func httpGet(get *corev1.HTTPGetAction) {
	if get != nil {
		get.Path, get.Scheme = cmp.Or(get.Path, "/"), cmp.Or(get.Scheme, corev1.URISchemeHTTP)
	}
}

func volume(v *corev1.VolumeSource) {
	switch {
	case *v == corev1.VolumeSource{}:
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case v.ConfigMap != nil:
		set(&v.ConfigMap.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	case v.Secret != nil:
		set(&v.Secret.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	case v.HostPath != nil:
		set(&v.HostPath.Type, corev1.HostPathUnset)
	case v.Image != nil:
		v.Image.PullPolicy = cmp.Or(v.Image.PullPolicy, pullPolicy(v.Image.Reference))
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		claimSpec(&v.Ephemeral.VolumeClaimTemplate.Spec)
	case v.DownwardAPI != nil:
		set(&v.DownwardAPI.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
		downwardFiles(v.DownwardAPI.Items)
	case v.Projected != nil:
		set(&v.Projected.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
		for _, source := range v.Projected.Sources {
			if source.ServiceAccountToken != nil {
				set(&source.ServiceAccountToken.ExpirationSeconds, 3600)
			}
			if source.DownwardAPI != nil {
				downwardFiles(source.DownwardAPI.Items)
			}
		}
	}
}

func downwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		fieldRef(file.FieldRef)
	}
}

func fieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		ref.APIVersion = cmp.Or(ref.APIVersion, "v1")
	}
}

func claimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	set(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	resources.Round(spec.Resources.Requests, spec.Resources.Limits)
}

// set gives a field a value, unless it has one.
func set[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}
