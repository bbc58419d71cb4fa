package storage

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/volume"
)

// PodClaim is a volume of a pod that uses a claim.
type PodClaim struct {
	// Claim is nil if it was not set.
	*Claim
	Name string
	// Index is the position in spec.volumes.
	Index     int
	Ephemeral bool
	State     ClaimState
	Flaw      Flaw
}

// ClaimState is how far a claim is from having a volume.
type ClaimState uint8

// The states of a claim.
const (
	// Undecided depends on an object that was not set.
	Undecided ClaimState = iota
	// Bound has a Volume, unless that does not exist.
	Bound
	// Waiting gets its volume once its pod has a node. Its class exists.
	Waiting
	// Immediate must be bound before its pod gets a node.
	Immediate
)

// Flaw is what keeps a pod from using a claim, in whatever state. The zero value is none.
type Flaw uint8

// The flaws.
const (
	Missing Flaw = iota + 1
	Lost
	Terminating
	NotOwned
)

// Judge returns the claim of a pod's volume, or false if the volume uses none. Every question about a
// claim starts here.
func (s *Store) Judge(pod *corev1.Pod, index int) (c PodClaim, ok bool) {
	v := &pod.Spec.Volumes[index]
	c.Name, ok = volume.ClaimName(pod, v)
	if !ok {
		return c, false
	}
	c.Claim, c.Index, c.Ephemeral = s.Claim(pod.Namespace, c.Name), index, v.PersistentVolumeClaim == nil
	// Only a pod with a UID exists, and so can have been given its claim.
	assume := c.Ephemeral && v.Ephemeral.VolumeClaimTemplate != nil && pod.UID == "" && (c.Claim == nil || c.assumedFor(pod.Name))
	if assume {
		c.Claim = s.assume(pod, c.Name, v.Ephemeral.VolumeClaimTemplate)
	}
	c.State = s.stateOf(c.Claim)
	switch {
	case c.Claim == nil && s.Complete(Claims):
		c.Flaw = Missing
	case c.Claim == nil || assume:
	case c.Object.Status.Phase == corev1.ClaimLost:
		c.Flaw = Lost
	case c.Object.DeletionTimestamp != nil:
		c.Flaw = Terminating
	case c.Ephemeral && !c.assumedFor(pod.Name) && !metav1.IsControlledBy(c.Object, pod):
		c.Flaw = NotOwned
	}
	return c, true
}

// NameMatters reports whether a pod of another name could get other claims or volumes than this one.
func (s *Store) NameMatters(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		name, _ := volume.ClaimName(pod, &v)
		return v.Ephemeral != nil && (pod.UID != "" || s.Claim(pod.Namespace, name) != nil || s.reserved.count(object.Name(pod.Namespace, name)) > 0)
	})
}

// assume returns the claim that the ephemeral volume controller would make.
func (s *Store) assume(pod *corev1.Pod, name string, template *corev1.PersistentVolumeClaimTemplate) *Claim {
	made := &corev1.PersistentVolumeClaim{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	made.Namespace, made.Name = pod.Namespace, name
	if !volume.NamesClass(made) {
		if class := volume.DefaultClass(s.AllClasses()); class != nil {
			made.Spec.StorageClassName = &class.Name
		}
	}
	claim := s.linked(s.newClaim(made))
	claim.Assumed, claim.pod = true, pod.Name
	return claim
}

func (c *Claim) assumedFor(pod string) bool { return c.Assumed && c.pod == pod }

func (s *Store) stateOf(claim *Claim) ClaimState {
	switch {
	case claim == nil, claim.Bound && claim.Volume == nil && !s.Complete(Volumes):
		return Undecided
	case claim.Bound:
		return Bound
	case claim.Object.Spec.VolumeName != "":
		return Immediate
	}
	switch class := s.Class(claim.Class); {
	case class != nil && volume.WaitsForConsumer(class.Object):
		return Waiting
	// A claim that is yet to be made gets the default class.
	case class == nil && !s.Complete(Classes) && (claim.Class != "" || claim.Assumed && !volume.NamesClass(claim.Object)):
		return Undecided
	}
	return Immediate
}

// Why returns what keeps the pod off every node for a claim's sake, or a NotChecked reason if that is not
// known. It has no code if the claim is Waiting, or Bound to a volume, and has no flaw.
func (s *Store) Why(c *PodClaim) reason.Reason {
	switch {
	case c.Flaw == Missing:
		return c.Because(reason.ClaimMissing, "", "")
	case c.Flaw == Lost:
		return c.Because(reason.ClaimUnusable, "", "has lost its volume "+c.Object.Spec.VolumeName)
	case c.Flaw == Terminating:
		return c.Because(reason.ClaimUnusable, "", "is being deleted")
	case c.Flaw == NotOwned:
		return c.Because(reason.ClaimUnusable, "", "was not made for this pod")
	case c.Claim == nil:
		return s.NotChecked("the claim " + c.Name + ", which was not given")
	case c.State == Undecided && c.Bound:
		return s.VolumeNotSet(c)
	case c.State == Undecided:
		return s.NotChecked("the storage class of the claim " + c.Name + ", which was not given")
	case c.State == Immediate:
		return s.whyUnbound(c)
	case c.State == Bound && c.Volume == nil:
		return c.Because(reason.VolumeMissing, c.Object.Spec.VolumeName, "")
	}
	return reason.Reason{}
}

func (s *Store) whyUnbound(c *PodClaim) reason.Reason {
	unbound := func(awaited string) reason.Reason { return c.Because(reason.ClaimUnbound, "", awaited) }
	switch {
	case c.Object.Spec.VolumeName != "":
		return unbound("the volume " + c.Object.Spec.VolumeName)
	case s.Class(c.Class) != nil:
		return unbound("a volume of the class " + c.Class + ", whose binding mode is Immediate")
	case c.Class != "":
		return c.Because(reason.StorageClassMissing, c.Class, "")
	case volume.NamesClass(c.Object):
		return unbound("a volume without a class")
	case volume.DefaultClass(s.AllClasses()) == nil && s.Complete(Classes):
		return c.Because(reason.NoDefaultStorageClass, "", "")
	}
	return unbound("the default storage class")
}

// Because returns a reason that is about the claim.
func (c *PodClaim) Because(code reason.Code, want, found string) reason.Reason {
	return reason.Reason{Code: code, Field: Field(c.Index), Subject: c.Name, Want: want, Found: found}
}

// Field returns the path of a pod's volume.
func Field(index int) string { return "spec.volumes[" + strconv.Itoa(index) + "]" }

// NotChecked says that an answer leaves out what some storage objects would decide.
func (s *Store) NotChecked(what string) reason.Reason {
	if s.Unused() {
		what = "the zones, binding and attach limits of volumes"
	}
	return reason.Reason{Code: reason.NotChecked, Field: "spec.volumes", Subject: what}
}

// VolumeNotSet is [Store.NotChecked] for the volume that a claim names.
func (s *Store) VolumeNotSet(c *PodClaim) reason.Reason {
	return s.NotChecked("the volume " + c.Object.Spec.VolumeName + " of the claim " + c.Name + ", which was not given")
}
