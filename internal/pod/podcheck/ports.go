package podcheck

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/pod/hostport"
)

func (c *checker) ports(spec *corev1.PodSpec, at *field.Path) {
	containers, inits := at.Child("containers"), at.Child("initContainers")
	for i := range spec.Containers {
		c.portValues(defaultedPorts(spec, &spec.Containers[i]), containers.Index(i))
	}
	taken := map[string]bool{}
	for i := range spec.Containers {
		c.portRepeats(defaultedPorts(spec, &spec.Containers[i]), taken, containers.Index(i))
	}
	for i := range spec.InitContainers {
		ports := defaultedPorts(spec, &spec.InitContainers[i])
		c.portValues(ports, inits.Index(i))
		// The server checks each init container alone, and files the error under the first.
		c.portRepeats(ports, map[string]bool{}, inits.Index(0))
	}
	for i := range spec.Containers {
		for j, port := range defaultedPorts(spec, &spec.Containers[i]) {
			if spec.HostNetwork && port.HostPort != port.ContainerPort {
				c.add(field.Invalid(containers.Index(i).Child("ports").Index(j).Child("hostPort"), port.HostPort, "must match `containerPort` when `hostNetwork` is true"))
			}
		}
	}
}

func defaultedPorts(spec *corev1.PodSpec, container *corev1.Container) []corev1.ContainerPort {
	ports := make([]corev1.ContainerPort, len(container.Ports))
	for i, port := range container.Ports {
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		port.HostPort = hostport.Stored(spec, &port)
		ports[i] = port
	}
	return ports
}

func (c *checker) portValues(ports []corev1.ContainerPort, container *field.Path) {
	for i, port := range ports {
		at := container.Child("ports").Index(i)
		if port.ContainerPort == 0 {
			c.add(field.Required(at.Child("containerPort"), ""))
		} else {
			c.invalid(at.Child("containerPort"), port.ContainerPort, validation.IsValidPortNum(int(port.ContainerPort)))
		}
		if port.HostPort != 0 {
			c.invalid(at.Child("hostPort"), port.HostPort, validation.IsValidPortNum(int(port.HostPort)))
		}
		oneOf(c, at.Child("protocol"), port.Protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
	}
}

func (c *checker) portRepeats(ports []corev1.ContainerPort, taken map[string]bool, container *field.Path) {
	for i, port := range ports {
		if port.HostPort == 0 {
			continue
		}
		address := fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort)
		if taken[address] {
			c.add(field.Duplicate(container.Child("ports").Index(i).Child("hostPort"), address))
		}
		taken[address] = true
	}
}
