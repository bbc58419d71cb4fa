package volumes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
)

var (
	_ framework.SetFilter  = (*volumeRestrictionsFilter)(nil)
	_ framework.PodTracker = (*volumeRestrictionsFilter)(nil)
	_ framework.Limiter    = inlineDiskFilter{}
)

var (
	statusDiskConflict = &framework.Status{Code: reason.DiskConflict, Text: "node(s) had no available disk"}
	statusClaimInUse   = &framework.Status{
		Code: reason.ClaimInUse, Order: 1,
		Text: "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
	}
	statusClaimInUseBefore134 = &framework.Status{
		Code: reason.ClaimInUse, Order: 1, Text: "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
	}
)

func claimInUse(c *framework.Cycle) *framework.Status {
	if c.Release.AtLeast(34) {
		return statusClaimInUse
	}
	return statusClaimInUseBefore134
}

// volumeRestrictions keeps two pods on a node from mounting one inline disk, and two pods anywhere from
// using one ReadWriteOncePod claim.
type volumeRestrictions struct{}

// NewVolumeRestrictions returns the plugin VolumeRestrictions.
func NewVolumeRestrictions(*framework.Config) framework.Plugin { return &volumeRestrictions{} }

func (*volumeRestrictions) AppendKey(key []byte, _ *corev1.Pod) []byte { return key }

type volumeRestrictionsFilter struct {
	store *storage.Store
	locks []storage.Lock
	// onePod has the ReadWriteOncePod claims, and users counts the mounts of them.
	onePod []*storage.PodClaim
	users  int
	// The scheduler skips the filter, and so the nominees, if nothing is in the way to begin with.
	skipped bool
}

// inlineDiskFilter is the filter of a pod without a ReadWriteOncePod claim, whose copies can be counted
// node by node.
type inlineDiskFilter struct{ *volumeRestrictionsFilter }

func (*volumeRestrictions) PreFilter(c *framework.Cycle) framework.Filter {
	v := volumesOf(c)
	if v == nil {
		return nil
	}
	var onePod []*storage.PodClaim
	users := 0
	for i := range v.claims {
		switch claim := &v.claims[i]; {
		case claim.Ephemeral:
		case claim.Flaw == storage.Missing:
			v.rejectFlawed(c, claim)
		case claim.Claim != nil && claim.OnePod && !slices.ContainsFunc(onePod, func(other *storage.PodClaim) bool { return other.Name == claim.Name }):
			onePod, users = append(onePod, claim), users+v.store.CountUsers(claim.Claim)
		}
	}
	var locks []storage.Lock
	for i := 0; v.inline && i < len(c.Pod.Spec.Volumes); i++ {
		locks = storage.AppendLocks(locks, &c.Pod.Spec.Volumes[i], i)
	}
	if onePod == nil && locks == nil {
		return nil
	}
	f := &volumeRestrictionsFilter{store: v.store, locks: locks, onePod: onePod, users: users, skipped: users == 0 && locks == nil}
	if onePod == nil {
		return inlineDiskFilter{f}
	}
	return f
}

func (f *volumeRestrictionsFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	for _, lock := range f.locks {
		for holder := range f.store.Holders(lock.Disk) {
			if slot, found := c.Names.Slot(holder.Node); found && slices.ContainsFunc(holder.Locks, lock.Excludes) {
				nodes.Remove(slot)
			}
		}
	}
	c.Tally(statusDiskConflict)
	if f.users > 0 {
		clear(nodes)
		c.Tally(claimInUse(c))
	}
}

func (f *volumeRestrictionsFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	failed := -1
	for _, lock := range f.locks {
		if lock.Index != failed && slices.ContainsFunc(n.Pods, func(p *framework.PodInfo) bool { return excludes(p, lock) }) {
			failed = lock.Index
			c.Fail(framework.Failure{Status: statusDiskConflict, Index: lock.Index, Resolvable: true})
		}
	}
	if f.users > 0 && !f.skipped {
		c.Fail(framework.Failure{Status: claimInUse(c), Resolvable: true})
	}
}

func excludes(p *framework.PodInfo, lock storage.Lock) bool {
	mounts := mountsOf(p)
	return mounts != nil && slices.ContainsFunc(mounts.Locks, lock.Excludes)
}

func (f *volumeRestrictionsFilter) AddPod(c *framework.Cycle, p *framework.PodInfo, _ *framework.NodeInfo, sign int) {
	mounts := mountsOf(p)
	if mounts == nil || p.Namespace() != c.Namespace {
		return
	}
	for _, claim := range f.onePod {
		if slices.Contains(mounts.Claims, claim.Name) {
			f.users += sign
		}
	}
}

func (f inlineDiskFilter) Room(_ *framework.Cycle, n *framework.NodeInfo) int {
	room := framework.Unlimited
	for _, lock := range f.locks {
		if slices.ContainsFunc(n.Pods, func(p *framework.PodInfo) bool { return excludes(p, lock) }) {
			return 0
		}
		if !lock.Shared {
			room = 1
		}
	}
	return room
}

// Reasons names the first of the pods that are in the way.
func (f *volumeRestrictionsFilter) Reasons(c *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) (reasons []reason.Reason) {
	if failure.Status == statusDiskConflict {
		holders := slices.DeleteFunc(slices.Clone(n.Pods), func(p *framework.PodInfo) bool {
			return !slices.ContainsFunc(f.locks, func(lock storage.Lock) bool { return lock.Index == failure.Index && excludes(p, lock) })
		})
		return []reason.Reason{{
			Code: reason.DiskConflict, Field: storage.Field(failure.Index), Subject: c.Pod.Spec.Volumes[failure.Index].Name,
			Object: slices.MinFunc(holders, (*framework.PodInfo).Compare).String(), Found: n.Name,
		}}
	}
	for _, claim := range f.onePod {
		if users := slices.Collect(f.store.Users(claim.Claim)); users != nil {
			first := slices.MinFunc(users, func(a, b *storage.Mounts) int { return cmp.Compare(a.Pod.Name, b.Pod.Name) })
			r := claim.Because(reason.ClaimInUse, "", first.Node)
			r.Object = "Pod/" + first.Pod.String()
			reasons = append(reasons, r)
		}
	}
	return reasons
}
