package plugins

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/framework"
	"github.com/kubematch/kubematch/internal/unchecked"
)

// volumes says that a pod's volumes are not checked.
type volumes struct{}

func (p *volumes) Fork() framework.Plugin { return p }

func (*volumes) AppendKey(key []byte, pod *corev1.Pod) []byte {
	return append(key, byte(unchecked.In(&pod.Spec)))
}

func (*volumes) PreFilter(c *framework.Cycle) framework.Filter {
	if len(c.Pod.Spec.Volumes) > 0 {
		for _, r := range unchecked.In(&corev1.PodSpec{Volumes: c.Pod.Spec.Volumes}).Reasons() {
			c.NotChecked(r)
		}
	}
	return nil
}
