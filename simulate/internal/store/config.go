package store

import (
	"cmp"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// The limits of a simulation, which package simulate documents.
const (
	MaxReplicas = 200_000
	MaxCreated  = 500_000
	MaxClaims   = 100_000
)

// Config is what does not change in a store.
type Config struct {
	Release   release.Release
	Scheduler fit.Config
	Admission admission.Config
	// Catalog is nil if the machines for sale are not known.
	Catalog *instancetype.Catalog
	Table   workload.Table
	// Unlisted is simulate.Config.Unlisted.
	Unlisted map[schema.GroupKind][]string

	// Gangs says that the scheduler follows Kubernetes' own PodGroups.
	Gangs bool
	// DumpedChain is admission as the real cluster has it, before any manifest.
	DumpedChain *admission.Chain
}

// IsComplete reports whether an object of the kind that was not given does not exist.
func (c *Config) IsComplete(kind schema.GroupKind) bool {
	return slices.Contains(c.Admission.Complete, kind)
}

// NotListed names those of the kinds whose objects in a namespace could not be read. The empty namespace
// stands for all.
func (c *Config) NotListed(namespace string, among ...schema.GroupKind) (reasons []reason.Reason) {
	for _, kind := range among {
		if readable, unlisted := c.Unlisted[kind]; unlisted && !slices.Contains(readable, namespace) {
			reasons = append(reasons, reason.Reason{Code: reason.NotChecked, Subject: "any " + kind.Kind + ", as that kind could not be listed"})
		}
	}
	return reasons
}

var (
	admissionKinds, schedulerKinds, karpenterKinds = admission.Kinds(), fit.Kinds(), nodepool.Kinds()

	// PolicyKinds decide what admission makes of a pod, whatever the pod names and whatever else exists.
	PolicyKinds = slices.DeleteFunc(admission.Kinds(), func(kind schema.GroupKind) bool {
		return kind != kinds.Namespace && kind != kinds.LimitRange && kind.Group != admissionregistrationv1.GroupName
	})
	// describingKinds are those of which an object that is written by hand describes the cluster, and is no manifest.
	describingKinds = []schema.GroupKind{
		kinds.Node, kinds.PersistentVolume, kinds.CSINode, kinds.CSIStorageCapacity, kinds.VolumeAttachment, kinds.ResourceSlice, kinds.NodeClaim,
	}
)

// Kinds returns all that a store with the table reads, sorted.
func Kinds(table workload.Table) []schema.GroupKind {
	all := slices.Concat(admissionKinds, schedulerKinds, karpenterKinds, table.Kinds(), workload.PodGroupKinds(),
		[]schema.GroupKind{kinds.ControllerRevision, kinds.PodDisruptionBudget, kinds.HorizontalPodAutoscaler})
	slices.SortFunc(all, func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.Compact(all)
}

// configuresChain reports whether admission reads objects of the kind.
func configuresChain(kind schema.GroupKind) bool {
	return kind == kinds.Service || kind == kinds.CustomResourceDefinition || slices.Contains(admissionKinds, kind)
}
