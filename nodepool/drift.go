package nodepool

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool/internal/disruption"
)

// Drift returns, sorted by name, the nodes whose labels no longer meet their pool's requirements or
// template labels. Each has a LabelMismatch or LabelMissing for every rule that fails, with the key as
// Subject and the pool's field as Field. Nil nodes, and those of no pool in the planner, are left out.
//
// Karpenter also replaces a node for changes that its labels do not show, such as to the node class.
func (p *Planner) Drift(nodes []*corev1.Node) []fit.NodeReasons {
	return disruption.Drift(&p.orEmpty().provisioner, nodes)
}
