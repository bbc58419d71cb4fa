package disruption

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// Drift returns, sorted by name, the nodes whose labels no longer meet their pool.
func Drift(p *provision.Provisioner, nodes []*corev1.Node) []fit.NodeReasons {
	var drifted []fit.NodeReasons
	for _, node := range nodes {
		if node == nil {
			continue
		}
		if owner := p.Pool(node.Labels[provision.PoolLabel]); owner != nil {
			if found := requirementsDrift(owner, node); len(found.Reasons) > 0 {
				drifted = append(drifted, found)
			}
		}
	}
	slices.SortStableFunc(drifted, func(a, b fit.NodeReasons) int { return cmp.Compare(a.Node, b.Node) })
	return drifted
}

func requirementsDrift(p *provision.Pool, node *corev1.Node) fit.NodeReasons {
	found := fit.NodeReasons{Node: node.Name}
	for _, r := range p.Written() {
		value, present := provision.StableLabel(node.Labels, r.Key)
		// The requirements of a static pool have not been validated, and an invalid one says nothing.
		if r.Allows(value, present) || r.Operator == constraint.In && len(r.Values) == 0 {
			continue
		}
		cause := r.Refusal(value, present)
		cause.Field, cause.Object = r.Field(), p.Object()
		found.Reasons = append(found.Reasons, cause)
	}
	return found
}
