package nodepool

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool/internal/pack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
)

// PackOptions names the nodes that fill before any is bought. The zero value names none.
type PackOptions struct {
	// Cluster holds the existing nodes, and the pods that count for affinity and spread. Setting it
	// is the same as calling [Planner.WithCluster] first. A pool's node
	// that is still starting counts without the taints that it will lose.
	Cluster *fit.Cluster
	// InFlight holds the claims that are ordered, with their pods, but are not yet in Cluster or in
	// their pool's status. They count against its limits. One without a name is called
	// in-flight-N, after its index.
	InFlight []Claim
}

// Plan is the machines to buy, and the place of each pod. It points to the caller's pods.
type Plan struct {
	Claims []Claim `json:"claims"`
	// Price is the hourly sum over Claims. It leaves out those whose price is unknown, and
	// PriceUnknown says that there are some.
	Price        float64 `json:"price"`
	PriceUnknown bool    `json:"priceUnknown,omitempty"`
	// Bindings lists every pod that has a place. Once all claims are nodes, the scheduler's filters
	// accept the pods one by one in this order.
	Bindings []Binding `json:"bindings"`
	// Unplaced lists the other pods in the order given, and Refusals[i] says why of Unplaced[i].
	Unplaced []*corev1.Pod `json:"unplaced,omitempty"`
	Refusals []*Refusal    `json:"refusals,omitempty"`
	// NotChecked lists what the plan leaves out for some pod, such as a claim that was not given.
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
}

// Verdict is No if some pod is sure to have no place, Yes if all have one and nothing is left unchecked,
// and else Unknown.
func (p Plan) Verdict() reason.Verdict {
	switch {
	case slices.ContainsFunc(slices.Compact(slices.Clone(p.Refusals)), func(r *Refusal) bool { return r.Verdict() == reason.No }):
		return reason.No
	case len(p.Refusals)+len(p.NotChecked) > 0:
		return reason.Unknown
	}
	return reason.Yes
}

// Binding is a pod and its node.
type Binding struct {
	Pod *corev1.Pod `json:"pod"`
	// Node is the name of one of the plan's claims if New is set, and otherwise that of an existing
	// node or of a claim in flight.
	Node string `json:"node"`
	New  bool   `json:"new,omitempty"`
}

// Pack places the pods on the nodes of the options, and plans the cheapest machines that it can find
// for the rest. Each keeps the pool and the preferences that [Planner.Place] gives it, as far as the
// pool's limits and the required rules about other pods allow. Preferred affinity and spread hold
// too, unless a pod would then have no place. Pods are read as the API server would store
// them. They need no names, and one pointer may stand for many replicas. A reason calls another pod of
// the plan NAME#N, after its index.
//
// A pod without a place is not an error. A nil pod is, as is a claim in flight that [Planner.Node]
// refuses or whose name is taken, and the end of the context.
func (p *Planner) Pack(ctx context.Context, pods []*corev1.Pod, options PackOptions) (Plan, error) {
	if i := slices.Index(pods, nil); i >= 0 {
		return Plan{}, field.Required(field.NewPath("pods").Index(i), "the pod is nil")
	}
	if ctx == nil {
		ctx = context.Background()
	}
	p = p.WithCluster(options.Cluster)
	p.countClusterNodes()
	inFlight, err := p.inFlight(options.InFlight)
	if err != nil {
		return Plan{}, err
	}
	starting := state.StartingIn(&p.provisioner, p.starting())
	results, err := pack.Pack(ctx, &p.provisioner, pods, starting, inFlight)
	if err != nil {
		return Plan{}, err
	}
	return planOf(pods, results), nil
}

func planOf(pods []*corev1.Pod, results pack.Results) Plan {
	plan := Plan{Bindings: make([]Binding, len(results.Order)), NotChecked: results.NotChecked}
	for at, i := range results.Order {
		o := results.Outcomes[i]
		plan.Bindings[at] = Binding{Pod: pods[i], Node: o.Node(), New: o.Claim != nil}
	}
	for _, claim := range results.Claims {
		plan.Claims = append(plan.Claims, claimOf(claim))
		plan.Price += claim.Offer.Price
		plan.PriceUnknown = plan.PriceUnknown || claim.Offer.PriceUnknown
	}
	refusals := map[*provision.Refusal]*Refusal{} // replicas share one
	for i, o := range results.Outcomes {
		cause := o.Refusal
		if cause == nil {
			continue
		}
		if refusals[cause] == nil {
			refusals[cause] = &Refusal{cause: cause}
		}
		plan.Unplaced, plan.Refusals = append(plan.Unplaced, pods[i]), append(plan.Refusals, refusals[cause])
	}
	return plan
}
