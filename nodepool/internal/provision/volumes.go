package provision

import (
	"cmp"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/framework"
	"github.com/kubematch/kubematch/internal/podspec"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/volume"
)

// Storage looks up the objects behind a pod's claims. Each method returns nil for one that is not known.
type Storage interface {
	Claim(namespace, name string) *corev1.PersistentVolumeClaim
	Volume(name string) *corev1.PersistentVolume
	Class(name string) *storagev1.StorageClass
	DefaultClass() *storagev1.StorageClass
	// Complete reports whether an object of the kind that is not known does not exist.
	Complete(kind schema.GroupKind) bool
}

// storageChain looks for an object in one after another.
type storageChain []Storage

func first[T any](chain storageChain, lookUp func(Storage) *T) (found *T) {
	for i := 0; i < len(chain) && found == nil; i++ {
		if chain[i] != nil {
			found = lookUp(chain[i])
		}
	}
	return found
}

func (chain storageChain) claim(pod *corev1.Pod, name string) *corev1.PersistentVolumeClaim {
	return first(chain, func(s Storage) *corev1.PersistentVolumeClaim {
		return s.Claim(framework.Namespace(pod.Namespace), name)
	})
}

// HasDisks reports whether a pod has volumes that not every node can provide.
func HasDisks(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		_, attached := volume.InlineAttachment(&v)
		return attached || v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.ISCSI != nil || v.RBD != nil
	})
}

// UnboundClaims returns those that a pod names, and that are known and have no volume.
func (s *scheduler) UnboundClaims(pod *corev1.Pod) (names []types.NamespacedName) {
	for i := range pod.Spec.Volumes {
		source := pod.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		if claim := s.storage.claim(pod, source.ClaimName); claim != nil && !volume.IsBound(claim) {
			names = append(names, framework.Key(pod.Namespace, source.ClaimName))
		}
	}
	return names
}

// appendClaimsKey appends what addVolumes reads of a pod.
func appendClaimsKey(key []byte, pod *corev1.Pod) []byte {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if v.PersistentVolumeClaim != nil || v.Ephemeral != nil {
			key = framework.AppendMessage(binary.AppendVarint(key, int64(i)), v)
		}
		if v.Ephemeral != nil && podspec.Stored(pod) {
			key = framework.AppendText(key, pod.Name)
		}
	}
	return append(key, 0)
}

var (
	claimKind  = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind = schema.GroupKind{Kind: "PersistentVolume"}
	classKind  = schema.GroupKind{Group: storagev1.GroupName, Kind: "StorageClass"}
)

const (
	volumesField = "spec.volumes"
	// maxVolumeAlternatives bounds the product of the terms of a pod's volumes.
	maxVolumeAlternatives = 256
)

// anywhere is the one alternative of a pod whose volumes ask nothing.
var anywhere = [][]Requirement{nil}

// claimReader turns one claim of a pod into what it asks of a new node.
type claimReader struct {
	*PodData
	storage storageChain
	name    string
	index   int
}

func (d *PodData) addVolumes(pod *corev1.Pod, storage storageChain) {
	for i := range pod.Spec.Volumes {
		name, isClaim := volume.ClaimName(pod, &pod.Spec.Volumes[i])
		r := claimReader{d, storage, name, i}
		if isClaim {
			r.read(pod)
		}
	}
}

func (r claimReader) read(pod *corev1.Pod) {
	claim := r.storage.claim(pod, r.name)
	if ephemeral := pod.Spec.Volumes[r.index].Ephemeral; claim == nil && ephemeral != nil && ephemeral.VolumeClaimTemplate != nil {
		template := ephemeral.VolumeClaimTemplate // its claim is made once the pod is
		r.unbound(&corev1.PersistentVolumeClaim{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, true)
		return
	}
	switch {
	case claim == nil:
		r.missing(claimKind, reason.Reason{Code: reason.ClaimMissing})
	case claim.DeletionTimestamp != nil:
		r.refuse(reason.Reason{Code: reason.ClaimUnusable, Found: "is being deleted"})
	case claim.Status.Phase == corev1.ClaimLost:
		r.refuse(reason.Reason{Code: reason.ClaimUnusable, Found: "has lost its volume"})
	case volume.IsBound(claim):
		r.bound(claim.Spec.VolumeName)
	case claim.Spec.VolumeName != "":
		r.refuse(reason.Reason{Code: reason.ClaimUnbound, Found: "the volume " + claim.Spec.VolumeName})
	default:
		r.unbound(claim, false)
	}
}

func (r claimReader) bound(name string) {
	switch pv := first(r.storage, func(s Storage) *corev1.PersistentVolume { return s.Volume(name) }); {
	case pv == nil:
		r.missing(volumeKind, reason.Reason{Code: reason.VolumeMissing, Want: name})
	case pv.DeletionTimestamp != nil:
		r.refuse(reason.Reason{Code: reason.ClaimUnusable, Found: "has the volume " + name + ", which is being deleted"})
	default:
		r.require(volume.NodeRules(pv), r.source("the volume "+name))
		r.require(volume.ZoneRules(pv), r.source("the volume "+name))
	}
}

// unbound reads a claim without a volume. A new one is yet to meet the PV controller.
func (r claimReader) unbound(claim *corev1.PersistentVolumeClaim, isNew bool) {
	name := volume.ClassName(claim)
	class := first(r.storage, func(s Storage) *storagev1.StorageClass { return s.Class(name) })
	if !volume.NamesClass(claim) {
		class = first(r.storage, Storage.DefaultClass)
	}
	switch {
	case class == nil && !volume.NamesClass(claim):
		r.missing(classKind, reason.Reason{Code: reason.NoDefaultStorageClass})
	case class == nil && name != "":
		r.missing(classKind, reason.Reason{Code: reason.StorageClassMissing, Want: name})
	case !volume.WaitsForConsumer(class) && isNew:
		r.unchecked("where the claim " + r.name + " gets its volume, as it does not wait for the pod")
	case !volume.WaitsForConsumer(class):
		r.refuse(reason.Reason{Code: reason.ClaimUnbound, Found: "a volume"})
	case claim.Annotations[volume.SelectedNode] != "":
		r.refuse(reason.Reason{Code: reason.ClaimOnOtherNode, Found: claim.Annotations[volume.SelectedNode]})
	case !volume.Provisions(class):
		r.unchecked("whether a new node reaches a free volume for the claim " + r.name)
	default:
		r.require(volume.ClassRules(class), r.source("the storage class "+class.Name))
	}
}

// source returns the place of the requirements that the claim's volume or class brings.
func (r claimReader) source(object string) Requirement {
	return Requirement{List: volumesField, Index: r.index, Source: "the claim " + r.name + " has " + object}
}

func (r claimReader) field() string { return field.NewPath(volumesField).Index(r.index).String() }

func (r claimReader) unchecked(subject string) {
	if why := NotChecked(volumesField, subject); !slices.Contains(r.NotChecked, why) {
		r.NotChecked = append(r.NotChecked, why)
	}
}

func (r claimReader) refuse(why reason.Reason) {
	why.Field, why.Subject = r.field(), r.name
	r.Always.Flaw = cmp.Or(r.Always.Flaw, &why)
}

func (r claimReader) missing(kind schema.GroupKind, why reason.Reason) {
	if r.storage[0] != nil && r.storage[0].Complete(kind) {
		r.refuse(why)
	} else {
		r.unchecked("the zones, binding and attach limits of volumes")
	}
}

// require crosses the alternatives so far with the terms of the rules, which were written at a place. It
// drops those that contradict themselves, but for one if all do, which then says why.
func (d *PodData) require(rules affinity.NodeRules, at Requirement) {
	terms := rules.Required()
	if len(terms) == 0 {
		return
	}
	var possible, impossible [][]Requirement
	for _, earlier := range d.Volumes {
		for _, term := range terms {
			both := slices.Clone(earlier)
			for _, clause := range constraint.Of(term.Labels()).Clauses() {
				at.Clause, at.Key = clause, StableKey(clause.Key)
				both = append(both, at)
			}
			switch {
			case constraint.Of(term.Labels()).IsZero() || len(possible) == maxVolumeAlternatives:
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
