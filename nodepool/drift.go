package nodepool

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool/internal/disruption"
)

// Drift returns, sorted by name, the nodes that Karpenter would replace because they no longer match
// their pool. Nil nodes, and those of no pool in the planner, are left out. The reasons are:
//
//   - TemplateChanged, if the annotation karpenter.sh/nodepool-hash differs between the pool and the
//     node's NodeClaim, or else the node. Only Karpenter writes it, so a pool from Git has none.
//   - LabelMismatch or LabelMissing for each requirement or template label that the node fails, with
//     the key as Subject and the pool's field as Field.
//   - MarkedDrifted, if its NodeClaim in [Config.Objects] has the condition Drifted for another cause,
//     such as a new image.
func (p *Planner) Drift(nodes []*corev1.Node) []fit.NodeReasons { return p.DriftAt(nodes, time.Time{}) }

// DriftAt is [Planner.Drift], and adds NoLongerOffered for a node that is over an hour old at that
// time, if the catalog lacks its type or offering. So it needs a catalog of all that the cloud sells.
func (p *Planner) DriftAt(nodes []*corev1.Node, now time.Time) []fit.NodeReasons {
	p = p.orEmpty()
	return disruption.Drift(&p.provisioner, nodes, now, p.disruptionOptions())
}
