// Package kinds names the kinds of Kubernetes and of the add-ons that the library reads, and knows
// their versions, scopes and resources. It links no API group.
package kinds

import "k8s.io/apimachinery/pkg/runtime/schema"

// The kinds of the core group.
var (
	LimitRange            = schema.GroupKind{Kind: "LimitRange"}
	Namespace             = schema.GroupKind{Kind: "Namespace"}
	Node                  = schema.GroupKind{Kind: "Node"}
	PersistentVolume      = schema.GroupKind{Kind: "PersistentVolume"}
	PersistentVolumeClaim = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Pod                   = schema.GroupKind{Kind: "Pod"}
	ReplicationController = schema.GroupKind{Kind: "ReplicationController"}
	ResourceQuota         = schema.GroupKind{Kind: "ResourceQuota"}
	Service               = schema.GroupKind{Kind: "Service"}
	ServiceAccount        = schema.GroupKind{Kind: "ServiceAccount"}
)

// The workloads, and the kinds that govern them.
var (
	ControllerRevision      = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}
	DaemonSet               = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	Deployment              = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	ReplicaSet              = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	StatefulSet             = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	CronJob                 = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	Job                     = schema.GroupKind{Group: "batch", Kind: "Job"}
	HorizontalPodAutoscaler = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	PodDisruptionBudget     = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}
	PodGroup                = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PodGroup"}
	PriorityClass           = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	RuntimeClass            = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
)

// The kinds of storage and of devices.
var (
	CSIDriver             = schema.GroupKind{Group: "storage.k8s.io", Kind: "CSIDriver"}
	CSINode               = schema.GroupKind{Group: "storage.k8s.io", Kind: "CSINode"}
	CSIStorageCapacity    = schema.GroupKind{Group: "storage.k8s.io", Kind: "CSIStorageCapacity"}
	StorageClass          = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	VolumeAttachment      = schema.GroupKind{Group: "storage.k8s.io", Kind: "VolumeAttachment"}
	DeviceClass           = schema.GroupKind{Group: "resource.k8s.io", Kind: "DeviceClass"}
	DeviceTaintRule       = schema.GroupKind{Group: "resource.k8s.io", Kind: "DeviceTaintRule"}
	ResourceClaim         = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaim"}
	ResourceClaimTemplate = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaimTemplate"}
	ResourceSlice         = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceSlice"}
)

// The kinds of add-ons.
var (
	CustomResourceDefinition = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

	NodeClaim    = schema.GroupKind{Group: "karpenter.sh", Kind: "NodeClaim"}
	NodeOverlay  = schema.GroupKind{Group: "karpenter.sh", Kind: "NodeOverlay"}
	NodePool     = schema.GroupKind{Group: "karpenter.sh", Kind: "NodePool"}
	AKSNodeClass = schema.GroupKind{Group: "karpenter.azure.com", Kind: "AKSNodeClass"}
	EC2NodeClass = schema.GroupKind{Group: "karpenter.k8s.aws", Kind: "EC2NodeClass"}
	EKSNodeClass = schema.GroupKind{Group: "eks.amazonaws.com", Kind: "NodeClass"}

	JobSet     = schema.GroupKind{Group: "jobset.x-k8s.io", Kind: "JobSet"}
	RayCluster = schema.GroupKind{Group: "ray.io", Kind: "RayCluster"}
	Rollout    = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}
)
