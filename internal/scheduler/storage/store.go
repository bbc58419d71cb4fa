// Package storage holds the storage objects of a cluster, indexed for the scheduler's volume rules.
// Objects may come in any order, and none is kept by reference.
package storage

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/intree"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/volume"
)

// Kind is a set of the kinds that a Store holds.
type Kind uint8

// The kinds, in the order of [Store.Kinds].
const (
	Claims Kind = 1 << iota
	Volumes
	Classes
	CSINodes
	Drivers
	Capacities
	Attachments
	AllKinds = Attachments<<1 - 1
)

// Kinds returns the kinds that a Store holds.
func (*Store) Kinds() []schema.GroupKind {
	return []schema.GroupKind{
		kinds.PersistentVolumeClaim, kinds.PersistentVolume, kinds.StorageClass, kinds.CSINode, kinds.CSIDriver, kinds.CSIStorageCapacity, kinds.VolumeAttachment,
	}
}

func (s *Store) kindOf(kind schema.GroupKind) Kind {
	if at := slices.Index(s.Kinds(), kind); at >= 0 {
		return 1 << at
	}
	return 0
}

// Store is the storage of a cluster at one moment. It forks as the types of package cow do.
type Store struct {
	release  release.Release
	complete Kind

	claims      cow.Map[types.NamespacedName, *Claim]
	volumes     cow.Map[string, *Volume]
	classes     cow.Map[string, *Class]
	csiNodes    cow.Map[string, *CSINode]
	drivers     cow.Map[string, Driver]
	capacities  cow.Map[types.NamespacedName, *Capacity]
	attachments cow.Map[string, attachment]

	claimsOfVolume multimap[string, types.NamespacedName]
	claimsOfClass  multimap[string, types.NamespacedName] // those without a volume
	reserved       multimap[types.NamespacedName, *Volume]
	supplies       cow.Map[string, Supply] // by class

	mounts mountIndex
	nodes  nodeIndex
}

// Holder is the plugin that keeps a cluster's Store.
type Holder interface{ Storage() *Store }

// New returns an empty Store. An object of a complete kind that it lacks does not exist.
func New(r release.Release, complete []schema.GroupKind) Store {
	s := Store{release: r}
	for _, kind := range complete {
		s.complete |= s.kindOf(kind)
	}
	return s
}

// Fork returns a copy that shares s's storage.
func (s *Store) Fork() Store {
	return Store{
		release: s.release, complete: s.complete,
		claims: s.claims.Fork(), volumes: s.volumes.Fork(), classes: s.classes.Fork(), csiNodes: s.csiNodes.Fork(),
		drivers: s.drivers.Fork(), capacities: s.capacities.Fork(), attachments: s.attachments.Fork(),
		claimsOfVolume: s.claimsOfVolume.fork(), claimsOfClass: s.claimsOfClass.fork(), reserved: s.reserved.fork(), supplies: s.supplies.Fork(),
		mounts: s.mounts.fork(), nodes: s.nodes.fork(),
	}
}

// Complete reports whether the caller sets every object of the kind.
func (s *Store) Complete(kind Kind) bool { return s.complete&kind == kind }

// Unused reports whether the caller has said nothing about storage.
func (s *Store) Unused() bool {
	return s.complete == 0 && s.claims.Len()+s.volumes.Len()+s.classes.Len()+s.csiNodes.Len() == 0
}

// Claim returns a claim, or nil.
func (s *Store) Claim(namespace, name string) *Claim {
	return s.claims.Get(object.Name(namespace, name))
}

// Volume returns a volume, or nil.
func (s *Store) Volume(name string) *Volume { return s.volumes.Get(name) }

// Class returns a class, or nil.
func (s *Store) Class(name string) *Class { return s.classes.Get(name) }

// CSINode returns what is known of a node's drivers, or nil.
func (s *Store) CSINode(name string) *CSINode { return s.csiNodes.Get(name) }

// Driver returns a driver, if it was set.
func (s *Store) Driver(name string) (d Driver, known bool) { return s.drivers.Lookup(name) }

// AllClasses returns the classes by name. They must not be changed.
func (s *Store) AllClasses() []*storagev1.StorageClass {
	var classes []*storagev1.StorageClass
	for _, class := range s.classes.All() {
		classes = append(classes, class.Object)
	}
	slices.SortFunc(classes, func(a, b *storagev1.StorageClass) int { return strings.Compare(a.Name, b.Name) })
	return classes
}

// linked returns a copy of a claim with what follows from the other objects.
func (s *Store) linked(old *Claim) *Claim {
	claim := *old
	volumeName, class := claim.Object.Spec.VolumeName, s.Class(claim.Class)
	claim.Volume, claim.Disk, claim.Uncertain = nil, Disk{}, false
	if volumeName != "" {
		claim.Volume = s.Volume(volumeName)
	}
	switch {
	case claim.Volume != nil:
		claim.Disk = claim.Volume.Disk
	case volumeName != "" && !s.Complete(Volumes):
		claim.Uncertain = true
	case class == nil:
		claim.Uncertain = claim.Class != "" && !s.Complete(Classes)
	case !strings.Contains(volume.DriverName(class.Object), "/"): // no CSI driver has such a name
		// Until it has a volume, a claim counts as a disk of its own.
		claim.Disk.Driver, claim.Disk.Handle = volume.DriverName(class.Object), "\x00"+claim.Key().String()
		claim.Disk.Plugin = intree.Named(class.Object.Provisioner)
	}
	return &claim
}

// putClaim stores a claim, or removes it for nil.
func (s *Store) putClaim(key types.NamespacedName, claim *Claim) {
	old := s.claims.Get(key)
	s.indexClaim(old, false)
	if claim != nil {
		claim = s.linked(claim)
	}
	s.claims.Put(key, claim, claim != nil)
	s.indexClaim(claim, true)
	if old == nil || claim == nil || old.Disk != claim.Disk || old.Uncertain != claim.Uncertain {
		s.recountUsers(key)
	}
	if before, after := leaseOf(old), leaseOf(claim); before != after {
		s.giveBack(before)
		s.take(after)
	}
}

func (s *Store) indexClaim(claim *Claim, present bool) {
	if claim == nil {
		return
	}
	if name := claim.Object.Spec.VolumeName; name != "" {
		s.claimsOfVolume.put(name, claim.Key(), present)
	}
	if claim.Volume == nil {
		s.claimsOfClass.put(claim.Class, claim.Key(), present)
	}
}

func (s *Store) relink(claims *multimap[string, types.NamespacedName], name string) {
	for _, key := range slices.Collect(claims.of(name)) {
		s.putClaim(key, s.claims.Get(key))
	}
}

// putVolume stores a volume, or removes it for nil.
func (s *Store) putVolume(name string, v *Volume) {
	s.indexVolume(s.Volume(name), false)
	s.volumes.Put(name, v, v != nil)
	s.indexVolume(v, true)
	s.relink(&s.claimsOfVolume, name)
	for attachment := range s.mounts.attachmentsOfVolume.of(name) {
		s.recount(s.attachments.Get(attachment).node)
	}
}

func (s *Store) indexVolume(v *Volume, present bool) {
	switch {
	case v == nil:
	case v.Object.Spec.ClaimRef != nil:
		s.reserved.put(object.Name(v.Object.Spec.ClaimRef.Namespace, v.Object.Spec.ClaimRef.Name), v, present)
	case v.retainedFor.Name != "":
		s.reserved.put(v.retainedFor, v, present)
	case v.Object.Status.Phase == corev1.VolumeAvailable && v.Object.DeletionTimestamp == nil:
		s.editSupply(v.Class, func(supply *Supply) { supply.putVolume(v, present) })
	}
}
