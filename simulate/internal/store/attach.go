package store

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/volume"
)

// The work of the attach-detach controller.

// attachment is a volume on a node.
type attachment struct{ node, volume string }

func (c *Claims) setAttachment(o object.Object) error {
	a, err := manifest.As[storagev1.VolumeAttachment](o)
	if err != nil {
		return err
	}
	if name := a.Spec.Source.PersistentVolumeName; name != nil {
		c.attachments.Set(attachment{a.Spec.NodeName, *name}, a.Name)
	}
	return c.store.schedulerSet(o)
}

// claimUsers is the pods on nodes that name one claim.
type claimUsers struct {
	// attached counts them by node, but for those that wait for the volume to attach.
	attached cow.Map[string, int]
	waiting  podMap
}

// Fork returns a copy to change.
func (u *claimUsers) Fork() claimUsers { return claimUsers{u.attached.Fork(), u.waiting.Fork()} }

// namedClaims yields the claims that a pod's volumes name, which other pods may name too.
func namedClaims(p *Pod) iter.Seq[types.NamespacedName] {
	return func(yield func(types.NamespacedName) bool) {
		for i := range p.Admitted.Spec.Volumes {
			source := p.Admitted.Spec.Volumes[i].PersistentVolumeClaim
			if source != nil && !yield(types.NamespacedName{Namespace: p.Namespace, Name: source.ClaimName}) {
				return
			}
		}
	}
}

// NamesClaim reports whether a pod has a volume that outlives it.
func NamesClaim(p *Pod) bool {
	return slices.ContainsFunc(p.Admitted.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

func (c *Claims) count(p *Pod, sign int) {
	if p.Node == "" {
		return
	}
	for name := range namedClaims(p) {
		users := c.users.Edit(name)
		if p.Fault != nil && p.Fault.Code == reason.MultiAttach {
			index(&users.waiting, p, sign)
		} else {
			cow.Count(&users.attached, p.Node, sign > 0)
		}
		if users.attached.Len()+users.waiting.Len() == 0 {
			c.users.Delete(name)
		}
	}
}

// detach follows a pod that is gone. A volume that no other pod of the node uses gives up its slot there,
// and may attach elsewhere.
func (c *Claims) detach(p *Pod) {
	for claim := range c.Of(p) {
		users := c.users.Get(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
		if users.attached.Get(p.Node) > 0 {
			continue
		}
		for _, waiting := range bySerial(users.waiting.All()) {
			c.store.Work.Attachable = append(c.store.Work.Attachable, waiting.NamespacedName)
		}
		key := attachment{p.Node, claim.Spec.VolumeName}
		if name, attached := c.attachments.Lookup(key); attached {
			c.attachments.Delete(key)
			c.store.remove(object.Key{GroupKind: kinds.VolumeAttachment, Name: name})
		}
	}
}

// Holder returns the node that has the volume of one of the pod's claims to itself, if any, and that claim.
func (c *Claims) Holder(p *Pod) (node string, claim *corev1.PersistentVolumeClaim) {
	for name := range namedClaims(p) {
		// A volume that pods use on two nodes has shown that it can be shared.
		if users := c.users.Ref(name); users != nil && users.attached.Len() == 1 {
			if claim := c.Get(name.Namespace, name.Name); claim != nil && c.attachesToOneNode(claim) {
				return users.attached.KeyAt(0), claim
			}
		}
	}
	return "", nil
}

// multiAttach returns why a pod cannot start on its node, if that is because another has its volume.
func (c *Claims) multiAttach(p *Pod) *reason.Reason {
	node, claim := c.Holder(p)
	if node == "" || node == p.Node {
		return nil
	}
	return &reason.Reason{Code: reason.MultiAttach, Field: "spec.volumes", Object: p.Ref(), Subject: claim.Name, Found: node}
}

// attachesToOneNode takes a ReadWriteOnce volume for a disk, unless it is known to need no attaching.
func (c *Claims) attachesToOneNode(claim *corev1.PersistentVolumeClaim) bool {
	modes, pv := claim.Spec.AccessModes, c.Volume(claim.Spec.VolumeName)
	if pv != nil && len(pv.Spec.AccessModes) > 0 {
		modes = pv.Spec.AccessModes
	}
	if !slices.Equal(modes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}) || pv != nil && (pv.Spec.NFS != nil || pv.Spec.HostPath != nil || pv.Spec.Local != nil) {
		return false
	}
	driver := c.Driver(claim)
	return driver == nil || driver.Spec.AttachRequired == nil || *driver.Spec.AttachRequired
}

// Driver returns the CSIDriver of a claim's volume, or nil if that was not given.
func (c *Claims) Driver(claim *corev1.PersistentVolumeClaim) *storagev1.CSIDriver {
	name := volume.DriverName(c.Class(claim))
	if a, attaches := volume.AttachmentOf(c.Volume(claim.Spec.VolumeName)); attaches {
		name = a.Driver
	}
	return Typed[storagev1.CSIDriver](&c.store.Objects, object.Key{GroupKind: kinds.CSIDriver, Name: name})
}
