package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/index/cow"
)

// nodePorts holds those that Services have taken.
type nodePorts struct {
	byService cow.Map[types.NamespacedName, []int32]
	holders   cow.Map[int32, types.NamespacedName]
}

func (n *nodePorts) fork() nodePorts { return nodePorts{n.byService.Fork(), n.holders.Fork()} }

func (n *nodePorts) remove(service types.NamespacedName) {
	for _, port := range n.byService.Get(service) {
		if n.holders.Get(port) == service {
			n.holders.Delete(port)
		}
	}
	n.byService.Delete(service)
}

func (n *nodePorts) set(service types.NamespacedName, spec *corev1.ServiceSpec) {
	n.remove(service)
	taken := []int32{spec.HealthCheckNodePort}
	for _, port := range spec.Ports {
		taken = append(taken, port.NodePort)
	}
	taken = slices.DeleteFunc(taken, func(port int32) bool { return port == 0 })
	for _, port := range taken {
		n.holders.Set(port, service)
	}
	if len(taken) > 0 {
		n.byService.Set(service, taken)
	}
}

// takenFrom tells the ports that another Service than this one has.
func (n *nodePorts) takenFrom(service types.NamespacedName) func(port int32) bool {
	return func(port int32) bool {
		holder, taken := n.holders.Lookup(port)
		return taken && holder != service
	}
}
