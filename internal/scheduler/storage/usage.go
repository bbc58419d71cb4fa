package storage

import (
	"iter"
	"slices"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/kubematch/kubematch/internal/api/intree"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/volume"
)

// Usage is the disks that take up a node's attach slots.
type Usage struct {
	// Disks is true for each that a pod on the node mounts, and false for one that is only attached.
	Disks map[volume.Attachment]bool
	// Uncertain is true if objects that were not set could add to them.
	Uncertain bool
}

// Count returns the number of a driver's disks.
func (u *Usage) Count(driver string) (count int) {
	for disk := range u.Disks {
		if disk.Driver == driver {
			count++
		}
	}
	return count
}

// UsageOf returns the usage of a node with these pods on it.
func (s *Store) UsageOf(node string, pods iter.Seq[*Mounts]) Usage {
	u, csi := Usage{Disks: map[volume.Attachment]bool{}, Uncertain: !s.Complete(Attachments)}, s.CSINode(node)
	for name := range s.mounts.attachmentsOfNode.of(node) {
		a := s.attachments.Get(name)
		switch v := s.Volume(a.volume); {
		case v == nil:
			u.Uncertain = u.Uncertain || !s.Complete(Volumes)
		case v.Object.Spec.CSI != nil:
			u.Disks[volume.Attachment{Driver: a.driver, Handle: v.Disk.Handle}] = false
		}
	}
	mount := func(d Disk) {
		if csi.Counts(d) {
			u.Disks[d.Attachment] = true
		}
	}
	for m := range pods {
		for _, disk := range m.Disks {
			mount(disk)
		}
		for _, name := range m.Claims {
			claim := s.Claim(m.Pod.Namespace, name)
			if claim == nil {
				u.Uncertain = u.Uncertain || !s.Complete(Claims)
				continue
			}
			u.Uncertain = u.Uncertain || claim.Uncertain
			mount(claim.Disk)
		}
	}
	return u
}

// nodeIndex has the sets of nodes, by slot, that let attach limits be checked for all at once.
type nodeIndex struct {
	entries  cow.Map[string, nodeEntry]
	known    postings.Set // those with a CSINode
	migrated postings.Groups[intree.Plugin]
	withRoom postings.Groups[room]
	drivers  postings.Groups[string]
	unsure   postings.Groups[string] // by driver: those with a limit, and an uncertain usage
	mounting postings.Groups[volume.Attachment]
}

// room is the number of free slots that a node has for a driver.
type room struct {
	driver string
	free   int
}

// nodeEntry is where a node is in the sets.
type nodeEntry struct {
	slot      int
	csi       *CSINode
	rooms     []room
	mounted   []volume.Attachment
	uncertain bool
}

func (x *nodeIndex) fork() nodeIndex {
	return nodeIndex{x.entries.Fork(), x.known.Fork(), x.migrated.Fork(), x.withRoom.Fork(), x.drivers.Fork(), x.unsure.Fork(), x.mounting.Fork()}
}

// PutNode says that a node has taken a slot, or is leaving it.
func (s *Store) PutNode(name string, slot int, present bool) {
	if present {
		s.nodes.entries.Set(name, nodeEntry{slot: slot})
		s.recount(name)
	} else {
		s.nodes.move(s.nodes.entries.Get(name), nodeEntry{slot: slot})
		s.nodes.entries.Delete(name)
	}
}

// recount brings a node's place in the sets up to date.
func (s *Store) recount(node string) {
	old, present := s.nodes.entries.Lookup(node)
	e := nodeEntry{slot: old.slot, csi: s.CSINode(node)}
	if !present || e.csi == nil && old.csi == nil {
		return
	}
	if e.csi != nil && slices.ContainsFunc(e.csi.Object.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Allocatable != nil }) {
		u := s.UsageOf(node, s.mounts.byNode.of(node))
		e.uncertain = u.Uncertain
		for _, d := range e.csi.Object.Spec.Drivers {
			if limit, limited := e.csi.Limit(d.Name); limited {
				e.rooms = append(e.rooms, room{d.Name, max(limit-u.Count(d.Name), 0)})
			}
		}
		for disk, mounted := range u.Disks {
			if mounted && e.nearlyFull(disk.Driver) {
				e.mounted = append(e.mounted, disk)
			}
		}
	}
	s.nodes.move(old, e)
	s.nodes.entries.Set(node, e)
}

// FewSlots is the number of free slots from which a node's disks are left out of [Store.Mounting].
// Few pods need as many, and it spares most nodes that upkeep.
const FewSlots = 4

func (e *nodeEntry) nearlyFull(driver string) bool {
	return slices.ContainsFunc(e.rooms, func(r room) bool { return r.driver == driver && r.free < FewSlots })
}

func (x *nodeIndex) move(from, to nodeEntry) {
	x.putUsage(from, false)
	x.putUsage(to, true)
	if from.csi != to.csi {
		x.putDrivers(from, false)
		x.putDrivers(to, true)
	}
}

func (x *nodeIndex) putUsage(e nodeEntry, member bool) {
	for _, r := range e.rooms {
		x.withRoom.Put(r, e.slot, member)
		if e.uncertain {
			x.unsure.Put(r.driver, e.slot, member)
		}
	}
	for _, disk := range e.mounted {
		x.mounting.Put(disk, e.slot, member)
	}
}

func (x *nodeIndex) putDrivers(e nodeEntry, member bool) {
	if e.csi == nil {
		return
	}
	x.known.Put(e.slot, member)
	for _, plugin := range e.csi.migrated {
		x.migrated.Put(plugin, e.slot, member)
	}
	for _, d := range e.csi.Object.Spec.Drivers {
		x.drivers.Put(d.Name, e.slot, member)
	}
}

// WithCSINode returns the nodes that have a CSINode.
func (s *Store) WithCSINode() *postings.Set { return &s.nodes.known }

// WithDriver returns the nodes on which a driver is installed.
func (s *Store) WithDriver(driver string) *postings.Set { return s.nodes.drivers.Get(driver) }

// WithMigrated returns the nodes that leave an in-tree plugin to its driver.
func (s *Store) WithMigrated(plugin intree.Plugin) *postings.Set { return s.nodes.migrated.Get(plugin) }

// WithFreeSlots returns the nodes that take exactly so many more disks of a driver.
func (s *Store) WithFreeSlots(driver string, free int) *postings.Set {
	return s.nodes.withRoom.Get(room{driver, free})
}

// WithUncertainUsage returns the nodes that limit a driver, and whose [Usage] is uncertain.
func (s *Store) WithUncertainUsage(driver string) *postings.Set { return s.nodes.unsure.Get(driver) }

// Mounting returns the nodes with fewer than [FewSlots] free on which a pod mounts the disk.
func (s *Store) Mounting(disk volume.Attachment) *postings.Set { return s.nodes.mounting.Get(disk) }
