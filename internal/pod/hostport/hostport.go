// Package hostport says which ports of its node a pod takes, and which of them clash.
package hostport

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/release"
)

// Wildcard is the address that clashes with every other. The scheduler compares addresses as text,
// so "::" is not special.
const Wildcard = "0.0.0.0"

// Number is a port on no address in particular.
type Number struct {
	Protocol corev1.Protocol
	Port     int32
}

// Port is a port on one address.
type Port struct {
	Number
	IP string
}

// Stored returns the hostPort that the API server stores: under hostNetwork, a missing one is the containerPort.
func Stored(spec *corev1.PodSpec, p *corev1.ContainerPort) int32 {
	if spec.HostNetwork && p.HostPort == 0 {
		return p.ContainerPort
	}
	return p.HostPort
}

// Of returns the host ports of the containers and the sidecars.
func Of(spec *corev1.PodSpec) []Port {
	var ports []Port
	add := func(c *corev1.Container) {
		for i := range c.Ports {
			if p := &c.Ports[i]; Stored(spec, p) > 0 {
				ports = append(ports, Port{Number{cmp.Or(p.Protocol, corev1.ProtocolTCP), Stored(spec, p)}, cmp.Or(p.HostIP, Wildcard)})
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; podspec.IsSidecar(c) {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

// Scheduled returns the ports that kube-scheduler and the kubelet count. Before 1.34 they overlook the sidecars'.
func Scheduled(spec *corev1.PodSpec, r release.Release) []Port {
	if r.AtLeast(34) {
		return Of(spec)
	}
	return Of(&corev1.PodSpec{HostNetwork: spec.HostNetwork, Containers: spec.Containers})
}

// Clashes reports whether both ports cannot be taken on one node.
func (p Port) Clashes(q Port) bool {
	return p.Number == q.Number && (p.IP == q.IP || p.IP == Wildcard || q.IP == Wildcard)
}

// Clash reports whether any port of a clashes with one of b.
func Clash(a, b []Port) bool {
	for _, p := range a {
		for _, q := range b {
			if p.Clashes(q) {
				return true
			}
		}
	}
	return false
}

// String prints the port as 8080/TCP, after its address unless that is the wildcard.
func (p Port) String() string {
	text := strconv.Itoa(int(p.Port)) + "/" + string(p.Protocol)
	if p.IP != Wildcard {
		return p.IP + ":" + text
	}
	return text
}
