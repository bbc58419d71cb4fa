package simulate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// Fate is what becomes of one pod.
type Fate string

// The fates of a pod.
const (
	// Fits means that a node that exists takes the pod.
	Fits Fate = "fits"
	// Provisions means that a pool would launch a node for it.
	Provisions Fate = "provisions"
	// Pending means that it waits, or runs only by preempting others.
	Pending Fate = "pending"
	// Refused means that the API server does not take it, or its workload.
	Refused Fate = "refused"
)

// Assessment is the answer for one workload, or for one pod that waits for a node.
type Assessment struct {
	Ref
	// Group tells apart the pod templates of an object that has several, such as a RayCluster.
	Group string `json:"group,omitempty"`
	// Result says whether all its replicas run and are ready, on its current template.
	Result reason.Verdict `json:"runs"`
	// Applied says that a manifest makes or changes it. Displaced says that the manifests leave it worse than it was.
	Applied   bool `json:"applied,omitempty"`
	Displaced bool `json:"displaced,omitempty"`
	// Verdict is the fate of one more pod, before the other workloads add theirs. That of a rollout
	// that stalls is the fate of the pod that is stuck.
	Verdict  Fate `json:"verdict"`
	Replicas int  `json:"replicas"`
	// Bound is how many of the replicas have a node already.
	Bound int `json:"bound,omitempty"`
	// Healthy says that the workload runs in full as it is, and has nothing to do.
	Healthy bool `json:"healthy,omitempty"`
	// Owner is the workload that made this pod, if that is assessed too.
	Owner *Ref `json:"owner,omitempty"`
	// SameAs names a sibling pod whose assessment holds the details.
	SameAs string `json:"sameAs,omitempty"`

	Admission  *Admission        `json:"admission,omitempty"`
	Nodes      *OnNodes          `json:"nodes,omitempty"`
	Preemption *Preemption       `json:"preemption,omitempty"`
	NewNode    *NewNode          `json:"newNode,omitempty"`
	NoNewNode  *nodepool.Refusal `json:"noNewNode,omitempty"`
	// NotReady says why a pod that has a node is not ready.
	NotReady []reason.Reason `json:"notReady,omitempty"`
	// RecordedMessage is what the real scheduler wrote on a pending pod, if Nodes.Message differs. For a
	// workload it is the refusal of a pod that its conditions record.
	RecordedMessage string `json:"recordedMessage,omitempty"`

	// Rollout is set if the workload has pods of an older template.
	Rollout *Rollout `json:"rollout,omitempty"`
	// Unplaced is set if some replicas get no place, when all workloads add theirs.
	Unplaced *Shortfall `json:"unplaced,omitempty"`

	Fixes      []Fix           `json:"fixes,omitempty"`
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
	Warnings   []reason.Reason `json:"warnings,omitempty"`
}

// Runs reports whether nothing is known to keep any of the replicas from running on the current template.
// That does not mean Yes: see Result.
func (a *Assessment) Runs() bool { return a != nil && a.Result != reason.No }

// Rollout is how the change to a new template ends. Its fields are those of [Status] and [Stall].
type Rollout struct {
	Completes reason.Verdict  `json:"completes"`
	Desired   int             `json:"desired"`
	Running   int             `json:"running"`
	Updated   int             `json:"updated"`
	Pod       string          `json:"pod,omitempty"`
	Holds     []reason.Reason `json:"holds,omitempty"`
}

// Admission is what the API server makes of a pod.
type Admission struct {
	Requests corev1.ResourceList `json:"requests,omitempty"`
	QOS      corev1.PodQOSClass  `json:"qos,omitempty"`
	Priority int32               `json:"priority,omitempty"`
	// Defaults are the requests and limits that the author did not write.
	Defaults []limits.Value `json:"defaults,omitempty"`
	// Refusal is the server's message.
	Refusal string          `json:"refusal,omitempty"`
	Reasons []reason.Reason `json:"reasons,omitempty"`
}

// OnNodes is how one pod fares on the nodes that exist.
type OnNodes struct {
	Fit   int `json:"fit"`
	Total int `json:"total"`
	// Best holds the first nodes of the scheduler's ranking.
	Best []fit.NodeScore `json:"best,omitempty"`
	// Room is how many new replicas fit together.
	Room int `json:"room"`

	// Message is the scheduler's, when no node fits.
	Message string             `json:"message,omitempty"`
	Reasons []fit.CommonReason `json:"reasons,omitempty"`
	// Nearest holds the nodes on which the fewest rules fail.
	Nearest []fit.NodeReasons `json:"nearest,omitempty"`
}

// Preemption is a [fit.Preemption], with each victim as namespace/name.
type Preemption struct {
	Node             string   `json:"node"`
	Victims          []string `json:"victims"`
	BudgetViolations int      `json:"budgetViolations,omitempty"`
}

// NewNode is the machine that would be bought for one pod. Without a catalog it names only the pool.
type NewNode struct {
	Pool         string                `json:"pool"`
	InstanceType string                `json:"instanceType,omitempty"`
	Offering     instancetype.Offering `json:"offering,omitzero"`
	// Types holds the cheapest of the TypeCount types that would serve, cheapest first.
	Types     []string `json:"types"`
	TypeCount int      `json:"typeCount"`
	// InFlight names a node that is starting already and will take the pod, so that none is bought.
	InFlight string `json:"inFlight,omitempty"`
}
