package nodepool

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/selector"
)

// Selector returns the labels that meet all the requirements, such as those of a [Placement] or a
// [Claim]. It reads them as Karpenter does, so a deprecated key stands for the one that replaced it.
// MinValues plays no part. The error names each invalid requirement, and the selector then matches nothing.
func Selector(requirements []Requirement) (selector.Selector, error) {
	return selector.FromRequirements(convert(requirements, func(r Requirement) selector.Requirement {
		e := provision.Expression(r).Normalized()
		return selector.Requirement{Key: e.Key, Operator: selector.Operator(e.Operator), Values: e.Values}
	})...)
}

// Selector returns the labels that the pool's nodes may have: its requirements, its template's labels
// and its name. A nil pool has no nodes.
func (pool *NodePool) Selector() (selector.Selector, error) {
	if pool == nil {
		return selector.Selector{}, nil
	}
	requirements, labels := slices.Clip(pool.Spec.Template.Spec.Requirements), map[string]string{PoolLabel: pool.Name}
	maps.Copy(labels, pool.Spec.Template.Metadata.Labels)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		requirements = append(requirements, Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{labels[key]}})
	}
	return Selector(requirements)
}
