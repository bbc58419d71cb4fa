package nodepool

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
)

// Drift returns, sorted by name, the nodes whose labels no longer meet their pool's requirements or
// template labels. Each has a LabelMismatch or LabelMissing for every rule that fails, with the key as
// Subject and the pool's field as Field. Nil nodes, and those of no pool in the planner, are left out.
//
// Karpenter also replaces a node for changes that its labels do not show, such as to the node class.
func (p *Planner) Drift(nodes []*corev1.Node) []fit.NodeReasons {
	var drifted []fit.NodeReasons
	for _, node := range nodes {
		if node == nil {
			continue
		}
		if owner := p.pool(node.Labels[PoolLabel]); owner != nil {
			if found := owner.drift(node); len(found.Reasons) > 0 {
				drifted = append(drifted, found)
			}
		}
	}
	slices.SortStableFunc(drifted, func(a, b fit.NodeReasons) int { return cmp.Compare(a.Node, b.Node) })
	return drifted
}

func (p *pool) drift(node *corev1.Node) fit.NodeReasons {
	found, template := fit.NodeReasons{Node: node.Name}, &p.Spec.Template
	for i := range len(template.Spec.Requirements) + len(template.Metadata.Labels) {
		r := &p.rules[i]
		value, present := stableLabel(node.Labels, r.Key)
		// A static pool's requirements are not validated by New.
		if r.Allows(value, present) || r.list == requirementsField && !template.Spec.Requirements[i].evaluable() {
			continue
		}
		cause := r.Refusal(value, present)
		cause.Field, cause.Object, cause.Want = r.field(), p.object(), p.describe(r)
		found.Reasons = append(found.Reasons, cause)
	}
	return found
}

// stableLabel looks up a stable key, or else the deprecated one that it replaced.
func stableLabel(labels map[string]string, key string) (value string, present bool) {
	if value, present = labels[key]; present {
		return value, true
	}
	for deprecated, stable := range stableKeys {
		if stable == key {
			value, present = labels[deprecated]
		}
	}
	return value, present
}
