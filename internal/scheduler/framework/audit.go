package framework

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/reason"
)

// Audit is what the state of a node means for a pod on it.
type Audit struct {
	Broken []reason.Reason
	// Unmet has, by its path, why each preferred term does not hold.
	Unmet      map[string][]reason.Reason
	Evicted    bool
	EvictAfter time.Duration
}

// Audit judges a bound pod as if it were to be scheduled on its node again. pod is its [PodInfo.Object].
// The state must be writable, and have the node.
func (s *State) Audit(p *PodInfo, pod *corev1.Pod) Audit {
	s.Lift(p)
	c := s.StartWith(pod, s.profiles.audit)
	defer c.Done()
	audit := Audit{Unmet: map[string][]reason.Reason{}}
	for _, i := range c.Profile.filters {
		s.plugins[i].(Auditor).Audit(c, s.NodeNamed(p.NodeName), &audit)
	}
	return audit
}
