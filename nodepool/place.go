package nodepool

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// Placement is the node that would be launched for one pod.
type Placement struct {
	Pool string `json:"pool"`
	// Candidates is every type that would serve, less those that AWS passes over if the pool's class is given.
	// The cloud provider launches the cheapest that it can get.
	Candidates instancetype.Candidates `json:"candidates"`
	// Requirements and Requests are those of the NodeClaim, less its list of types. Requests
	// includes the least that daemons take of any candidate.
	Requirements []Requirement       `json:"requirements"`
	Requests     corev1.ResourceList `json:"requests"`
	// NotChecked lists what the answer leaves out, such as a claim that was not given, or rules about other pods.
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
}

// Verdict is Yes for a placement that leaves nothing unchecked, and No for the zero value.
func (p Placement) Verdict() reason.Verdict {
	switch {
	case p.Pool == "":
		return reason.No
	case len(p.NotChecked) > 0:
		return reason.Unknown
	}
	return reason.Yes
}

// Place chooses as Karpenter would for a pod on an empty cluster. It gives up as few preferences as it
// must, and takes the pool of highest weight that has any type for the pod, whatever the price. The pod
// is read as the API server would store it, so a limit without a request is the request too. For any pod
// but nil, the error is a [*Refusal].
func (p *Planner) Place(pod *corev1.Pod) (Placement, error) {
	if pod == nil {
		return Placement{}, errors.New("the pod is nil")
	}
	provisioner := &p.orEmpty().provisioner
	data, requests := provisioner.PodData(pod), provisioner.RequestsOf(pod)
	o, placed := provisioner.Place(data, requests)
	if !placed {
		return Placement{}, &Refusal{cause: &provision.Refusal{Pools: provisioner.Pools, Pod: data, Requests: requests}}
	}
	others := provision.UncheckedTopology(&pod.Spec)
	if len(others) == 0 {
		others = provisioner.UncheckedPods(pod, &o)
	}
	return Placement{
		Pool:         o.Pool.Name,
		Candidates:   candidatesOf(o.Pool, o.Types),
		Requirements: requirementsOf(o.Expressions()),
		Requests:     o.LeastOverhead().Add(requests).List(),
		NotChecked:   distinct.Append(nil, slices.Concat(data.NotChecked, others, o.Pool.Unchecked(o.Requirements))...),
	}, nil
}
