package storage

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/intree"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/volume"
)

// Nodes is the nodes whose labels meet any of some terms. Nil allows every node.
type Nodes []constraint.Conjunction

func nodesOf(rules affinity.NodeRules) (nodes Nodes) {
	for _, term := range rules.Required() {
		nodes = append(nodes, constraint.Of(term.Labels()))
	}
	return nodes
}

// Has reports whether a node with these labels is among them.
func (n Nodes) Has(labels postings.Row) bool {
	return n == nil || slices.ContainsFunc(n, labels.Matches)
}

// Disk is what a volume counts as against an attach limit. The zero Disk does not count.
type Disk struct {
	volume.Attachment
	// Plugin is set for an in-tree disk, which counts only on nodes with a CSINode.
	Plugin intree.Plugin
}

// Claim is a PersistentVolumeClaim. Like the other records, it never changes once it is stored.
type Claim struct {
	// Volume is the one that volumeName names, if that is set.
	Volume *Volume
	Bound  bool
	// OnePod is true for ReadWriteOncePod.
	OnePod bool
	// Assumed is true if the claim is no object of the caller's, but made from a pod's template.
	Assumed bool
	// Uncertain is true if Disk depends on an object that may exist without having been set.
	Uncertain bool
	Disk      Disk

	Class  string
	Size   int64
	Object *corev1.PersistentVolumeClaim

	// An assumed claim has the name of its pod, and once it is bound, what it took.
	pod   string
	lease *lease
}

// Key identifies the claim.
func (c *Claim) Key() types.NamespacedName { return object.Name(c.Object.Namespace, c.Object.Name) }

// newClaim, like newVolume, drops the attributes class where the API server would.
func (s *Store) newClaim(given *corev1.PersistentVolumeClaim) *Claim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metaOf(&given.ObjectMeta), Spec: *given.Spec.DeepCopy()}
	claim.Namespace, claim.Status.Phase = object.Namespace(given.Namespace), given.Status.Phase
	if owner := metav1.GetControllerOfNoCopy(given); owner != nil {
		claim.OwnerReferences = []metav1.OwnerReference{*owner.DeepCopy()}
	}
	if !s.release.Enabled(release.VolumeAttributesClass) {
		claim.Spec.VolumeAttributesClassName = nil
	}
	return &Claim{
		Object: claim, Class: volume.ClassName(claim), Size: bytesIn(claim.Spec.Resources.Requests), Bound: volume.IsBound(claim),
		OnePod: slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod),
	}
}

// metaOf copies the metadata, but for the bulky parts that no rule reads.
func metaOf(given *metav1.ObjectMeta) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name: given.Name, Namespace: given.Namespace, UID: given.UID, Labels: maps.Clone(given.Labels), Annotations: maps.Clone(given.Annotations),
		CreationTimestamp: given.CreationTimestamp, DeletionTimestamp: given.DeletionTimestamp.DeepCopy(),
	}
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	return meta
}

func bytesIn(list corev1.ResourceList) int64 {
	return amount.Of(corev1.ResourceStorage, list[corev1.ResourceStorage])
}

// Volume is a PersistentVolume.
type Volume struct {
	// Nodes are those that its node affinity allows, and Zones those that its labels do.
	Nodes, Zones Nodes
	// Migration is set if its node affinity is another on nodes that have migrated its plugin.
	Migration *Migration
	Disk      Disk

	Class  string
	Size   int64
	Object *corev1.PersistentVolume
	// retainedFor is the assumed claim that has given it back, if its reclaim policy keeps it from all others.
	// That claim may take it again, as its pod is also taken out to be checked or bound anew.
	retainedFor types.NamespacedName
}

// Migration is the node affinity of an in-tree volume under its CSI driver.
type Migration struct {
	Nodes Nodes
	Rules affinity.NodeRules
}

func (s *Store) newVolume(given *corev1.PersistentVolume) *Volume {
	pv := &corev1.PersistentVolume{ObjectMeta: metaOf(&given.ObjectMeta), Spec: *given.Spec.DeepCopy()}
	// Only a manifest has no phase. The PV controller makes such a volume available at once.
	pv.Status.Phase = cmp.Or(given.Status.Phase, corev1.VolumeAvailable)
	if !s.release.Enabled(release.VolumeAttributesClass) {
		pv.Spec.VolumeAttributesClassName = nil
	}
	v := &Volume{
		Object: pv, Class: volume.ClassOf(pv), Size: bytesIn(pv.Spec.Capacity), Nodes: nodesOf(volume.NodeRules(pv)), Zones: nodesOf(volume.ZoneRules(pv)),
	}
	v.Disk.Attachment, _ = volume.AttachmentOf(pv)
	v.Disk.Plugin, _ = intree.Of(pv)
	if required, differs := intree.NodeAffinity(pv); differs {
		rules := affinity.CompileNodeSelector(required, nil)
		v.Migration = &Migration{Nodes: nodesOf(rules), Rules: rules}
	}
	return v
}

// Class is a StorageClass.
type Class struct {
	// Nodes are those that it provisions for.
	Nodes  Nodes
	Object *storagev1.StorageClass
}

func newClass(given *storagev1.StorageClass) *Class {
	class := given.DeepCopy()
	class.ObjectMeta = metaOf(&given.ObjectMeta)
	return &Class{Nodes: nodesOf(volume.ClassRules(class)), Object: class}
}

// Driver is a CSIDriver.
type Driver struct {
	// TracksCapacity is its storageCapacity, and Required its preventPodSchedulingIfMissing.
	TracksCapacity, Required bool
}

// Capacity is a CSIStorageCapacity.
type Capacity struct {
	// Largest is the size of the largest volume that can be made, or -1 if none can. Total is what is left.
	Largest, Total int64
	Object         *storagev1.CSIStorageCapacity
	// drawn is what has been provisioned from it since it was set.
	drawn int64
}

func newCapacity(given *storagev1.CSIStorageCapacity) *Capacity {
	kept := given.DeepCopy()
	kept.ObjectMeta = metav1.ObjectMeta{Namespace: given.Namespace, Name: given.Name}
	return capacityAfter(kept, 0)
}

func capacityAfter(object *storagev1.CSIStorageCapacity, drawn int64) *Capacity {
	c := &Capacity{Largest: -1, Object: object, drawn: drawn}
	if limit := cmp.Or(object.MaximumVolumeSize, object.Capacity); limit != nil {
		c.Largest = amount.Of(corev1.ResourceStorage, *limit)
		c.Total = amount.Of(corev1.ResourceStorage, *cmp.Or(object.Capacity, limit))
	}
	if drawn != 0 {
		c.Total = max(c.Total-drawn, 0)
		c.Largest = min(c.Largest, c.Total)
	}
	return c
}

// CSINode is what a node's kubelet says of its drivers. A nil one knows of none.
type CSINode struct {
	migrated []intree.Plugin
	// countsAll is true from 1.36, when no plugin has to opt in any more.
	countsAll bool
	Object    *storagev1.CSINode
}

// Migrated reports whether the node leaves an in-tree plugin to its driver.
func (n *CSINode) Migrated(plugin intree.Plugin) bool {
	return n != nil && slices.Contains(n.migrated, plugin)
}

// Counts reports whether the disk counts on the node.
func (n *CSINode) Counts(d Disk) bool {
	return d.Driver != "" && (d.Plugin == 0 || n != nil && (n.countsAll || !d.Plugin.OptsIn() || n.Migrated(d.Plugin)))
}

// Driver returns the node's entry for a driver, or nil.
func (n *CSINode) Driver(name string) *storagev1.CSINodeDriver {
	for i := 0; n != nil && i < len(n.Object.Spec.Drivers); i++ {
		if d := &n.Object.Spec.Drivers[i]; d.Name == name {
			return d
		}
	}
	return nil
}

// Limit returns how many volumes of a driver the node takes.
func (n *CSINode) Limit(driver string) (count int, limited bool) {
	if n == nil {
		return 0, false
	}
	return volume.AttachLimit(n.Object, driver)
}
