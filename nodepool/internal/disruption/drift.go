package disruption

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
)

// ownVerdicts are the reasons of a claim's Drifted condition that Drift works out anew, as the pool may
// have been edited since.
var ownVerdicts = []string{"", "NodePoolDrifted", "RequirementsDrifted", "InstanceTypeNotFound"}

// Drift returns, sorted by name, the nodes that Karpenter would replace at that time.
func Drift(p *provision.Provisioner, nodes []*corev1.Node, now time.Time, options Options) []fit.NodeReasons {
	var drifted []fit.NodeReasons
	for _, node := range nodes {
		if node == nil {
			continue
		}
		pool, claim := p.Pool(node.Labels[provision.PoolLabel]), options.Claims.Of(node)
		if pool == nil || claim.Deleting {
			continue
		}
		reasons := append(hashDrift(options.Settings[pool.Name].Hash, cmp.Or(claim.Hash, state.HashOf(node.Annotations))), requirementsDrift(pool, node)...)
		// Karpenter waits an hour, lest a provider's list of types be stale.
		if now.Sub(cmp.Or(claim.Created, node.CreationTimestamp.Time)) > time.Hour && !now.IsZero() && !pool.NoCatalog {
			reasons = append(reasons, offeringDrift(pool.Index, node)...)
		}
		if !slices.Contains(ownVerdicts, claim.Drifted) {
			reasons = append(reasons, reason.Reason{Code: reason.MarkedDrifted, Field: "status.conditions", Found: claim.Drifted})
		}
		for i := range reasons {
			reasons[i].Object = pool.Object()
		}
		if len(reasons) > 0 {
			drifted = append(drifted, fit.NodeReasons{Node: node.Name, Reasons: reasons})
		}
	}
	slices.SortStableFunc(drifted, func(a, b fit.NodeReasons) int { return cmp.Compare(a.Node, b.Node) })
	return drifted
}

// hashDrift compares what Karpenter wrote. The hash depends on its Go types, so it is never computed here.
func hashDrift(pool, node state.Hash) []reason.Reason {
	if pool.Version == "" || pool.Version != node.Version || pool.Value == "" || node.Value == "" || pool.Value == node.Value {
		return nil
	}
	return []reason.Reason{{Code: reason.TemplateChanged, Field: "spec.template", Subject: state.HashAnnotation, Want: pool.Value, Found: node.Value}}
}

func requirementsDrift(p *provision.Pool, node *corev1.Node) (reasons []reason.Reason) {
	for _, r := range p.Written() {
		value, present := provision.StableLabel(node.Labels, r.Key)
		// The requirements of a static pool have not been validated, and an invalid one says nothing.
		if r.Allows(value, present) || r.Operator == constraint.In && len(r.Values) == 0 {
			continue
		}
		cause := r.Refusal(value, present)
		cause.Field = r.Field()
		reasons = append(reasons, cause)
	}
	return reasons
}

// offeringDrift accepts an offering that is sold out. A node whose reservation has ended runs on demand.
func offeringDrift(index *machines.Index, node *corev1.Node) []reason.Reason {
	name, _ := provision.StableLabel(node.Labels, corev1.LabelInstanceTypeStable)
	zone, _ := provision.StableLabel(node.Labels, instancetype.ZoneLabel)
	capacityType := node.Labels[instancetype.CapacityTypeLabel]
	t, listed := index.Find(name)
	if !listed {
		return []reason.Reason{{Code: reason.NoLongerOffered, Field: provision.ClassField, Found: name}}
	}
	agree := func(a, b string) bool { return a == b || a == "" || b == "" }
	for _, o := range index.Offerings(t) {
		if agree(o.Zone, zone) && (agree(o.CapacityType, capacityType) || capacityType == instancetype.Reserved && o.CapacityType == instancetype.OnDemand) {
			return nil
		}
	}
	return []reason.Reason{{Code: reason.NoLongerOffered, Field: provision.ClassField, Found: name + ", " + capacityType + ", in " + zone}}
}
