package nodepool

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const anyAddress = "0.0.0.0"

type hostPort struct {
	address  string
	protocol corev1.Protocol
	number   int32
}

// hostPortsOf lists the ports that a pod holds for as long as it runs.
func hostPortsOf(spec *corev1.PodSpec) (ports []hostPort) {
	add := func(c *corev1.Container) {
		for _, p := range c.Ports {
			if spec.HostNetwork {
				p.HostPort = cmp.Or(p.HostPort, p.ContainerPort)
			}
			if p.HostPort > 0 {
				ports = append(ports, hostPort{cmp.Or(p.HostIP, anyAddress), cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort})
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

func (p hostPort) clashes(q hostPort) bool {
	return p.number == q.number && p.protocol == q.protocol &&
		(p.address == q.address || p.address == anyAddress || q.address == anyAddress)
}

func (p hostPort) String() string { return fmt.Sprintf("%d/%s", p.number, p.protocol) }

// firstClash returns a wanted port that is taken.
func firstClash(wanted, taken []hostPort) (hostPort, bool) {
	for _, p := range wanted {
		if slices.ContainsFunc(taken, p.clashes) {
			return p, true
		}
	}
	return hostPort{}, false
}
