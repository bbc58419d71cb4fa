package volumes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/unchecked"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/volume"
)

var (
	_ framework.Configurable  = (*volumeBinding)(nil)
	_ framework.PodReader     = (*volumeBinding)(nil)
	_ framework.NodeIndexer   = (*volumeBinding)(nil)
	_ framework.ObjectIndexer = (*volumeBinding)(nil)
	_ framework.Selective     = (*volumeBinding)(nil)
	_ framework.Reserver      = (*volumeBinding)(nil)
	_ framework.Scorer        = (*volumeBinding)(nil)
	_ framework.ObjectFixer   = (*volumeBinding)(nil)
	_ framework.SetFilter     = (*onlyBoundClaimsFilter)(nil)
	_ framework.SetFilter     = (*waitingClaimsFilter)(nil)
	_ framework.Fixer         = (*waitingClaimsFilter)(nil)
)

var (
	statusVolumeAffinity = &framework.Status{
		Code: reason.VolumeNodeConflict, Cumulative: true, Text: "node(s) didn't match PersistentVolume's node affinity",
	}
	statusVolumeAffinityBefore133 = &framework.Status{Code: reason.VolumeNodeConflict, Cumulative: true, Text: "node(s) had volume node affinity conflict"}
	statusVolumeMissing           = &framework.Status{
		Code: reason.VolumeMissing, Cumulative: true, Order: 3, Text: "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
	}
)

func volumeAffinity(c *framework.Cycle) *framework.Status {
	if c.Release.AtLeast(33) {
		return statusVolumeAffinity
	}
	return statusVolumeAffinityBefore133
}

// volumeBinding keeps a pod where its bound volumes can be reached, and where its waiting claims can
// get one.
type volumeBinding struct {
	storageKeeper
	scores    bool
	unchecked []reason.Reason
}

// NewVolumeBinding returns the plugin VolumeBinding, with an empty store.
func NewVolumeBinding(config *framework.Config) framework.Plugin {
	return &volumeBinding{
		storageKeeper: storageKeeper{storage.New(config.GivenRelease, config.CompleteKinds)},
		scores:        config.GivenRelease.Enabled(release.StorageCapacityScoring),
		unchecked:     unchecked.Release(config.GivenRelease, release.Volumes),
	}
}

func (p *volumeBinding) Fork() framework.Plugin {
	return &volumeBinding{storageKeeper{p.Store.Fork()}, p.scores, p.unchecked}
}

func (*volumeBinding) Concerns(pod *corev1.Pod) bool {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.PersistentVolumeClaim != nil || v.Ephemeral != nil {
			return true
		}
	}
	return false
}

func (p *volumeBinding) PreFilter(c *framework.Cycle) framework.Filter {
	v := volumesOf(c)
	if v == nil || len(v.claims) == 0 {
		return nil
	}
	for _, r := range p.unchecked {
		c.Doubt(r)
	}
	for i := range v.claims {
		if claim := &v.claims[i]; claim.Flaw != 0 {
			v.rejectFlawed(c, claim)
		}
	}
	f := framework.NewCycleState[onlyBoundClaimsFilter](c)
	f.podVolumes, f.bound = v, f.room[:0]
	var unbound []*storage.PodClaim
	for i := range v.claims {
		switch claim := &v.claims[i]; claim.State {
		case storage.Bound:
			f.bound = append(f.bound, claim)
		case storage.Waiting:
			unbound = append(unbound, claim)
		case storage.Immediate:
			rejectFor(c, v.store.Why(claim), "pod has unbound immediate PersistentVolumeClaims")
		case storage.Undecided:
			if claim.Flaw == 0 {
				c.NotChecked(v.store.Why(claim))
			}
		}
	}
	switch {
	case unbound != nil:
		return newWaitingClaimsFilter(c, &f.boundClaimsFilter, unbound)
	case len(f.bound) > 0:
		return f
	}
	return nil
}

// boundClaimsFilter checks the claims that have their volumes.
type boundClaimsFilter struct {
	*podVolumes
	bound []*storage.PodClaim
	room  [4]*storage.PodClaim
}

// onlyBoundClaimsFilter is the filter of a pod that has no other claims.
type onlyBoundClaimsFilter struct {
	framework.NodeOnly
	boundClaimsFilter
}

func (f *boundClaimsFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	for _, claim := range f.bound {
		switch v := claim.Volume; {
		case v == nil:
			c.Tally(volumeAffinity(c))
			clear(nodes)
			c.Tally(statusVolumeMissing)
		case v.Migration == nil:
			keepAllowed(c, nodes, v.Nodes)
		default:
			f.noteMigration(c, nodes)
			others := lacking(c, nodes, f.store.WithMigrated(v.Disk.Plugin))
			nodes.AndNot(others)
			keepAllowed(c, nodes, v.Migration.Nodes)
			keepAllowed(c, others, v.Nodes)
			nodes.Or(others)
		}
	}
	c.Tally(volumeAffinity(c))
}

const unknownMigration = "the zone of an in-tree volume on the nodes whose CSINode was not given"

func (f *boundClaimsFilter) noteMigration(c *framework.Cycle, nodes postings.Bits) {
	if !f.store.Complete(storage.CSINodes) && lacking(c, nodes, f.store.WithCSINode()).Count() > 0 {
		c.Doubt(f.store.NotChecked(unknownMigration))
	}
}

// migration returns the node affinity that a volume has on a node, if that is not its own.
func (f *boundClaimsFilter) migration(c *framework.Cycle, v *storage.Volume, n *framework.NodeInfo) *storage.Migration {
	if v.Migration == nil {
		return nil
	}
	csi := f.store.CSINode(n.Name)
	if csi == nil && !f.store.Complete(storage.CSINodes) {
		c.Doubt(f.store.NotChecked(unknownMigration))
	}
	if !csi.Migrated(v.Disk.Plugin) {
		return nil
	}
	return v.Migration
}

// status returns how a node fails a claim, or nil.
func (f *boundClaimsFilter) status(c *framework.Cycle, claim *storage.PodClaim, n *framework.NodeInfo) *framework.Status {
	if claim.Volume == nil {
		return statusVolumeMissing
	}
	allowed := claim.Volume.Nodes
	if m := f.migration(c, claim.Volume, n); m != nil {
		allowed = m.Nodes
	}
	if !allowed.Has(n.Labels) {
		return volumeAffinity(c)
	}
	return nil
}

// FilterNode fails with the first claim's status only, as the scheduler does.
func (f *boundClaimsFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	for _, claim := range f.bound {
		if status := f.status(c, claim, n); status != nil {
			c.Fail(framework.Failure{Status: status})
			return
		}
	}
}

// Reasons names every claim that the node fails. The pod is refused already for one without a volume,
// unless that is ephemeral.
func (f *boundClaimsFilter) Reasons(c *framework.Cycle, n *framework.NodeInfo, _ framework.Failure) (reasons []reason.Reason) {
	for _, claim := range f.bound {
		switch f.status(c, claim, n) {
		case statusVolumeMissing:
			if r := claim.Because(reason.VolumeMissing, claim.Object.Spec.VolumeName, ""); !slices.Contains(c.Reasons, r) {
				reasons = append(reasons, r)
			}
		case volumeAffinity(c):
			v := claim.Volume
			m := cmp.Or(f.migration(c, v, n), &storage.Migration{Nodes: v.Nodes, Rules: volume.NodeRules(v.Object)})
			r := claim.Because(reason.VolumeNodeConflict, m.Rules.String(), labelsOn(n.Labels.Labels(), m.Nodes.AppendKeys(nil)))
			r.Source = "PersistentVolume/" + v.Object.Name
			reasons = append(reasons, r)
		}
	}
	return reasons
}
