package framework

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/release"
)

// Bind stores a pod on a node, after each rule has reserved what the pod needs there. A pod without a
// name is a new one.
func (s *State) Bind(pod *corev1.Pod, node string) {
	pod, taken := s.named(pod), reservations{}
	if s.Reserves(pod) {
		s.DeletePod(pod.Namespace, pod.Name)
		c := s.StartWith(pod, s.ProfileFor(pod).reservers)
		defer c.Done()
		taken = c.reserve(s.NodeNamed(node))
	}
	s.place(pod, node, taken)
}

// Reserves reports whether a pod may need volumes or devices. The search for those can take long.
func (s *View) Reserves(pod *corev1.Pod) bool { return s.concerns(s.ProfileFor(pod).reservers, pod) }

// BindIfFits is [State.Bind] under some of the rules, if they all let the pod onto the node. It adds what
// they leave unchecked to a diagnosis.
func (s *State) BindIfFits(pod *corev1.Pod, node string, profile *Profile, d *Diagnosis) bool {
	s.DeletePod(pod.Namespace, pod.Name)
	c := s.StartWith(pod, profile)
	defer c.Done()
	fits := len(c.FirstFailures(s.NodeNamed(node), nil)) == 0 && !c.Refused()
	d.Unchecked = distinct.Append(d.Unchecked, c.Unchecked...)
	if fits {
		s.place(pod, node, c.reserve(s.NodeNamed(node)))
	}
	return fits
}

func (c *Cycle) reserve(n *NodeInfo) reservations {
	taken := reservations{}
	for _, i := range c.owners {
		if reserver, ok := c.plugins[i].(Reserver); ok && n != nil && !podspec.Finished(c.Pod) {
			taken = append(taken, reserver.Reserve(c, n))
		}
	}
	return taken
}

func (s *State) place(pod *corev1.Pod, node string, taken reservations) {
	if s.bound == nil {
		s.bound = new(corev1.Pod)
	}
	bound := s.bound
	*bound = *podspec.WithFinalSelectors(pod) // before it gains any label
	bound.Spec.NodeName = node
	if s.Release.Enabled(release.PodTopologyLabelsAdmission) {
		bound.Labels = withTopologyLabels(bound.Labels, s.NodeNamed(node))
	}
	s.putPod(bound, newer.PodLevelStatus{}, taken)
	*bound = corev1.Pod{}
}

// withTopologyLabels adds the node's zone and region, as the API server does when it binds a pod.
func withTopologyLabels(labels map[string]string, n *NodeInfo) map[string]string {
	if n == nil {
		return labels
	}
	all := make(map[string]string, len(labels)+2)
	maps.Copy(all, labels)
	for _, key := range [...]string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion} {
		if value, present := n.Labels.Lookup(key); present {
			all[key] = value
		}
	}
	return all
}
