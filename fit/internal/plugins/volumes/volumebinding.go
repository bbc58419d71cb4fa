package volumes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/unchecked"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/volume"
)

var (
	statusVolumeAffinity = &framework.Status{
		Code: reason.VolumeNodeConflict, Cumulative: true, Text: "node(s) didn't match PersistentVolume's node affinity",
	}
	statusVolumeMissing = &framework.Status{
		Code: reason.VolumeMissing, Cumulative: true, Order: 3, Text: "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
	}
)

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
		storageKeeper: storageKeeper{storage.New(config.Release, config.CompleteKinds)},
		scores:        config.Release.Enabled(release.StorageCapacityScoring),
		unchecked:     unchecked.Release(config.Release, release.Volumes),
	}
}

func (p *volumeBinding) Fork() framework.Plugin {
	return &volumeBinding{storageKeeper{p.store.Fork()}, p.scores, p.unchecked}
}

// claimState is how the scheduler treats a claim.
type claimState uint8

const (
	undecided claimState = iota // it hangs on an object that was not set
	bound
	waiting // for the scheduler to pick a node
	immediate
)

func (p *podVolumes) stateOf(claim *podClaim) claimState {
	switch {
	case claim.Claim == nil:
		return undecided
	case claim.Bound && claim.Volume == nil && !p.store.Complete(storage.Volumes):
		return undecided
	case claim.Bound:
		return bound
	case claim.Object.Spec.VolumeName != "":
		return immediate
	}
	switch class := p.store.Class(claim.Class); {
	case class != nil && volume.WaitsForConsumer(class.Object):
		return waiting
	// A claim that is yet to be made gets the default class.
	case class == nil && !p.store.Complete(storage.Classes) && (claim.Class != "" || claim.Assumed && !volume.NamesClass(claim.Object)):
		return undecided
	}
	return immediate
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
		v.checkUsable(c, &v.claims[i])
	}
	f := framework.NewCycleState[onlyBoundClaimsFilter](c)
	f.podVolumes, f.bound = v, f.room[:0]
	var unbound []*podClaim
	for i := range v.claims {
		switch claim := &v.claims[i]; v.stateOf(claim) {
		case bound:
			f.bound = append(f.bound, claim)
		case waiting:
			unbound = append(unbound, claim)
		case immediate:
			rejectFor(c, v.whyUnbound(claim), "pod has unbound immediate PersistentVolumeClaims")
		case undecided:
			v.noteUndecided(c, claim)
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

// checkUsable refuses the pod for a claim that is missing, lost, going or not its own.
func (p *podVolumes) checkUsable(c *framework.Cycle, claim *podClaim) {
	switch {
	case claim.Claim == nil:
		if p.store.Complete(storage.Claims) {
			claim.rejectMissing(c)
		}
	case claim.Unusable && claim.Object.Status.Phase == corev1.ClaimLost:
		name := claim.Object.Spec.VolumeName
		rejectFor(c, claim.because(reason.ClaimUnusable, "", "has lost its volume "+name),
			"persistentvolumeclaim %q bound to non-existent persistentvolume %q", claim.name, name)
	case claim.Unusable:
		rejectFor(c, claim.because(reason.ClaimUnusable, "", "is being deleted"), "persistentvolumeclaim %q is being deleted", claim.name)
	case claim.ephemeral && !claim.Assumed && !metav1.IsControlledBy(claim.Object, c.Pod):
		rejectFor(c, claim.because(reason.ClaimUnusable, "", "was not made for this pod"),
			"PVC %[1]s/%[2]s was not created for pod %[1]s/%[3]s (pod is not owner)", c.Namespace, claim.name, c.Pod.Name)
	}
}

func (p *podVolumes) noteUndecided(c *framework.Cycle, claim *podClaim) {
	switch {
	case claim.Claim == nil && p.store.Complete(storage.Claims):
	case claim.Claim == nil:
		c.NotChecked(p.notSet("the claim " + claim.name + ", which was not given"))
	case claim.Bound:
		c.NotChecked(p.volumeNotSet(claim))
	default:
		c.NotChecked(p.notSet("the storage class of the claim " + claim.name + ", which was not given"))
	}
}

func (p *podVolumes) volumeNotSet(claim *podClaim) reason.Reason {
	return p.notSet("the volume " + claim.Object.Spec.VolumeName + " of the claim " + claim.name + ", which was not given")
}

// whyUnbound explains a claim that is immediate.
func (p *podVolumes) whyUnbound(claim *podClaim) reason.Reason {
	unbound := func(awaited string) reason.Reason { return claim.because(reason.ClaimUnbound, "", awaited) }
	switch class := p.store.Class(claim.Class); {
	case claim.Object.Spec.VolumeName != "":
		return unbound("the volume " + claim.Object.Spec.VolumeName)
	case class != nil:
		return unbound("a volume of the class " + claim.Class + ", whose binding mode is Immediate")
	case claim.Class != "":
		return claim.because(reason.StorageClassMissing, claim.Class, "")
	case volume.NamesClass(claim.Object):
		return unbound("a volume without a class")
	case volume.DefaultClass(p.store.AllClasses()) == nil && p.store.Complete(storage.Classes):
		return claim.because(reason.NoDefaultStorageClass, "", "")
	}
	return unbound("the default storage class")
}

// boundClaimsFilter checks the claims that have their volumes.
type boundClaimsFilter struct {
	*podVolumes
	bound []*podClaim
	room  [4]*podClaim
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
			c.Tally(statusVolumeAffinity)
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
	c.Tally(statusVolumeAffinity)
}

const unknownMigration = "the zone of an in-tree volume on the nodes whose CSINode was not given"

func (f *boundClaimsFilter) noteMigration(c *framework.Cycle, nodes postings.Bits) {
	if !f.store.Complete(storage.CSINodes) && lacking(c, nodes, f.store.WithCSINode()).Count() > 0 {
		c.Doubt(f.notSet(unknownMigration))
	}
}

// migration returns the node affinity that a volume has on a node, if that is not its own.
func (f *boundClaimsFilter) migration(c *framework.Cycle, v *storage.Volume, n *framework.NodeInfo) *storage.Migration {
	if v.Migration == nil {
		return nil
	}
	csi := f.store.CSINode(n.Name)
	if csi == nil && !f.store.Complete(storage.CSINodes) {
		c.Doubt(f.notSet(unknownMigration))
	}
	if !csi.Migrated(v.Disk.Plugin) {
		return nil
	}
	return v.Migration
}

// status returns how a node fails a claim, or nil.
func (f *boundClaimsFilter) status(c *framework.Cycle, claim *podClaim, n *framework.NodeInfo) *framework.Status {
	if claim.Volume == nil {
		return statusVolumeMissing
	}
	allowed := claim.Volume.Nodes
	if m := f.migration(c, claim.Volume, n); m != nil {
		allowed = m.Nodes
	}
	if !allowed.Has(n.Labels) {
		return statusVolumeAffinity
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
			if r := claim.because(reason.VolumeMissing, claim.Object.Spec.VolumeName, ""); !slices.Contains(c.Reasons, r) {
				reasons = append(reasons, r)
			}
		case statusVolumeAffinity:
			v := claim.Volume
			m := cmp.Or(f.migration(c, v, n), &storage.Migration{Nodes: v.Nodes, Rules: volume.NodeRules(v.Object)})
			r := claim.because(reason.VolumeNodeConflict, m.Rules.String(), labelsOn(n.Labels.Labels(), m.Nodes.AppendKeys(nil)))
			r.Source = "PersistentVolume/" + v.Object.Name
			reasons = append(reasons, r)
		}
	}
	return reasons
}
