package framework

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/release"
)

// Bind stores a pod on a node, after each rule has reserved what the pod needs there.
func (s *State) Bind(pod *corev1.Pod, node string) {
	s.DeletePod(pod.Namespace, pod.Name)
	c := s.Schedule(pod)
	defer c.Done()
	c.bind(node)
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
		c.bind(node)
	}
	return fits
}

func (c *Cycle) bind(node string) {
	n := c.NodeNamed(node)
	for _, f := range c.Filters {
		if reserver, ok := f.(Reserver); ok && n != nil {
			reserver.Reserve(c, n)
		}
	}
	bound := *c.Pod // with its label keys merged before it gains any label
	bound.Spec.NodeName = node
	if n != nil && c.Release.Enabled(release.PodTopologyLabelsAdmission) {
		bound.Labels = withTopologyLabels(bound.Labels, n)
	}
	c.SetPod(&bound, newer.PodLevelStatus{})
}

// withTopologyLabels adds the node's zone and region, as the API server does when it binds a pod.
func withTopologyLabels(labels map[string]string, n *NodeInfo) map[string]string {
	all := make(map[string]string, len(labels)+2)
	maps.Copy(all, labels)
	for _, key := range [...]string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion} {
		if value, present := n.Labels.Lookup(key); present {
			all[key] = value
		}
	}
	return all
}
