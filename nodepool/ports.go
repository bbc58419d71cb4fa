package nodepool

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/hostport"
)

type hostPort = hostport.Port

// firstClash returns a wanted port that is taken.
func firstClash(wanted, taken []hostPort) (hostPort, bool) {
	for _, p := range wanted {
		if slices.ContainsFunc(taken, p.Clashes) {
			return p, true
		}
	}
	return hostPort{}, false
}

// defaultHostPorts does what the API server does to a pod, but not to a DaemonSet's template.
func defaultHostPorts(spec *corev1.PodSpec) {
	if !spec.HostNetwork {
		return
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for i := range c.Ports {
			c.Ports[i].HostPort = cmp.Or(c.Ports[i].HostPort, c.Ports[i].ContainerPort)
		}
	}
}
