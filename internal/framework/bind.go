package framework

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/newer"
)

// Bind stores a pod on a node, after each rule has reserved what the pod needs there.
func (s *State) Bind(pod *corev1.Pod, node string) {
	s.DeletePod(pod.Namespace, pod.Name)
	c := s.Schedule(pod)
	defer c.Done()
	c.bind(pod, node)
}

// BindIfFits is [State.Bind] under some of the rules, if they all let the pod onto the node. It adds what
// they leave unchecked to a diagnosis.
func (s *State) BindIfFits(pod *corev1.Pod, node string, profile *Profile, d *Diagnosis) bool {
	s.DeletePod(pod.Namespace, pod.Name)
	c := s.StartWith(pod, profile)
	defer c.Done()
	fits := len(c.FirstFailures(s.NodeNamed(node), nil)) == 0 && !c.Refused()
	for _, r := range c.Unchecked {
		d.NotChecked(r)
	}
	if fits {
		c.bind(pod, node)
	}
	return fits
}

func (c *Cycle) bind(pod *corev1.Pod, node string) {
	n := c.NodeNamed(node)
	for _, f := range c.Filters {
		if reserver, ok := f.(Reserver); ok && n != nil {
			reserver.Reserve(c, n)
		}
	}
	bound := *pod
	bound.Spec.NodeName = node
	c.SetPod(&bound, newer.PodLevelStatus{})
}
