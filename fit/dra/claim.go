package dra

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// claim is a ResourceClaim, or the one that a template would make. It never changes.
type claim struct {
	*resourcev1.ResourceClaim
	compiled func() device.Claim
}

// newClaim keeps the object.
func newClaim(c *resourcev1.ResourceClaim) *claim {
	c.Namespace, c.ManagedFields = object.Namespace(c.Namespace), nil
	return &claim{c, sync.OnceValue(func() device.Claim { return device.CompileClaim(c) })}
}

func (c *claim) isReservedFor(pod *corev1.Pod) bool {
	return slices.ContainsFunc(c.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return r.UID == pod.UID })
}

// classes yields the name of each request or alternative, and that of its class.
func (c *claim) classes(yield func(request, class string) bool) {
	for _, r := range c.Spec.Devices.Requests {
		if r.Exactly != nil && !yield(r.Name, r.Exactly.DeviceClassName) {
			return
		}
		for _, sub := range r.FirstAvailable {
			if !yield(r.Name+"/"+sub.Name, sub.DeviceClassName) {
				return
			}
		}
	}
}

// score is [device.Result.Score] for an allocation that is made already.
func (c *claim) score(allocation *resourcev1.AllocationResult) (score int64) {
	for _, r := range c.Spec.Devices.Requests {
		for i, sub := range r.FirstAvailable {
			name := r.Name + "/" + sub.Name
			if slices.ContainsFunc(allocation.Devices.Results, func(d resourcev1.DeviceRequestAllocationResult) bool { return d.Request == name }) {
				score += int64(resourcev1.FirstAvailableDeviceRequestMaxSize - i)
			}
		}
	}
	return score
}

// bindingFailed reports whether a driver has said that it could not attach one of the claim's devices.
func (c *claim) bindingFailed(allocation *resourcev1.AllocationResult) bool {
	for _, result := range allocation.Devices.Results {
		for _, status := range c.Status.Devices {
			failed := func(condition string) bool { return meta.IsStatusConditionTrue(status.Conditions, condition) }
			if status.Driver == result.Driver && status.Pool == result.Pool && status.Device == result.Device &&
				slices.ContainsFunc(result.BindingFailureConditions, failed) {
				return true
			}
		}
	}
	return false
}

// claimName returns the name of the claim that an entry of the pod stands for. It is "" if that is
// still to be generated, or if the pod's status says that none is needed.
func claimName(pod *corev1.Pod, entry corev1.PodResourceClaim) (name string, generated bool) {
	if entry.ResourceClaimName != nil {
		return *entry.ResourceClaimName, false
	}
	for _, status := range pod.Status.ResourceClaimStatuses {
		if status.Name == entry.Name {
			return *cmp.Or(status.ResourceClaimName, new(string)), true
		}
	}
	return "", false
}

// podClaim is a claim as one pod uses it.
type podClaim struct {
	*claim
	field string
	// fromTemplate says that the claim would be the pod's own, and does not exist yet.
	fromTemplate bool
	allocation   *resourcev1.AllocationResult
}

func (c podClaim) key() types.NamespacedName { return object.Name(c.Namespace, c.Name) }

var statusInUse = &framework.Status{Code: reason.ResourceClaimUnusable, Text: "resourceclaim in use"}

// claimsOf returns those of the pod's claims that can be checked. It tells the cycle about the others.
func (p *plugin) claimsOf(c *framework.Cycle) (claims []podClaim) {
	for i, entry := range c.Pod.Spec.ResourceClaims {
		found := podClaim{field: fmt.Sprintf("spec.resourceClaims[%d]", i)}
		name, generated := claimName(c.Pod, entry)
		kind, store := kinds.ResourceClaim, &p.claims
		switch {
		case name == "" && generated:
			continue
		case name == "" && entry.ResourceClaimTemplateName != nil:
			name, kind, store, found.fromTemplate = *entry.ResourceClaimTemplateName, kinds.ResourceClaimTemplate, &p.templates, true
		}
		found.claim = store.Get(object.Name(c.Namespace, name))
		switch {
		case name == "":
			hold(c, found.field, "the entry "+entry.Name, "without resourceClaimName or resourceClaimTemplateName")
		case found.claim == nil && c.Complete(kind):
			hold(c, found.field, describe(kind, name), "missing")
		case found.claim == nil:
			notSet(c, found.field, kind, name)
		case found.DeletionTimestamp != nil && !found.fromTemplate:
			hold(c, found.field, describe(kind, name), "being deleted")
		case generated && !metav1.IsControlledBy(found.claim, c.Pod):
			hold(c, found.field, describe(kind, name), "not this pod's own")
		case p.isUsable(c, &found):
			claims = append(claims, found)
		}
	}
	return claims
}

// isUsable also finds the claim's allocation.
func (p *plugin) isUsable(c *framework.Cycle, found *podClaim) bool {
	if !found.fromTemplate {
		found.allocation = p.allocationOf(found.key())
	}
	unusable := reason.Reason{Code: reason.ResourceClaimUnusable, Field: found.field, Subject: describe(kinds.ResourceClaim, found.Name)}
	switch {
	case found.allocation == nil && c.Kubelet:
		if phase := c.Pod.Status.Phase; phase == "" || phase == corev1.PodPending {
			unusable.Want = "not allocated, and only the scheduler allocates, which never sees a pod with nodeName"
			c.Reject(&framework.Status{Code: unusable.Code, Text: "resourceclaim is not allocated"}, unusable)
		}
		return false
	case found.allocation == nil:
		return p.hasClasses(c, found)
	case len(found.Status.ReservedFor)+p.uses.Get(found.key()).reservations >= resourcev1.ResourceClaimReservedForMaxSize && !found.isReservedFor(c.Pod):
		// The scheduler finds this out only when the API server refuses the binding.
		unusable.Want = fmt.Sprintf("reserved for %d pods, which is the limit", resourcev1.ResourceClaimReservedForMaxSize)
		c.Reject(statusInUse, unusable)
		return false
	default:
		return true
	}
}

func (p *plugin) hasClasses(c *framework.Cycle, found *podClaim) bool {
	for request, name := range found.classes {
		switch {
		case name == "" || p.classes.Get(name) != nil:
			continue
		case c.Complete(kinds.DeviceClass):
			c.Reject(&framework.Status{Code: reason.DeviceClassMissing, Text: fmt.Sprintf("request %s: device class %s does not exist", request, name)},
				reason.Reason{Code: reason.DeviceClassMissing, Field: found.field, Object: found.object(), Subject: request, Want: name})
		default:
			notSet(c, found.field, kinds.DeviceClass, name)
		}
		return false
	}
	return true
}

func (c podClaim) object() string {
	if c.fromTemplate {
		return kinds.ResourceClaimTemplate.Kind + "/" + c.key().String()
	}
	return kinds.ResourceClaim.Kind + "/" + c.key().String()
}

// isUnavailable reports whether the claim's devices cannot be used on any node.
func (c podClaim) isUnavailable(r release.Release) bool {
	return newer.Follows(r, release.DRADeviceBindingConditions) && c.bindingFailed(c.allocation)
}

func describe(kind schema.GroupKind, name string) string { return kind.Kind + " " + name }

// hold keeps the pod out of the scheduler's queue.
func hold(c *framework.Cycle, field, subject, state string) {
	why := reason.Reason{Code: reason.ResourceClaimUnusable, Field: field, Subject: subject, Want: state}
	c.Hold(&framework.Status{Code: why.Code, Text: why.String()}, why)
}

func notSet(c *framework.Cycle, field string, kind schema.GroupKind, name string) {
	c.NotChecked(reason.Reason{Code: reason.NotChecked, Field: field, Subject: describe(kind, name) + ", which was not given"})
}
