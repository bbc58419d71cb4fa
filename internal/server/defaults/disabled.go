package defaults

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
)

// WithoutDisabled returns a spec without the fields that the release drops, as their gates are off. It
// does not change the spec, and may return it.
//
// Nothing is dropped if no release was given, or if some of its gates are not at their defaults.
func WithoutDisabled(spec *corev1.PodSpec, r release.Release) *corev1.PodSpec {
	switch {
	case !r.Known():
		return withoutLaterLimits(spec.DeepCopy())
	case r == release.Release{}, r.AtLeast(35), r.AtLeast(34) && !hasRestartRules(spec), len(r.Unmodelled(release.Admission)) > 0:
		return spec
	}
	spec = spec.DeepCopy()
	if r.AtLeast(34) {
		dropRestartRules(spec)
		return spec
	}
	spec.ResourceClaims = nil
	for c := range resources.Containers(spec) {
		c.Resources.Claims = nil
		if !r.Enabled(release.InPlacePodVerticalScaling) {
			c.ResizePolicy = nil
		}
		if c.SecurityContext != nil && !r.AtLeast(33) {
			c.SecurityContext.ProcMount = nil
		}
	}
	if !r.AtLeast(33) {
		spec.HostUsers = nil
		if context := spec.SecurityContext; context != nil {
			context.SupplementalGroupsPolicy, context.SELinuxChangePolicy = nil, nil
		}
	}
	return spec
}

func hasRestartRules(spec *corev1.PodSpec) bool {
	for c := range resources.Containers(spec) {
		if c.RestartPolicy != nil || len(c.RestartPolicyRules) > 0 {
			return true
		}
	}
	return false
}

func dropRestartRules(spec *corev1.PodSpec) {
	for c, role := range resources.Containers(spec) {
		c.RestartPolicyRules = nil
		if role != resources.Sidecar {
			c.RestartPolicy = nil
		}
	}
}

// withoutLaterLimits takes out the limits on pids and swap, which a release after the newest may take.
// They count towards no total.
func withoutLaterLimits(spec *corev1.PodSpec) *corev1.PodSpec {
	lists := []corev1.ResourceList{resources.Limit.Of(spec.Resources)}
	for c := range resources.Containers(spec) {
		lists = append(lists, c.Resources.Limits)
	}
	for _, list := range lists {
		delete(list, "pids")
		delete(list, "swap")
	}
	return spec
}
