package volume

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// DefaultClass returns the class that a claim gets if it names none, or nil. Of several that are
// marked as the default it takes the newest, and then the first by name.
func DefaultClass(classes []*storagev1.StorageClass) (chosen *storagev1.StorageClass) {
	for _, class := range classes {
		if !isDefault(class) {
			continue
		}
		if chosen == nil || cmp.Or(chosen.CreationTimestamp.Compare(class.CreationTimestamp.Time), cmp.Compare(class.Name, chosen.Name)) < 0 {
			chosen = class
		}
	}
	return chosen
}

func isDefault(class *storagev1.StorageClass) bool {
	return class != nil && (class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true")
}

// WaitsForConsumer reports whether the claims of a class stay unbound until the scheduler has
// picked a node for their pod.
func WaitsForConsumer(class *storagev1.StorageClass) bool {
	return class != nil && valueOr(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// Provisions reports whether a class makes volumes on demand.
func Provisions(class *storagev1.StorageClass) bool {
	return class != nil && class.Provisioner != "" && class.Provisioner != "kubernetes.io/no-provisioner"
}

// Provisioner is a storage class with what its driver publishes.
type Provisioner struct {
	Class *storagev1.StorageClass
	// Driver is the CSIDriver that has the name of the class's provisioner, if there is one.
	Driver *storagev1.CSIDriver
	// Capacities count only if the driver sets storageCapacity. Those of other classes are ignored.
	Capacities []*storagev1.CSIStorageCapacity
}

// CanProvision reports whether the scheduler would have a volume made for a claim on this node. As
// there, one capacity object must hold the whole claim: nothing is added up.
func CanProvision(claim *corev1.PersistentVolumeClaim, p Provisioner, node *corev1.Node) bool {
	return claim != nil && node != nil && p.refusal(claim, node) == ""
}

// ExplainProvision says why a volume cannot be made. It returns none exactly when [CanProvision] is
// true.
func ExplainProvision(claim *corev1.PersistentVolumeClaim, p Provisioner, node *corev1.Node) []reason.Reason {
	if claim == nil || node == nil {
		return []reason.Reason{{Code: reason.MatchesNothing}}
	}
	r := reason.Reason{Code: p.refusal(claim, node), Subject: claim.Name}
	switch r.Code {
	case "":
		return nil
	case reason.StorageClassMissing:
		r.Want = ClassName(claim)
		return []reason.Reason{r}
	case reason.ClaimOnOtherNode:
		r.Found = claim.Annotations[SelectedNode]
	case reason.ClassTopologyConflict:
		r = conflict(r.Code, claim, "", ClassRules(p.Class), node.Labels)
	case reason.InsufficientStorage:
		r.Want = amount.Text(storageIn(claim.Spec.Resources.Requests))
		largest, _ := p.largest(node)
		r.Found = largest.String()
	}
	r.Source = "StorageClass/" + p.Class.Name
	return []reason.Reason{r}
}

func (p Provisioner) refusal(claim *corev1.PersistentVolumeClaim, node *corev1.Node) reason.Code {
	selected, pinned := claim.Annotations[SelectedNode]
	size, sized := claim.Spec.Resources.Requests[corev1.ResourceStorage]
	switch {
	case p.Class == nil:
		return reason.StorageClassMissing
	case pinned && selected != node.Name:
		return reason.ClaimOnOtherNode
	case !Provisions(p.Class):
		return reason.NoVolumeToBind
	case !ClassRules(p.Class).MatchesLabels(node.Labels):
		return reason.ClassTopologyConflict
	case !sized || p.Driver == nil || !valueOr(p.Driver.Spec.StorageCapacity, false):
		return ""
	}
	if largest, found := p.largest(node); !found || largest.Cmp(amount.Tame(size)) < 0 {
		return reason.InsufficientStorage
	}
	return ""
}

// largest returns the size of the largest volume that a capacity object offers to the node.
func (p Provisioner) largest(node *corev1.Node) (size resource.Quantity, found bool) {
	for _, c := range p.Capacities {
		if c == nil || c.StorageClassName != p.Class.Name {
			continue
		}
		limit := cmp.Or(c.MaximumVolumeSize, c.Capacity)
		if limit == nil || found && size.Cmp(amount.Tame(*limit)) >= 0 {
			continue
		}
		// An invalid topology matches nothing, as in the scheduler.
		if nodes, _ := selector.FromLabelSelector(c.NodeTopology); nodes.Matches(node.Labels) {
			size, found = amount.Tame(*limit), true
		}
	}
	return size, found
}
