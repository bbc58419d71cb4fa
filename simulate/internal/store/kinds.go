package store

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// The kinds, other than workloads, that the store or a controller treats in a way of its own.
var (
	Node                    = schema.GroupKind{Kind: "Node"}
	Namespace               = schema.GroupKind{Kind: "Namespace"}
	LimitRange              = schema.GroupKind{Kind: "LimitRange"}
	ResourceQuota           = schema.GroupKind{Kind: "ResourceQuota"}
	PersistentVolume        = schema.GroupKind{Kind: "PersistentVolume"}
	PersistentVolumeClaim   = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	ResourceClaim           = schema.GroupKind{Group: resourcev1.GroupName, Kind: "ResourceClaim"}
	VolumeAttachment        = schema.GroupKind{Group: storagev1.GroupName, Kind: "VolumeAttachment"}
	StorageClass            = schema.GroupKind{Group: storagev1.GroupName, Kind: "StorageClass"}
	PriorityClass           = schema.GroupKind{Group: schedulingv1.GroupName, Kind: "PriorityClass"}
	ControllerRevision      = schema.GroupKind{Group: appsv1.GroupName, Kind: "ControllerRevision"}
	PodDisruptionBudget     = schema.GroupKind{Group: policyv1.GroupName, Kind: "PodDisruptionBudget"}
	HorizontalPodAutoscaler = schema.GroupKind{Group: autoscalingv2.GroupName, Kind: "HorizontalPodAutoscaler"}
	NodePool                = schema.GroupKind{Group: "karpenter.sh", Kind: "NodePool"}
)

var admissionKinds, schedulerKinds, karpenterKinds = admission.Kinds(), fit.Kinds(), nodepool.Kinds()

// Kinds returns all that a store with the table reads, sorted.
func Kinds(table workload.Table) []schema.GroupKind {
	kinds := slices.Concat(admissionKinds, schedulerKinds, karpenterKinds, workload.Builtins(),
		[]schema.GroupKind{ControllerRevision, PodDisruptionBudget, HorizontalPodAutoscaler})
	for _, custom := range table {
		kinds = append(kinds, custom.Kind)
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.Compact(kinds)
}

func (c *Config) isWorkload(kind schema.GroupKind) bool {
	return slices.Contains(workload.Builtins(), kind) || c.Table.Has(kind)
}
