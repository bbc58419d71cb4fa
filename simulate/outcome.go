package simulate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/reason"
)

// Outcome is how a change ends, once no controller has anything left to do.
type Outcome struct {
	// Completes says, for [World.Apply], that the server takes every manifest, and that their workloads run
	// in full on their new templates; for [World.Drain] and [World.Upgrade], that every pod to evict is gone,
	// placed again or not; and for [World.Lose], that every workload has replaced the pods that it lost.
	//
	// If chance decides, it is Unknown, and the rest of the outcome is that of an order in which it stalls.
	Completes reason.Verdict `json:"completes"`
	// Result says that the change completes, and that no workload or pod ends up worse than it was.
	Result reason.Verdict `json:"result"`
	// Workloads has each one that was applied, or had a pod on the nodes, by namespace and name.
	Workloads []Status `json:"workloads"`
	// Stalls says, for each workload or other object that does not get to its end, why not.
	Stalls []Stall `json:"stalls,omitempty"`
	// Displaced says the same for the other workloads that end up with fewer pods placed or ready.
	Displaced []Stall `json:"displaced,omitempty"`
	// StalledAt is the node at which an upgrade stops. LeastSurge is the least with which it finishes, if any does.
	StalledAt  string `json:"stalledAt,omitempty"`
	LeastSurge *int   `json:"leastSurge,omitempty"`
	// Losses names the pods that are preempted, that nothing makes again, or that lose data.
	Losses []reason.Reason `json:"losses,omitempty"`
	// Bill says where the pods go that the change moves or makes.
	Bill Bill `json:"bill"`
	// NotChecked lists what Completes depends on. Result also depends on that of the Bill.
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
	// Warnings are about the applied objects, which Object names.
	Warnings []reason.Reason `json:"warnings,omitempty"`
	// After is the cluster at the end, with the machines of the bill.
	After *World `json:"-"`
}

// Ref names an object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String returns the kind and the name, as in "Deployment shop/web".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Status counts the pods of one workload.
type Status struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Desired is its replicas, within the bounds of its autoscaler. That of a DaemonSet is its nodes.
	Desired int `json:"desired"`
	// Running counts the pods that have started on a node, or that only wait there for a disk to attach.
	Running int `json:"running"`
	// Updated counts the started pods of the current template.
	Updated int `json:"updated"`
}

// Stall is a workload that does not get to its end.
type Stall struct {
	Ref
	// Pod names the pod that is stuck: it waits for a node, is not ready, or cannot be evicted. It is
	// empty if the server refuses to create the pod, or if the workload's own settings stop it.
	Pod string `json:"pod,omitempty"`
	// Message is that of the scheduler or the API server, and Reasons its causes.
	Message string          `json:"message,omitempty"`
	Reasons []reason.Reason `json:"reasons,omitempty"`
	// Holds is what keeps the old pods in place: the strategy, or a disruption budget.
	Holds []reason.Reason `json:"holds,omitempty"`
	Fixes []Fix           `json:"fixes,omitempty"`
}

// Fix is a change that was tried on all the replicas of a workload, through admission and
// scheduling. Its edits are of the objects as they were given. Advice that is no patch, such as one
// more node, has none.
type Fix struct {
	// Summary says what to do, and how many replicas that places if not all.
	Summary string `json:"summary"`
	reason.Fix
	// Places is how many replicas then run on the current template, of Of that should.
	Places int `json:"places"`
	Of     int `json:"of"`
	// Live says that the API server would take the edits as patches of stored objects. If not, they
	// are changes to make in the manifests.
	Live bool `json:"live,omitempty"`
	// Delete names the pods to delete after the edits, as their controller would not replace them.
	Delete []string `json:"delete,omitempty"`
	// Recreate says that the workload must be deleted before its manifest is applied.
	Recreate bool `json:"recreate,omitempty"`
	// Note says what else to know, such as why an object cannot be patched.
	Note string `json:"note,omitempty"`
}

// Bill says where the pods go that had no node, and what has to be bought for them.
type Bill struct {
	OnExistingNodes int        `json:"onExistingNodes"`
	OnNewNodes      int        `json:"onNewNodes"`
	Machines        []Machines `json:"machines"`
	// Price is per hour. It leaves out the machines whose price is unknown, which set PriceUnknown.
	Price        float64         `json:"price"`
	PriceUnknown bool            `json:"priceUnknown,omitempty"`
	Unplaced     []Shortfall     `json:"unplaced,omitempty"`
	NotChecked   []reason.Reason `json:"notChecked,omitempty"`
}

// Machines is Count machines of one type, place and load. The other fields describe one of them.
type Machines struct {
	Count        int                   `json:"count"`
	Pool         string                `json:"pool"`
	InstanceType string                `json:"instanceType"`
	Offering     instancetype.Offering `json:"offering"`
	// Requests includes those of the daemons.
	Requests    corev1.ResourceList `json:"requests"`
	Allocatable corev1.ResourceList `json:"allocatable"`
	// Pods counts those that it is bought for, by workload, as namespace/name.
	Pods map[string]int `json:"pods"`
}

// Shortfall is the replicas of one workload that get no place, and why the first does not.
type Shortfall struct {
	Ref
	Replicas int `json:"replicas"`
	// Nodes are those on which the pod of a DaemonSet waits, sorted.
	Nodes   []string        `json:"nodes,omitempty"`
	Message string          `json:"message"`
	Reasons []reason.Reason `json:"reasons,omitempty"`
}
