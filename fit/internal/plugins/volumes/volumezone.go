package volumes

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
)

var _ framework.SetFilter = (*volumeZoneFilter)(nil)

var statusVolumeZone = &framework.Status{Code: reason.VolumeZoneConflict, Text: "node(s) had no available volume zone"}

// volumeZone keeps a pod in the zone and region that the labels of its volumes name. It does not look
// at ephemeral volumes.
type volumeZone struct{}

// NewVolumeZone returns the plugin VolumeZone.
func NewVolumeZone(*framework.Config) framework.Plugin { return &volumeZone{} }

func (*volumeZone) AppendKey(key []byte, _ *corev1.Pod) []byte { return key }

type volumeZoneFilter struct {
	framework.NodeOnly
	*podVolumes
}

func (*volumeZone) PreFilter(c *framework.Cycle) framework.Filter {
	v := volumesOf(c)
	if v == nil {
		return nil
	}
	zoned := false
	for i := range v.claims {
		if claim := &v.claims[i]; !claim.Ephemeral {
			v.checkVolumeExists(c, claim)
			zoned = zoned || zonesOf(claim) != nil
		}
	}
	if !zoned {
		return nil
	}
	f := framework.NewCycleState[volumeZoneFilter](c)
	f.podVolumes = v
	return f
}

// checkVolumeExists refuses a pod whose claim has no volume and does not wait for one. Under the
// default profile VolumeBinding has refused most of those already.
func (p *podVolumes) checkVolumeExists(c *framework.Cycle, claim *storage.PodClaim) {
	switch {
	case claim.Flaw == storage.Missing:
		p.rejectFlawed(c, claim)
	case claim.Claim == nil:
		c.NotChecked(p.store.Why(claim))
	case claim.Volume != nil:
	case claim.Object.Spec.VolumeName != "" && p.store.Complete(storage.Volumes):
		name := claim.Object.Spec.VolumeName
		rejectFor(c, claim.Because(reason.VolumeMissing, name, ""), "persistentvolume %q not found", name)
	case claim.Object.Spec.VolumeName != "":
		c.NotChecked(p.store.VolumeNotSet(claim))
	case claim.State != storage.Immediate:
	case claim.Class == "":
		rejectFor(c, p.store.Why(claim), "PersistentVolumeClaim had no pv name and storageClass name")
	case p.store.Class(claim.Class) == nil:
		rejectFor(c, p.store.Why(claim), "storageclass.storage.k8s.io %q not found", claim.Class)
	default:
		rejectFor(c, p.store.Why(claim), "PersistentVolume had no name")
	}
}

func zonesOf(p *storage.PodClaim) storage.Nodes {
	if p.Ephemeral || p.Claim == nil || p.Volume == nil {
		return nil
	}
	return p.Volume.Zones
}

func (f *volumeZoneFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	for i := range f.claims {
		keepAllowed(c, nodes, zonesOf(&f.claims[i]))
	}
	c.Tally(statusVolumeZone)
}

func (f *volumeZoneFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	for i := range f.claims {
		if !zonesOf(&f.claims[i]).Has(n.Labels) {
			c.Fail(framework.Failure{Status: statusVolumeZone, Index: i})
		}
	}
}

func (f *volumeZoneFilter) Reasons(_ *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) []reason.Reason {
	claim := &f.claims[failure.Index]
	keys, pv := zonesOf(claim).AppendKeys(nil), claim.Volume.Object
	r := claim.Because(reason.VolumeZoneConflict, labelsOn(pv.Labels, keys), labelsOn(n.Labels.Labels(), keys))
	r.Source = "PersistentVolume/" + pv.Name
	return []reason.Reason{r}
}
