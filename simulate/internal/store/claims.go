package store

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/volume"
)

// Claims holds the PersistentVolumeClaims and the volumes, and who uses them.
type Claims struct {
	store *Store

	available availableVolumes
	// attachments holds the names of the VolumeAttachments.
	attachments cow.Map[attachment, string]
	// users holds the pods on nodes that use each claim.
	users cow.Map[types.NamespacedName, claimUsers]
}

func (c *Claims) fork() Claims {
	return Claims{nil, c.available.fork(), c.attachments.Fork(), c.users.Fork()}
}

func claimKey(namespace, name string) object.Key {
	return object.Key{GroupKind: kinds.PersistentVolumeClaim, Namespace: namespace, Name: name}
}

// Get returns the claim of that name, or nil.
func (c *Claims) Get(namespace, name string) *corev1.PersistentVolumeClaim {
	return Typed[corev1.PersistentVolumeClaim](&c.store.Objects, claimKey(namespace, name))
}

// IsDumped reports whether the real cluster has the claim.
func (c *Claims) IsDumped(namespace, name string) bool {
	return c.store.Objects.Entry(claimKey(namespace, name)).Dumped
}

// Volume returns the volume of that name, or nil.
func (c *Claims) Volume(name string) *corev1.PersistentVolume {
	return Typed[corev1.PersistentVolume](&c.store.Objects, object.Key{GroupKind: kinds.PersistentVolume, Name: name})
}

// Class returns the storage class of a claim, or nil.
func (c *Claims) Class(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	return Typed[storagev1.StorageClass](&c.store.Objects, object.Key{GroupKind: kinds.StorageClass, Name: volume.ClassName(claim)})
}

// Of yields the claims that a pod's volumes use and that exist.
func (c *Claims) Of(p *Pod) iter.Seq[*corev1.PersistentVolumeClaim] {
	return func(yield func(*corev1.PersistentVolumeClaim) bool) {
		named := &corev1.Pod{}
		named.Name = p.Name
		for i := range p.Admitted.Spec.Volumes {
			name, isClaim := volume.ClaimName(named, &p.Admitted.Spec.Volumes[i])
			if !isClaim {
				continue
			}
			if claim := c.Get(p.Namespace, name); claim != nil && !yield(claim) {
				return
			}
		}
	}
}

// Create admits a claim and charges it to its quotas, unless one of its name exists.
func (c *Claims) Create(submitted *corev1.PersistentVolumeClaim) *Refusal {
	s := c.store
	if c.Get(submitted.Namespace, submitted.Name) != nil {
		return nil
	}
	claim, err := s.Chain.Claim(submitted)
	if err == nil {
		err = c.Put(claim)
	}
	if err != nil {
		return s.claimRefusal(submitted, err)
	}
	s.Chain, s.Work.Claims = s.Chain.Charge(claim), append(s.Work.Claims, claim)
	return nil
}

// claimRefusal gives the claim the class that it would get, as a quota may count by that.
func (s *Store) claimRefusal(submitted *corev1.PersistentVolumeClaim, err error) *Refusal {
	claim := *submitted
	classes := slices.Collect(OfKind[storagev1.StorageClass](&s.Objects, kinds.StorageClass))
	if class := volume.DefaultClass(classes); class != nil && !volume.NamesClass(submitted) {
		claim.Spec.StorageClassName = &class.Name
	}
	return &Refusal{Err: err, Objects: []runtime.Object{&claim}}
}

// Put stores a claim or a volume that a controller has written, and keeps it.
func (c *Claims) Put(written object.Object) error {
	kind, _, _ := object.Identify(written) // It is typed.
	written.GetObjectKind().SetGroupVersionKind(kinds.Preferred(kind))
	return c.store.put(written)
}

// Undo removes a claim that the real cluster lacks, and that is not bound.
func (c *Claims) Undo(namespace, name string) {
	if claim := c.Get(namespace, name); claim != nil && !c.IsDumped(namespace, name) && !volume.IsBound(claim) {
		c.store.remove(claimKey(namespace, name))
	}
}

// set shows the scheduler a claim, unless the scheduler has bound it: only it knows the volume.
func (c *Claims) set(o object.Object) (*corev1.PersistentVolumeClaim, error) {
	claim, err := manifest.As[corev1.PersistentVolumeClaim](o)
	if err != nil || claim.Status.Phase == corev1.ClaimBound && claim.Spec.VolumeName == "" && c.Get(claim.Namespace, claim.Name) != nil {
		return claim, err
	}
	return claim, c.store.schedulerSet(claim)
}

// noteBound follows the scheduler, which has bound the claims that waited for the pod.
func (c *Claims) noteBound(p *Pod) {
	for claim := range c.Of(p) {
		if claim.Status.Phase != corev1.ClaimBound && claim.Spec.VolumeName == "" {
			bound := *claim
			bound.Status.Phase, bound.Status.Capacity = corev1.ClaimBound, claim.Spec.Resources.Requests
			c.store.Objects.edit(claimKey(claim.Namespace, claim.Name)).Object = &bound
		}
	}
}

// setVolume stores a volume, which is Available if it was only written.
func (c *Claims) setVolume(o object.Object) (*corev1.PersistentVolume, error) {
	pv, err := manifest.As[corev1.PersistentVolume](o)
	if err != nil {
		return nil, err
	}
	// The controller makes a volume available again once it names no claim that is gone.
	if ref := pv.Spec.ClaimRef; pv.Status.Phase == "" || pv.Status.Phase == corev1.VolumeReleased && c.Volume(pv.Name) != nil && (ref == nil || ref.UID == "") {
		pv.Status.Phase = corev1.VolumeAvailable
	}
	if err := c.store.schedulerSet(pv); err != nil {
		return nil, err
	}
	c.available.replace(c.Volume(pv.Name), pv)
	return pv, nil
}

// Match returns the available volume that the PV controller would give a claim, or nil.
func (c *Claims) Match(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	pv, _ := volume.Match(claim, c.available.candidates(claim), nil)
	return pv
}

// WhyNotNamed says why a claim cannot have the volume that it names, if that exists.
func (c *Claims) WhyNotNamed(claim *corev1.PersistentVolumeClaim) []reason.Reason {
	pv := c.Volume(claim.Spec.VolumeName)
	if pv == nil || volume.IsBound(claim) {
		return nil
	}
	// The controller checks nothing of a volume that names the claim in turn, and never a selector.
	if ref := pv.Spec.ClaimRef; ref != nil && ref.Namespace == claim.Namespace && ref.Name == claim.Name && (ref.UID == "" || ref.UID == claim.UID) {
		return nil
	}
	unselective := *claim
	unselective.Spec.Selector = nil
	return volume.Explain(&unselective, pv, nil)
}

// release follows a pod that is gone: its volumes detach, and its ephemeral ones go with it.
func (c *Claims) release(p *Pod) {
	c.detach(p)
	for i, v := range p.Admitted.Spec.Volumes {
		if v.Ephemeral == nil {
			continue
		}
		name, _ := volume.ClaimName(p.Object(), &p.Admitted.Spec.Volumes[i])
		if claim := c.Get(p.Namespace, name); claim != nil {
			c.reclaim(claim)
			c.store.remove(claimKey(p.Namespace, name))
		}
	}
}

// reclaim deletes the volume of a claim that goes, if its policy says so, and gives its driver the room back.
func (c *Claims) reclaim(claim *corev1.PersistentVolumeClaim) {
	pv := c.Volume(claim.Spec.VolumeName)
	if pv == nil || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return
	}
	c.store.remove(manifest.KeyOf(pv))
	node := c.store.Nodes.Get(claim.Annotations[volume.SelectedNode])
	if node == nil {
		return
	}
	for given := range OfKind[storagev1.CSIStorageCapacity](&c.store.Objects, kinds.CSIStorageCapacity) {
		if given.StorageClassName != volume.ClassOf(pv) || given.Capacity == nil {
			continue
		}
		if topology, err := selector.FromLabelSelector(given.NodeTopology); err == nil && topology.Matches(node.Labels) {
			grown := given.DeepCopy()
			grown.Capacity.Add(amount.Tame(pv.Spec.Capacity[corev1.ResourceStorage]))
			_ = c.store.put(grown) // It was taken with less in it.
			return
		}
	}
}
