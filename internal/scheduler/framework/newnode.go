package framework

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/reason"
)

// AsksNewNodes reports whether a rule that provision lacks may have something to say about a pod. Such a
// rule may read any label.
func (s *View) AsksNewNodes(pod *corev1.Pod) bool {
	return s.concerns(s.ProfileFor(pod).newNodes, pod)
}

// concerns reports whether any filter of the profile may have something to say about a pod.
func (s *View) concerns(profile *Profile, pod *corev1.Pod) bool {
	for _, i := range profile.filters {
		if plugin, selective := s.plugins[i].(Selective); !selective || plugin.Concerns(pod) {
			return true
		}
	}
	return false
}

// NewNodeFilter returns why a pod cannot go to a node that the cluster does not have, by every rule that is
// not [Registration.InProvision], or nil if any node would do. It also returns what those rules leave
// unchecked. s must be a snapshot.
func (s *View) NewNodeFilter(pod *corev1.Pod) (filter func(*corev1.Node) []reason.Reason, unchecked []reason.Reason) {
	if !s.AsksNewNodes(pod) {
		return nil, nil
	}
	profile := s.ProfileFor(pod).newNodes
	c := s.StartWith(pod, profile)
	defer c.Done()
	if len(c.Filters) == 0 && !c.Refused() {
		return nil, c.Unchecked
	}
	kept := pod.DeepCopy() // the caller may use its pod again
	return func(node *corev1.Node) []reason.Reason {
		with := s.Fork()
		with.SupposeNode(node)
		c := with.StartWith(kept, profile)
		defer c.Done()
		return c.Explain(with.NodeNamed(node.Name))
	}, c.Unchecked
}
