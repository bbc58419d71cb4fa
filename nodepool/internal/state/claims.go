package state

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// HashAnnotation is on a pool, and on each claim and node as it was when they were launched.
const HashAnnotation = provision.Group + "/nodepool-hash"

// DefaultExpireAfter is the lifetime of a node whose pool sets none.
const DefaultExpireAfter = "720h"

// Hash is Karpenter's digest of a pool's template, and the version of its algorithm.
type Hash struct{ Value, Version string }

// HashOf reads an object's annotations.
func HashOf(annotations map[string]string) Hash {
	return Hash{annotations[HashAnnotation], annotations[HashAnnotation+"-version"]}
}

// History is what a NodeClaim tells of its node that the node does not. The zero value tells nothing.
type History struct {
	Hash Hash
	// LastPodEvent is when consolidateAfter began to count.
	Created, LastPodEvent time.Time
	// Terminating says that the cloud has been told to end the machine, and Rebooted that its last reboot is over.
	Deleting, Terminating, Rebooting, Rebooted bool
	// ExpireAfter is a duration, or Never.
	ExpireAfter string
	// Drifted is the reason for which Karpenter has marked the claim so.
	Drifted string
}

// Histories holds them by the node's name, and by its provider ID.
type Histories map[string]History

// Of returns the history of a node.
func (h Histories) Of(node *corev1.Node) History {
	return cmp.Or(h[node.Spec.ProviderID], h[node.Name])
}

// Histories returns those of the claims that have been launched.
func (o *Objects) Histories() Histories {
	all := Histories{}
	for _, claim := range o.Claims {
		h := History{
			Hash: HashOf(claim.Annotations), Created: claim.CreationTimestamp.Time, Deleting: claim.DeletionTimestamp != nil,
			LastPodEvent: cmp.Or(claim.Status.LastPodEventTime.Time, claim.holding("Initialized").LastTransitionTime.Time),
			Terminating:  meta.IsStatusConditionTrue(claim.Status.Conditions, "InstanceTerminating"),
			Rebooting:    meta.IsStatusConditionTrue(claim.Status.Conditions, "Rebooting"),
			Drifted:      claim.holding("Drifted").Reason, ExpireAfter: cmp.Or(claim.Spec.ExpireAfter, DefaultExpireAfter),
		}
		if c := meta.FindStatusCondition(claim.Status.Conditions, "Rebooting"); c != nil {
			h.Rebooted = c.Status == metav1.ConditionFalse && c.Reason == "RebootSucceeded"
		}
		all[claim.Status.NodeName], all[claim.Status.ProviderID] = h, h
	}
	delete(all, "")
	return all
}

// holding returns a condition that is true, and else the zero value.
func (c *NodeClaim) holding(condition string) metav1.Condition {
	if found := meta.FindStatusCondition(c.Status.Conditions, condition); found != nil && found.Status == metav1.ConditionTrue {
		return *found
	}
	return metav1.Condition{}
}
