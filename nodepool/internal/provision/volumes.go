package provision

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/volume"
)

const (
	volumesField = "spec.volumes"
	// maxAlternatives bounds the product of the terms of a pod's volumes.
	maxAlternatives = 256
)

// anywhere is the one alternative of a pod whose volumes ask nothing.
var anywhere = [][]Requirement{nil}

// UnboundClaims returns those that a pod names, and that are known and have no volume.
func (p *Provisioner) UnboundClaims(pod *corev1.Pod) (names []types.NamespacedName) {
	for i := range pod.Spec.Volumes {
		source := pod.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		if claim := p.storage.Claim(pod.Namespace, source.ClaimName); claim != nil && !claim.Bound {
			names = append(names, claim.Key())
		}
	}
	return names
}

// addVolumes adds what a pod's claims ask of a new node, or why no node is bought for them.
func (d *PodData) addVolumes(pod *corev1.Pod, store *storage.Store) {
	for i := range pod.Spec.Volumes {
		var why reason.Reason
		switch claim, isClaim := store.Judge(pod, i); {
		case isClaim:
			why = d.addClaim(&claim, store)
		case store.Unused() && storage.Matters(&pod.Spec.Volumes[i]):
			why = store.NotChecked("")
		}
		if why.Code == reason.NotChecked {
			d.NotChecked = distinct.Append(d.NotChecked, why)
		} else if why.Code != "" && d.Always.Flaw == nil {
			flaw := why
			d.Always.Flaw = &flaw
		}
	}
}

// addClaim keeps the hostname of a local volume, which Karpenter drops: no new node can reach that disk.
func (d *PodData) addClaim(c *storage.PodClaim, store *storage.Store) reason.Reason {
	if why := store.Why(c); why.Code != "" {
		return why
	}
	from := func(object string) Requirement {
		return Requirement{List: volumesField, Index: c.Index, Source: "the claim " + c.Name + " has " + object}
	}
	name, class, selected := c.Object.Spec.VolumeName, store.Class(c.Class), c.Object.Annotations[volume.SelectedNode]
	switch {
	case c.State == storage.Bound && c.Volume.Object.DeletionTimestamp != nil:
		return c.Because(reason.ClaimUnusable, "", "has the volume "+name+", which is being deleted")
	case c.State == storage.Bound:
		d.require(c.Volume.Nodes, from("the volume "+name))
		d.require(c.Volume.Zones, from("the volume "+name))
	case selected != "":
		return c.Because(reason.ClaimOnOtherNode, "", selected)
	case !volume.Provisions(class.Object):
		return store.NotChecked("whether a new node reaches a free volume for the claim " + c.Name)
	default:
		d.require(class.Nodes, from("the storage class "+c.Class))
		if driver, _ := store.Driver(class.Object.Provisioner); driver.TracksCapacity {
			return store.NotChecked("the storage capacity for the claim " + c.Name + " on a new node")
		}
	}
	return reason.Reason{}
}

// require crosses the alternatives so far with some terms, which were written at a place. It drops those
// that contradict themselves, but for one if all do, which then says why.
func (d *PodData) require(terms []constraint.Conjunction, at Requirement) {
	if terms == nil {
		return
	}
	var possible, impossible [][]Requirement
	for _, earlier := range d.Volumes {
		for _, term := range terms {
			both := slices.Clone(earlier)
			for _, clause := range term.Clauses() {
				at.Clause, at.Key = clause, StableKey(clause.Key)
				both = append(both, at)
			}
			switch {
			case term.IsZero() || len(possible) == maxAlternatives:
			case len(contradictions(both)) == 0:
				possible = append(possible, both)
			case impossible == nil:
				impossible = [][]Requirement{both}
			}
		}
	}
	switch {
	case possible != nil:
		d.Volumes = possible
	case impossible != nil:
		d.Volumes = impossible
	default:
		d.Always.Flaw = cmp.Or(d.Always.Flaw, &reason.Reason{Code: reason.MatchesNothing, Field: at.Field(), Source: at.Source})
	}
}
