package storage

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/intree"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/volume"
)

// Mounts is the volumes of one pod that bear on other pods.
type Mounts struct {
	Pod    types.NamespacedName
	Node   string
	Claims []string
	Disks  []Disk // the inline ones
	Locks  []Lock
}

// Lock is an inline disk that two pods on one node can mount only if both share it.
type Lock struct {
	Disk   LockedDisk
	Shared bool
	// Index is the position in spec.volumes.
	Index int
}

// LockedDisk identifies the disk of a [Lock].
type LockedDisk struct{ plugin, name, pool, monitor string }

// Excludes reports whether the two cannot be held on one node.
func (l Lock) Excludes(other Lock) bool { return l.Disk == other.Disk && (!l.Shared || !other.Shared) }

// Matters reports whether any of the scheduler's rules looks at a volume.
func Matters(v *corev1.Volume) bool {
	return v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil ||
		v.AzureDisk != nil || v.Cinder != nil || v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil
}

// MountsOf returns nil for a pod with no volume that matters.
func MountsOf(pod *corev1.Pod) (m *Mounts) {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if !Matters(v) {
			continue
		}
		if m == nil {
			m = &Mounts{Pod: object.Name(pod.Namespace, pod.Name), Node: pod.Spec.NodeName}
		}
		if name, ok := volume.ClaimName(pod, v); ok {
			m.Claims = append(m.Claims, name)
		}
		if disk := InlineDisk(v); disk != (Disk{}) {
			m.Disks = append(m.Disks, disk)
		}
		m.Locks = AppendLocks(m.Locks, v, i)
	}
	return m
}

// InlineDisk returns what a volume that is written into a pod counts as.
func InlineDisk(v *corev1.Volume) (d Disk) {
	d.Attachment, _ = volume.InlineAttachment(v)
	if d.Driver != "" {
		d.Plugin, _ = intree.Inline(&v.VolumeSource)
	}
	return d
}

// AppendLocks appends those of the volume at a position. An RBD image has one for each monitor.
func AppendLocks(locks []Lock, v *corev1.Volume, index int) []Lock {
	switch {
	case v.AWSElasticBlockStore != nil:
		return append(locks, Lock{LockedDisk{plugin: "ebs", name: v.AWSElasticBlockStore.VolumeID}, false, index})
	case v.GCEPersistentDisk != nil:
		return append(locks, Lock{LockedDisk{plugin: "gce", name: v.GCEPersistentDisk.PDName}, v.GCEPersistentDisk.ReadOnly, index})
	case v.ISCSI != nil:
		return append(locks, Lock{LockedDisk{plugin: "iscsi", name: v.ISCSI.IQN}, v.ISCSI.ReadOnly, index})
	case v.RBD != nil:
		for _, monitor := range v.RBD.CephMonitors {
			locks = append(locks, Lock{LockedDisk{"rbd", v.RBD.RBDImage, cmp.Or(v.RBD.RBDPool, "rbd"), monitor}, v.RBD.ReadOnly, index})
		}
	}
	return locks
}

// attachment is a VolumeAttachment.
type attachment struct{ driver, node, volume string }

// mountIndex holds what is mounted and attached where.
type mountIndex struct {
	byNode                                 multimap[string, *Mounts]
	byClaim                                multimap[types.NamespacedName, *Mounts]
	byLock                                 multimap[LockedDisk, *Mounts]
	attachmentsOfNode, attachmentsOfVolume multimap[string, string]
}

func (x *mountIndex) fork() mountIndex {
	return mountIndex{x.byNode.fork(), x.byClaim.fork(), x.byLock.fork(), x.attachmentsOfNode.fork(), x.attachmentsOfVolume.fork()}
}

// PutMounts adds those of a bound pod, or removes them.
func (s *Store) PutMounts(m *Mounts, present bool) {
	s.mounts.byNode.put(m.Node, m, present)
	for _, claim := range m.Claims {
		s.mounts.byClaim.put(object.Name(m.Pod.Namespace, claim), m, present)
	}
	for _, lock := range m.Locks {
		s.mounts.byLock.put(lock.Disk, m, present)
	}
	s.recount(m.Node)
}

// Users yields the bound pods that mount a claim.
func (s *Store) Users(claim *Claim) iter.Seq[*Mounts] { return s.mounts.byClaim.of(claim.Key()) }

// CountUsers returns their number.
func (s *Store) CountUsers(claim *Claim) int { return s.mounts.byClaim.count(claim.Key()) }

// Holders yields the bound pods that have a lock on a disk.
func (s *Store) Holders(disk LockedDisk) iter.Seq[*Mounts] { return s.mounts.byLock.of(disk) }

func (s *Store) recountUsers(claim types.NamespacedName) {
	var nodes []string
	for m := range s.mounts.byClaim.of(claim) {
		nodes = append(nodes, m.Node)
	}
	slices.Sort(nodes)
	for _, node := range slices.Compact(nodes) {
		s.recount(node)
	}
}

func (s *Store) setAttachment(given *storagev1.VolumeAttachment) {
	s.deleteAttachment(given.Name)
	if pv := given.Spec.Source.PersistentVolumeName; pv != nil && given.Spec.Attacher != "" {
		a := attachment{given.Spec.Attacher, given.Spec.NodeName, *pv}
		s.attachments.Set(given.Name, a)
		s.indexAttachment(given.Name, a, true)
	}
}

func (s *Store) deleteAttachment(name string) {
	if a, known := s.attachments.Lookup(name); known {
		s.attachments.Delete(name)
		s.indexAttachment(name, a, false)
	}
}

func (s *Store) indexAttachment(name string, a attachment, present bool) {
	s.mounts.attachmentsOfNode.put(a.node, name, present)
	s.mounts.attachmentsOfVolume.put(a.volume, name, present)
	s.recount(a.node)
}
