package podedit

import (
	"cmp"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/internal/pod/resources"
)

// MovePorts gives each host port that clashes with a taken one the next number that is free.
func MovePorts(spec *corev1.PodSpec, taken []hostport.Port) (steps []advice.Step) {
	used := map[int32]bool{}
	for _, port := range taken {
		used[port.Port] = true
	}
	eachPort(spec, func(p *corev1.ContainerPort) { used[hostport.Stored(spec, p)] = true })
	moved := map[hostport.Number]int32{}
	for _, port := range hostport.Of(spec) {
		if moved[port.Number] != 0 || !hostport.Clash([]hostport.Port{port}, taken) {
			continue
		}
		free := port.Port
		for free <= math.MaxUint16 && used[free] {
			free++
		}
		if free > math.MaxUint16 {
			return nil
		}
		used[free], moved[port.Number] = true, free
		step := fmt.Sprintf("use the host port %d in place of %d", free, port.Port)
		if spec.HostNetwork {
			step += " (with hostNetwork, the program must listen there)"
		}
		steps = append(steps, advice.Step{Text: step, Risk: advice.Assuming("its clients can use another port")})
	}
	eachPort(spec, func(p *corev1.ContainerPort) {
		if free := moved[hostport.Number{Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP), Port: hostport.Stored(spec, p)}]; free != 0 {
			p.HostPort = free
			if spec.HostNetwork {
				p.ContainerPort = free
			}
		}
	})
	return steps
}

func eachPort(spec *corev1.PodSpec, visit func(*corev1.ContainerPort)) {
	for c := range resources.Containers(spec) {
		for i := range c.Ports {
			visit(&c.Ports[i])
		}
	}
}
