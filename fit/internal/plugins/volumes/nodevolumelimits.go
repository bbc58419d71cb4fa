package volumes

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

var (
	_ framework.SetFilter = (*nodeVolumeLimitsFilter)(nil)
	_ framework.Limiter   = knownDisksFilter{}
)

var statusTooManyVolumes = &framework.Status{Code: reason.TooManyVolumes, Text: "node(s) exceed max volume count", Order: 1}

// nodeVolumeLimits keeps a node within the number of volumes that each of its CSI drivers can attach.
type nodeVolumeLimits struct{}

// NewNodeVolumeLimits returns the plugin NodeVolumeLimits.
func NewNodeVolumeLimits(*framework.Config) framework.Plugin { return &nodeVolumeLimits{} }

func (*nodeVolumeLimits) AppendKey(key []byte, _ *corev1.Pod) []byte { return key }

type nodeVolumeLimitsFilter struct {
	*podVolumes
	disks   []podDisk // distinct
	drivers []podDriver

	diskRoom   [4]podDisk
	driverRoom [2]podDriver
}

type podDisk struct {
	storage.Disk
	ephemeral bool // so that each copy of the pod has its own
}

// podDriver is the driver of some of the pod's disks.
type podDriver struct {
	name  string
	disks int
	// inTree and optsIn say whether any of them counts only with a CSINode, or only with some.
	inTree, optsIn bool
	// missing is set if the driver keeps pods off the nodes that lack it. mayRefuse says that this is unknown.
	missing   *framework.Status
	mayRefuse bool
}

func (*nodeVolumeLimits) PreFilter(c *framework.Cycle) framework.Filter {
	v := volumesOf(c)
	if v == nil {
		return nil
	}
	f := framework.NewCycleState[nodeVolumeLimitsFilter](c)
	f.podVolumes, f.disks, f.drivers = v, f.diskRoom[:0], f.driverRoom[:0]
	for i := range v.claims {
		if claim := &v.claims[i]; claim.Claim != nil {
			f.add(c, podDisk{claim.Disk, claim.Ephemeral})
		}
	}
	for i := 0; v.inline && i < len(c.Pod.Spec.Volumes); i++ {
		f.add(c, podDisk{Disk: storage.InlineDisk(&c.Pod.Spec.Volumes[i])})
	}
	switch {
	case len(f.disks) == 0:
		return nil
	case slices.ContainsFunc(v.claims, v.mayTakeAVolume):
		return f
	}
	return knownDisksFilter{f}
}

// mayTakeAVolume reports whether a claim may come to have a volume of another driver than its class has.
func (p *podVolumes) mayTakeAVolume(claim storage.PodClaim) bool {
	return claim.State == storage.Waiting && p.store.HasVolumes(claim.Claim)
}

// knownDisksFilter is the filter of a pod whose disks stay as they are once it is bound, so that its copies
// can be counted node by node.
type knownDisksFilter struct{ *nodeVolumeLimitsFilter }

func (f *nodeVolumeLimitsFilter) add(c *framework.Cycle, disk podDisk) {
	if disk.Driver == "" {
		return
	}
	if at := slices.IndexFunc(f.disks, func(d podDisk) bool { return d.Attachment == disk.Attachment }); at >= 0 {
		f.disks[at].Plugin = min(f.disks[at].Plugin, disk.Plugin) // as a CSI volume it counts everywhere
		return
	}
	f.disks = append(f.disks, disk)
	at := slices.IndexFunc(f.drivers, func(d podDriver) bool { return d.name == disk.Driver })
	if at < 0 {
		at, f.drivers = len(f.drivers), append(f.drivers, f.newDriver(c, disk.Driver))
	}
	if disk.Plugin.OptsIn() && c.NoRelease() && c.Release.AtLeast(36) {
		c.NotChecked(f.store.NotChecked("whether an in-tree disk counts against attach limits, which depends on the release"))
	}
	f.drivers[at].disks++
	f.drivers[at].inTree = f.drivers[at].inTree || disk.Plugin != 0
	f.drivers[at].optsIn = f.drivers[at].optsIn || disk.Plugin.OptsIn()
}

func (f *nodeVolumeLimitsFilter) newDriver(c *framework.Cycle, name string) podDriver {
	d := podDriver{name: name}
	if !newer.Follows(c.GivenRelease, release.VolumeLimitScaling) {
		return d
	}
	driver, known := f.store.Driver(name)
	if driver.Required {
		d.missing = &framework.Status{Code: reason.DriverMissing, Text: name + " CSI driver is not installed on the node"}
	}
	d.mayRefuse = !known && !f.store.Complete(storage.Drivers) && c.Release.Enabled(release.VolumeLimitScaling)
	return d
}

func (f *nodeVolumeLimitsFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	for i := range f.drivers {
		if d := &f.drivers[i]; d.missing != nil {
			f.keepInstalled(c, nodes, d)
		}
	}
	for i := range f.drivers {
		f.keepRoomy(c, nodes, &f.drivers[i])
	}
	if !f.store.Complete(storage.AllKinds) {
		f.noteUnknowns(c, nodes)
	}
}

// lacking returns those of the nodes that are not in a set.
func lacking(c *framework.Cycle, nodes postings.Bits, set *postings.Set) postings.Bits {
	rest := c.CloneBits(nodes)
	set.RemoveFrom(rest)
	return rest
}

func (f *nodeVolumeLimitsFilter) keepInstalled(c *framework.Cycle, nodes postings.Bits, d *podDriver) {
	without := lacking(c, nodes, f.store.WithDriver(d.name))
	if d.inTree || !f.store.Complete(storage.CSINodes) {
		c.FilterEach(without)
		return
	}
	nodes.AndNot(without)
	c.Tally(d.missing)
}

// keepRoomy removes the nodes with fewer free slots than the pod has disks. It counts exactly only where
// not all of those may be new.
func (f *nodeVolumeLimitsFilter) keepRoomy(c *framework.Cycle, nodes postings.Bits, d *podDriver) {
	var tight postings.Bits
	for free := range d.disks {
		if set := f.store.WithFreeSlots(d.name, free); set.Len() > 0 {
			if tight == nil {
				tight = c.NewBits()
			}
			set.AddTo(tight)
		}
	}
	if tight == nil {
		return
	}
	tight.And(nodes)
	if d.optsIn || d.disks > storage.FewSlots {
		c.FilterEach(tight)
		return
	}
	doubtful := c.NewBits()
	for _, disk := range f.disks {
		f.store.Mounting(disk.Attachment).AddTo(doubtful)
	}
	if slot, found := c.Names.Slot(c.Pod.Spec.NodeName); found {
		doubtful.Add(slot)
	}
	doubtful.And(tight)
	tight.AndNot(doubtful)
	nodes.AndNot(tight)
	c.Tally(statusTooManyVolumes)
	c.FilterEach(doubtful)
}

const (
	unknownCSINodes = "attach limits on the nodes whose CSINode was not given"
	unknownUsage    = "attach slots that may be held by attachments, claims or volumes that were not given"
	unknownDriver   = "whether a CSIDriver that was not given must be installed on the node"
)

// noteUnknowns names what could still refuse one of the nodes that are left.
func (f *nodeVolumeLimitsFilter) noteUnknowns(c *framework.Cycle, nodes postings.Bits) {
	if !f.store.Complete(storage.CSINodes) && f.store.WithCSINode().Len() < c.Names.Len() && lacking(c, nodes, f.store.WithCSINode()).Count() > 0 {
		c.NotChecked(f.store.NotChecked(unknownCSINodes))
	}
	for _, d := range f.drivers {
		if set := f.store.WithUncertainUsage(d.name); set.Len() > 0 && lacking(c, nodes, set).Count() < c.Count {
			c.NotChecked(f.store.NotChecked(unknownUsage))
		}
		if d.mayRefuse && lacking(c, nodes, f.store.WithDriver(d.name)).Count() > 0 {
			c.NotChecked(f.store.NotChecked(unknownDriver))
		}
	}
}

// attaching is what one of the pod's drivers has to do on one node.
type attaching struct {
	// shared and own count the disks that the node does not hold yet: those that copies of the pod would
	// share, and those that each has for itself.
	shared, own  int
	inUse, limit int
}

func (a attaching) exceeds() bool { return a.shared+a.own > 0 && a.inUse+a.shared+a.own > a.limit }

// attaching is the zero value for a driver that the node does not limit.
func (f *nodeVolumeLimitsFilter) attaching(c *framework.Cycle, n *framework.NodeInfo, driver string) (a attaching) {
	csi := f.store.CSINode(n.Name)
	limit, limited := csi.Limit(driver)
	if !limited {
		return a
	}
	usage := f.store.UsageOf(n.Name, func(yield func(*storage.Mounts) bool) {
		for _, p := range n.Pods {
			if mounts := mountsOf(p); mounts != nil && !yield(mounts) {
				return
			}
		}
	})
	a.limit, a.inUse = limit, usage.Count(driver)
	for _, disk := range f.disks {
		// A disk that is only attached counts twice, as in the scheduler, but not against the pod that has it.
		switch mounted, attached := usage.Disks[disk.Attachment]; {
		case disk.Driver != driver || !csi.Counts(disk.Disk) || mounted || attached && n.Name == c.Pod.Spec.NodeName:
		case disk.ephemeral:
			a.own++
		default:
			a.shared++
		}
	}
	if usage.Uncertain && !a.exceeds() {
		c.NotChecked(f.store.NotChecked(unknownUsage))
	}
	return a
}

// lacks reports whether the node lacks a driver that one of the pod's disks needs there.
func (f *nodeVolumeLimitsFilter) lacks(csi *storage.CSINode, driver string) bool {
	return csi.Driver(driver) == nil && slices.ContainsFunc(f.disks, func(d podDisk) bool { return d.Driver == driver && csi.Counts(d.Disk) })
}

func (f *nodeVolumeLimitsFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	csi := f.store.CSINode(n.Name)
	if csi == nil && !f.store.Complete(storage.CSINodes) {
		c.NotChecked(f.store.NotChecked(unknownCSINodes))
		return
	}
	for i, d := range f.drivers {
		switch {
		case !f.lacks(csi, d.name):
		case d.missing != nil:
			c.Fail(framework.Failure{Status: d.missing, Index: i, Resolvable: true})
		case d.mayRefuse:
			c.NotChecked(f.store.NotChecked(unknownDriver))
		}
	}
	for i, d := range f.drivers {
		if f.attaching(c, n, d.name).exceeds() {
			c.Fail(framework.Failure{Status: statusTooManyVolumes, Index: i, Resolvable: true})
		}
	}
}

func (f knownDisksFilter) Room(c *framework.Cycle, n *framework.NodeInfo) int {
	csi, room := f.store.CSINode(n.Name), framework.Unlimited
	if csi == nil && !f.store.Complete(storage.CSINodes) {
		return room
	}
	for _, d := range f.drivers {
		switch a := f.attaching(c, n, d.name); {
		case a.exceeds(), d.missing != nil && f.lacks(csi, d.name):
			return 0
		case a.own > 0:
			room = min(room, (a.limit-a.inUse-a.shared)/a.own)
		}
	}
	return room
}

func (f *nodeVolumeLimitsFilter) Reasons(c *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) []reason.Reason {
	r := reason.Reason{Code: failure.Code, Field: "spec.volumes", Subject: f.drivers[failure.Index].name}
	if failure.Status == statusTooManyVolumes {
		a := f.attaching(c, n, r.Subject)
		r.Want, r.Found = strconv.Itoa(a.shared+a.own), strconv.Itoa(a.inUse)+" of "+strconv.Itoa(a.limit)
	}
	return []reason.Reason{r}
}
