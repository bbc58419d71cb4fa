package provision

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/taint"
)

// taints lets a diagnosis go on, to find what else is wrong.
func (f filter) taints() bool {
	switch {
	case f.Pod == nil:
		return true
	case f.diagnosis != nil:
		f.diagnosis.Reasons = taint.Explain(f.Pod.Tolerations, f.pool.Taints, f.pool.TaintOption)
		return true
	}
	return f.pool.tolerated(f.Pod.Tolerations, f.Lenient)
}

func (p *Pool) tolerated(tolerations []corev1.Toleration, lenient bool) bool {
	_, blocked := taint.Untolerated(tolerations, p.Taints, p.TaintOption)
	return !blocked && (lenient || taint.Penalty(tolerations, p.Taints, p.TaintOption) == 0)
}
