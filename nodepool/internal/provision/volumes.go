package provision

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/pod/podspec"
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

// HasDisks reports whether a pod has volumes that not every node can provide.
func HasDisks(spec *corev1.PodSpec) bool {
	for i := range spec.Volumes {
		if storage.Matters(&spec.Volumes[i]) {
			return true
		}
	}
	return false
}

// UnboundClaims returns those that a pod names, and that are known and have no volume.
func (s *scheduler) UnboundClaims(pod *corev1.Pod) (names []types.NamespacedName) {
	for i := range pod.Spec.Volumes {
		source := pod.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		if claim := s.storage.Claim(pod.Namespace, source.ClaimName); claim != nil && !claim.Bound {
			names = append(names, claim.Key())
		}
	}
	return names
}

// claimReader turns one claim of a pod into what it asks of a new node.
type claimReader struct {
	*PodData
	store *storage.Store
	name  string
	index int
}

func (d *PodData) addVolumes(pod *corev1.Pod, store *storage.Store) {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		name, isClaim := volume.ClaimName(pod, v)
		switch r := (claimReader{d, store, name, i}); {
		case !storage.Matters(v):
		case store.Unused():
			r.unchecked("the zones, binding and attach limits of volumes")
		case isClaim:
			r.read(store.ClaimOf(pod, v, podspec.Admitted(pod)))
		}
	}
}

func (r claimReader) read(claim *storage.Claim) {
	switch {
	case claim == nil:
		r.missing(storage.Claims, "the claim "+r.name, reason.Reason{Code: reason.ClaimMissing})
	case claim.Unusable:
		r.refuse(reason.Reason{Code: reason.ClaimUnusable, Found: "is being deleted, or has lost its volume"})
	case claim.Bound:
		r.bound(claim.Volume, claim.Object.Spec.VolumeName)
	case claim.Object.Spec.VolumeName != "":
		r.refuse(reason.Reason{Code: reason.ClaimUnbound, Found: "the volume " + claim.Object.Spec.VolumeName})
	default:
		r.unbound(claim)
	}
}

// bound keeps the hostname of a local volume, which Karpenter drops: no new node can reach that disk.
func (r claimReader) bound(v *storage.Volume, name string) {
	switch {
	case v == nil:
		r.missing(storage.Volumes, "the volume "+name+" of the claim "+r.name, reason.Reason{Code: reason.VolumeMissing, Want: name})
	case v.Object.DeletionTimestamp != nil:
		r.refuse(reason.Reason{Code: reason.ClaimUnusable, Found: "has the volume " + name + ", which is being deleted"})
	default:
		r.require(v.Nodes, r.source("the volume "+name))
		r.require(v.Zones, r.source("the volume "+name))
	}
}

func (r claimReader) unbound(claim *storage.Claim) {
	class, selected := r.store.Class(claim.Class), claim.Object.Annotations[volume.SelectedNode]
	switch {
	case class == nil && claim.Class != "":
		r.missing(storage.Classes, "the storage class of the claim "+r.name, reason.Reason{Code: reason.StorageClassMissing, Want: claim.Class})
	case class == nil && !volume.NamesClass(claim.Object) && volume.DefaultClass(r.store.AllClasses()) == nil:
		r.missing(storage.Classes, "the storage class of the claim "+r.name, reason.Reason{Code: reason.NoDefaultStorageClass})
	case class == nil || !volume.WaitsForConsumer(class.Object):
		r.refuse(reason.Reason{Code: reason.ClaimUnbound, Found: "a volume, which it must get before its pod gets a node"})
	case selected != "":
		r.refuse(reason.Reason{Code: reason.ClaimOnOtherNode, Found: selected})
	case !volume.Provisions(class.Object):
		r.unchecked("whether a new node reaches a free volume for the claim " + r.name)
	default:
		r.require(class.Nodes, r.source("the storage class "+claim.Class))
		if driver, _ := r.store.Driver(class.Object.Provisioner); driver.TracksCapacity {
			r.unchecked("the storage capacity for the claim " + r.name + " on a new node")
		}
	}
}

// source returns the place of the requirements that the claim's volume or class brings.
func (r claimReader) source(object string) Requirement {
	return Requirement{List: volumesField, Index: r.index, Source: "the claim " + r.name + " has " + object}
}

func (r claimReader) unchecked(subject string) {
	if why := NotChecked(volumesField, subject); !slices.Contains(r.NotChecked, why) {
		r.NotChecked = append(r.NotChecked, why)
	}
}

func (r claimReader) refuse(why reason.Reason) {
	why.Field, why.Subject = field.NewPath(volumesField).Index(r.index).String(), r.name
	r.Always.Flaw = cmp.Or(r.Always.Flaw, &why)
}

func (r claimReader) missing(kind storage.Kind, object string, why reason.Reason) {
	if r.store.Complete(kind) {
		r.refuse(why)
	} else {
		r.unchecked(object + ", which was not given")
	}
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
