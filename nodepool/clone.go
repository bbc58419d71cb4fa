package nodepool

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/pod/resources"
)

// DeepCopyObject makes a NodePool a runtime.Object.
func (pool *NodePool) DeepCopyObject() runtime.Object {
	if pool == nil {
		return nil
	}
	return pool.DeepCopy()
}

// DeepCopy returns a copy that shares no memory with the pool, or nil for nil. Amounts beyond 1e300,
// which no decoded pool has, saturate.
func (pool *NodePool) DeepCopy() *NodePool {
	if pool == nil {
		return nil
	}
	c := *pool
	c.ObjectMeta = *pool.ObjectMeta.DeepCopy()
	spec, status := &c.Spec, &c.Status
	spec.Limits, spec.Weight, spec.Replicas = spec.Limits.clone(), clonePointer(spec.Weight), clonePointer(spec.Replicas)
	status.Resources, status.Nodes, status.Conditions = status.Resources.clone(), clonePointer(status.Nodes), slices.Clone(status.Conditions)

	metadata, template := &spec.Template.Metadata, &spec.Template.Spec
	metadata.Labels, metadata.Annotations = maps.Clone(metadata.Labels), maps.Clone(metadata.Annotations)
	template.Requirements = cloneRequirements(template.Requirements)
	template.Taints, template.StartupTaints = cloneTaints(template.Taints), cloneTaints(template.StartupTaints)
	template.NodeClassRef = clonePointer(template.NodeClassRef)
	template.ExpireAfter, template.TerminationGracePeriod = clonePointer(template.ExpireAfter), clonePointer(template.TerminationGracePeriod)

	spec.Disruption = clonePointer(spec.Disruption)
	if spec.Disruption != nil {
		budgets := slices.Clone(spec.Disruption.Budgets)
		for i, b := range budgets {
			budgets[i] = Budget{b.Nodes, slices.Clone(b.Reasons), clonePointer(b.Schedule), clonePointer(b.Duration)}
		}
		spec.Disruption.Budgets = budgets
	}
	return &c
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	clone := *p
	return &clone
}

func cloneRequirements(requirements []Requirement) []Requirement {
	clones := slices.Clone(requirements)
	for i, r := range clones {
		clones[i].Values, clones[i].MinValues = slices.Clone(r.Values), clonePointer(r.MinValues)
	}
	return clones
}

func cloneTaints(taints []corev1.Taint) []corev1.Taint {
	clones := slices.Clone(taints)
	for i := range clones {
		clones[i].TimeAdded = clones[i].TimeAdded.DeepCopy()
	}
	return clones
}

func (l Limits) clone() Limits {
	if l == nil {
		return nil
	}
	return Limits(resources.Plus(corev1.ResourceList(l)))
}
