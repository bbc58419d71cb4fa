package admission

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/index/cow"
)

// nodePorts holds those that Services have taken.
type nodePorts struct {
	byService cow.Map[types.NamespacedName, []int32]
	holders   cow.Map[int32, types.NamespacedName]
}

func (n *nodePorts) fork() nodePorts { return nodePorts{n.byService.Fork(), n.holders.Fork()} }

func (n *nodePorts) set(service types.NamespacedName, ports []corev1.ServicePort) {
	for _, port := range n.byService.Get(service) {
		n.holders.Delete(port)
	}
	n.byService.Delete(service)
	var taken []int32
	for _, port := range ports {
		if port.NodePort != 0 {
			taken = append(taken, port.NodePort)
			n.holders.Set(port.NodePort, service)
		}
	}
	if taken != nil {
		n.byService.Set(service, taken)
	}
}

// conflicts does not name the other Service, which may be another tenant's.
func (n *nodePorts) conflicts(service *corev1.Service) (errs field.ErrorList) {
	own := types.NamespacedName{Namespace: namespaceOf(service), Name: service.Name}
	for i, port := range service.Spec.Ports {
		if holder, taken := n.holders.Lookup(port.NodePort); taken && holder != own {
			errs = append(errs, field.Invalid(field.NewPath("spec", "ports").Index(i).Child("nodePort"), port.NodePort, "another Service has this port"))
		}
	}
	return errs
}
