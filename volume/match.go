package volume

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// Match picks the volume that the scheduler would bind to a claim on this node: the one whose
// claimRef reserves it for the claim, or else the smallest that suits, and the first of equals. If
// the node cannot reach the reserved one, there is none. The result is one of the given pointers.
//
// With a nil node it asks as the PV controller does for a claim that binds at once. That ignores
// node affinity, and prefers the volumes with the fewest access modes to all others.
func Match(claim *corev1.PersistentVolumeClaim, volumes []*corev1.PersistentVolume, node *corev1.Node) (best *corev1.PersistentVolume, ok bool) {
	if claim == nil {
		return nil, false
	}
	r := newRequest(claim, node)
	for _, pv := range volumes {
		// Most of a cluster's volumes are bound to other claims.
		if pv == nil || pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.Name != claim.Name {
			continue
		}
		switch faults := r.faults(pv, true); {
		case node != nil && r.reserves(pv) && faults == unreachable:
			return nil, false
		case node != nil && r.reserves(pv) && faults == 0:
			return pv, true
		case faults == 0 && (best == nil || r.prefers(pv, best)):
			best = pv
		}
	}
	return best, best != nil
}

// Suits reports whether a volume could be bound to a claim on this node, which may be nil as in
// [Match]. A volume that is reserved for the claim need not have its class or its labels.
func Suits(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, node *corev1.Node) bool {
	_, ok := Match(claim, []*corev1.PersistentVolume{pv}, node)
	return ok
}

// Explain says why a volume does not suit a claim. It returns none exactly when [Suits] is true.
func Explain(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, node *corev1.Node) []reason.Reason {
	if claim == nil || pv == nil {
		return []reason.Reason{{Code: reason.MatchesNothing}}
	}
	r := newRequest(claim, node)
	var reasons []reason.Reason
	for faults := r.faults(pv, false); faults != 0; faults &= faults - 1 {
		reasons = append(reasons, r.explain(faults&-faults, pv)...)
	}
	return reasons
}

// request is a claim, read once for all the volumes that it is tried against.
type request struct {
	claim    *corev1.PersistentVolumeClaim
	node     *corev1.Node
	size     resource.Quantity
	class    string
	selector selector.Selector
	invalid  error // of the selector
}

func newRequest(claim *corev1.PersistentVolumeClaim, node *corev1.Node) request {
	r := request{claim: claim, node: node, size: storageIn(claim.Spec.Resources.Requests), class: ClassName(claim), selector: selector.Everything()}
	if claim.Spec.Selector != nil {
		r.selector, r.invalid = selector.FromLabelSelector(claim.Spec.Selector)
	}
	return r
}

// fault is a set of the ways in which a volume fails a claim.
type fault uint16

const (
	reservedForAnother fault = 1 << iota
	deleted
	notAvailable
	otherClass
	otherVolumeMode
	otherAttributesClass
	lacksAccessMode
	otherLabels
	tooSmall
	unreachable
)

func (f fault) when(found bool) fault {
	if found {
		return f
	}
	return 0
}

// faults tests a volume. If any will do, it spares the costly tests once one is found.
func (r *request) faults(pv *corev1.PersistentVolume, anyWillDo bool) fault {
	want, have, reserved := &r.claim.Spec, &pv.Spec, r.reserves(pv)
	f := reservedForAnother.when(have.ClaimRef != nil && !reserved) |
		deleted.when(pv.DeletionTimestamp != nil) |
		notAvailable.when(have.ClaimRef == nil && pv.Status.Phase != corev1.VolumeAvailable)
	if f != 0 && anyWillDo {
		return f
	}
	// The scheduler takes a reserved volume whatever its access modes. The PV controller does not.
	f |= otherClass.when(!reserved && ClassOf(pv) != r.class) |
		otherVolumeMode.when(volumeMode(want.VolumeMode) != volumeMode(have.VolumeMode)) |
		otherAttributesClass.when(valueOr(want.VolumeAttributesClassName, "") != valueOr(have.VolumeAttributesClassName, "")) |
		lacksAccessMode.when((!reserved || r.node == nil) && !containsAll(have.AccessModes, want.AccessModes)) |
		otherLabels.when(r.invalid != nil || !reserved && !r.selector.Matches(pv.Labels))
	if f != 0 && anyWillDo {
		return f
	}
	f |= unreachable.when(r.node != nil && !nodeterm.MatchesAny(requiredAffinity(pv), "", r.node.Labels))
	// A reserved volume that is large enough ends the search, even if it is out of reach.
	if f != 0 && anyWillDo && !reserved {
		return f
	}
	return f | tooSmall.when(amount.Compare(storageIn(have.Capacity), r.size) < 0)
}

func (r *request) reserves(pv *corev1.PersistentVolume) bool {
	ref := pv.Spec.ClaimRef
	return ref != nil && ref.Name == r.claim.Name && ref.Namespace == r.claim.Namespace && (ref.UID == "" || ref.UID == r.claim.UID)
}

// prefers reports whether pv is a better choice than best. Both suit.
func (r *request) prefers(pv, best *corev1.PersistentVolume) bool {
	if r.node == nil {
		if ours, theirs := countDistinct(pv.Spec.AccessModes), countDistinct(best.Spec.AccessModes); ours != theirs {
			return ours < theirs
		}
	}
	return !r.reserves(best) && (r.reserves(pv) || amount.Compare(storageIn(pv.Spec.Capacity), storageIn(best.Spec.Capacity)) < 0)
}

func (r *request) explain(f fault, pv *corev1.PersistentVolume) []reason.Reason {
	want, have, object := &r.claim.Spec, &pv.Spec, "PersistentVolume/"+pv.Name
	unavailable := func(why string) []reason.Reason {
		return []reason.Reason{{Code: reason.VolumeUnavailable, Object: object, Found: why}}
	}
	mismatch := func(field, subject, want, found string) []reason.Reason {
		return []reason.Reason{{Code: reason.VolumeMismatch, Field: field, Object: object, Subject: subject, Want: cmp.Or(want, `""`), Found: cmp.Or(found, `""`)}}
	}
	switch f {
	case reservedForAnother:
		return unavailable("reserved for another claim")
	case deleted:
		return unavailable("being deleted")
	case notAvailable:
		return unavailable(cmp.Or(string(pv.Status.Phase), "without a phase"))
	case otherClass:
		return mismatch("spec.storageClassName", "storage class", r.class, ClassOf(pv))
	case otherVolumeMode:
		return mismatch("spec.volumeMode", "volume mode", string(volumeMode(want.VolumeMode)), string(volumeMode(have.VolumeMode)))
	case otherAttributesClass:
		return mismatch("spec.volumeAttributesClassName", "attributes class", valueOr(want.VolumeAttributesClassName, ""), valueOr(have.VolumeAttributesClassName, ""))
	case lacksAccessMode:
		return mismatch("spec.accessModes", "access modes", fmt.Sprint(want.AccessModes), fmt.Sprint(have.AccessModes))
	case otherLabels:
		return r.explainLabels(pv, object)
	case tooSmall:
		return mismatch("spec.resources.requests[storage]", "size", amount.Text(r.size), amount.Text(storageIn(have.Capacity)))
	}
	return []reason.Reason{conflict(reason.VolumeNodeConflict, r.claim, object, NodeRules(pv), r.node.Labels)}
}

func (r *request) explainLabels(pv *corev1.PersistentVolume, object string) []reason.Reason {
	if r.invalid != nil {
		reasons := reason.Of(r.invalid)
		for i := range reasons {
			reasons[i].Field = "spec.selector." + reasons[i].Field
		}
		return reasons
	}
	reasons := r.selector.Explain(pv.Labels)
	for i := range reasons {
		reasons[i].Field, reasons[i].Object = "spec.selector", object
	}
	return reasons
}

func volumeMode(mode *corev1.PersistentVolumeMode) corev1.PersistentVolumeMode {
	return valueOr(mode, corev1.PersistentVolumeFilesystem)
}

func storageIn(list corev1.ResourceList) resource.Quantity {
	return amount.Tame(list[corev1.ResourceStorage])
}

func containsAll(have, want []corev1.PersistentVolumeAccessMode) bool {
	return !slices.ContainsFunc(want, func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(have, mode) })
}

func countDistinct(modes []corev1.PersistentVolumeAccessMode) (n int) {
	for i, mode := range modes {
		if !slices.Contains(modes[:i], mode) {
			n++
		}
	}
	return n
}
