package nodepool

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// specOf shares the pool's memory.
func specOf(pool *NodePool, index *machines.Index) provision.Spec {
	template := &pool.Spec.Template
	spec := provision.Spec{
		Name: pool.Name, Weight: *cmp.Or(pool.Spec.Weight, new(int32)), Index: index, Skipped: whySkipped(pool),
		Expressions: expressionsOf(template.Spec.Requirements), Labels: template.Metadata.Labels,
		NodeClass: (*provision.NodeClassRef)(template.Spec.NodeClassRef), Taints: template.Spec.Taints, StartupTaints: template.Spec.StartupTaints,
		Limits: corev1.ResourceList(pool.Spec.Limits),
	}
	for name := range spec.Limits {
		used := amount.Of(name, pool.Status.Resources[name])
		if name == ResourceNodes && pool.Status.Nodes != nil {
			used = max(used, *pool.Status.Nodes)
		}
		spec.Used = spec.Used.Add(provision.Resources{{Name: name, Amount: used}})
	}
	return spec
}

func whySkipped(pool *NodePool) *reason.Reason {
	conditions := pool.Status.Conditions
	switch ready := meta.FindStatusCondition(conditions, "Ready"); {
	case pool.DeletionTimestamp != nil:
		return &reason.Reason{Code: reason.PoolDeleting, Field: "metadata.deletionTimestamp"}
	case pool.Spec.Replicas != nil:
		return &reason.Reason{Code: reason.PoolStatic, Field: "spec.replicas"}
	case ready == nil && len(conditions) > 0:
		return &reason.Reason{Code: reason.PoolNotReady, Field: "status.conditions"}
	case ready != nil && ready.Status != metav1.ConditionTrue:
		return &reason.Reason{Code: reason.PoolNotReady, Field: "status.conditions", Found: ready.Message}
	}
	return nil
}

func expressionsOf(requirements []Requirement) []provision.Expression {
	return convert(requirements, func(r Requirement) provision.Expression { return provision.Expression(r) })
}

func requirementsOf(expressions []provision.Expression) []Requirement {
	return convert(expressions, func(e provision.Expression) Requirement { return Requirement(e) })
}

// convert keeps nil apart from empty, which differ in a NodePool.
func convert[From, To any](from []From, each func(From) To) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i := range from {
		to[i] = each(from[i])
	}
	return to
}
