package nodepool

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool/internal/disruption"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
)

// Snapshot is a cluster at one moment, with its objects as stored. Their order does not matter.
type Snapshot struct {
	Nodes []*corev1.Node
	// Pods holds those of DaemonSets and the pending ones too.
	Pods []*corev1.Pod
	// Namespaces are needed only for the namespaceSelector of pod affinity.
	Namespaces []*corev1.Namespace
	// PodDisruptionBudgets are read by status.disruptionsAllowed.
	PodDisruptionBudgets []policyv1.PodDisruptionBudget
	// LastPodEvent holds, by node name, the time from which consolidateAfter counts. For other nodes it
	// comes from their NodeClaim in [Config.Objects], or else is the latest that the node and its pods show.
	LastPodEvent map[string]time.Time
}

// ConsolidateOptions holds Karpenter's settings. The zero value is its default.
type ConsolidateOptions struct {
	// SpotToSpot is the feature gate SpotToSpotConsolidation.
	SpotToSpot bool
}

// Consolidation is one round of savings. Its actions together stay within the pools' budgets, and
// move no pod twice. Another round may find more.
type Consolidation struct {
	// Actions are in the order in which they were checked: each assumes those before it.
	Actions []Action `json:"actions,omitempty"`
	// Savings is the sum of the actions' savings, per hour.
	Savings float64 `json:"savings"`
	// Kept lists every other node, sorted by name, with why it stays.
	Kept []fit.NodeReasons `json:"kept,omitempty"`
}

// Action removes some nodes, and launches at most one.
type Action struct {
	// Nodes are the ones that go, sorted.
	Nodes []string `json:"nodes"`
	// Empty says that the node has no pod to move, so that its pool's budgets count it as Empty.
	Empty bool `json:"empty,omitempty"`
	// Replacement is nil if the other nodes take all the pods.
	Replacement *Replacement `json:"replacement,omitempty"`
	// Moves is in an order in which the scheduler's filters accept each pod, once Nodes are gone.
	Moves []Move `json:"moves,omitempty"`
	// Savings is per hour. It leaves out any node whose price is unknown, which sets PriceUnknown.
	Savings      float64 `json:"savings"`
	PriceUnknown bool    `json:"priceUnknown,omitempty"`
	// NotChecked lists what the action leaves out, such as a pod's volumes. Object names the pod or node.
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
}

// Move is a pod, and a node that takes it. The scheduler may choose another.
type Move struct {
	Pod  types.NamespacedName `json:"pod"`
	From string               `json:"from"`
	To   string               `json:"to"`
}

// Replacement is a node to launch.
type Replacement struct {
	Pool         string                `json:"pool"`
	InstanceType string                `json:"instanceType"`
	Offering     instancetype.Offering `json:"offering"`
	// Node is how it would look. Its name is made up, and is the To of the pods that move there.
	Node *corev1.Node `json:"node"`
}

// Consolidate returns which nodes can go at the given time, or give way to a cheaper one, and why the
// others stay. What may go follows Karpenter's rules: consolidationPolicy, consolidateAfter,
// karpenter.sh/do-not-disrupt, PodDisruptionBudgets and the pool's own budgets. Where pods can go
// follows [fit.Cluster.Check], and a pod keeps each preference about other pods that a new node would
// meet. Karpenter makes one move at a time, and may choose others than these.
//
// It fails on a nil or repeated node or pod, on a PodDisruptionBudget whose selector is invalid, and
// with the context's error once that is done.
func (p *Planner) Consolidate(ctx context.Context, snapshot Snapshot, now time.Time, options ConsolidateOptions) (Consolidation, error) {
	if ctx == nil {
		ctx = context.Background()
	}
	p = p.orEmpty()
	settings := p.disruptionOptions()
	settings.SpotToSpot = options.SpotToSpot
	actions, kept, err := disruption.Consolidate(ctx, &p.provisioner, disruption.Snapshot(snapshot), now, settings)
	if err != nil {
		return Consolidation{}, err
	}
	result := Consolidation{Kept: kept}
	for _, a := range actions {
		moves := convert(a.Moves, func(m disruption.Move) Move { return Move(m) })
		result.Actions = append(result.Actions, Action{
			Nodes: a.Nodes, Empty: a.Empty, Replacement: (*Replacement)(a.Replacement), Moves: moves, Savings: a.Savings, PriceUnknown: a.PriceUnknown, NotChecked: a.NotChecked,
		})
		result.Savings += a.Savings
	}
	return result, nil
}

func (p *Planner) disruptionOptions() disruption.Options {
	options := disruption.Options{Settings: make(map[string]disruption.Settings, len(p.pools)), Claims: p.histories}
	for name, pool := range p.pools {
		options.Settings[name] = disruptionOf(pool)
	}
	return options
}

func disruptionOf(pool *NodePool) disruption.Settings {
	d, path := cmp.Or(pool.Spec.Disruption, new(Disruption)), field.NewPath("spec", "disruption")
	s := disruption.Settings{
		Hash: state.HashOf(pool.Annotations), ExpireAfter: *cmp.Or(pool.Spec.Template.Spec.ExpireAfter, new(string)),
		Static: pool.Spec.Replicas != nil, Policy: string(d.ConsolidationPolicy), ConsolidateAfter: d.ConsolidateAfter,
		Budgets: convert(d.Budgets, func(b Budget) disruption.Budget { return disruption.Budget(b) }),
	}
	if errs := validatePolicy(d.ConsolidationPolicy, path); len(errs) > 0 {
		s.InvalidPolicy = errs[0]
	}
	if errs := validateBudgets(d.Budgets, path); len(errs) > 0 {
		s.InvalidBudget = errs[0]
	}
	return s
}
