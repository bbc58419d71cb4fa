package nodepool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/unchecked"
	"github.com/kubematch/kubematch/reason"
)

// PackOptions names the nodes that fill before any is bought. The zero value names none.
type PackOptions struct {
	// Cluster holds the existing nodes, and the pods that count for affinity and spread. Pack works
	// on a copy.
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
	// NotChecked lists what the plan leaves out for some pod, such as its volumes.
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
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
// pool's limits and the required rules about other pods allow. Pods are as stored, or as
// limits.Admit returns them; they need no names, and one pointer may stand for many replicas.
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
	// Few running pods repel others from a whole zone, so a pod is tied to one only once that has
	// been seen to matter.
	wary := map[int]bool{}
	for round := 1; ; round++ {
		k := &packing{Planner: p.orEmpty(), ctx: ctx, pods: pods, fates: make([]fate, len(pods)), names: map[string]bool{}, budgets: map[*pool]budget{}}
		repelled, err := k.run(options, wary)
		if err != nil {
			return Plan{}, err
		}
		if len(repelled) == 0 || round == maxPackRounds {
			return k.plan(), nil
		}
		for _, c := range repelled {
			wary[c.members[0]] = true
		}
	}
}

const maxPackRounds = 3

// packing is one run of Pack. It knows pods by their place in the input.
type packing struct {
	*Planner
	ctx   context.Context
	pods  []*corev1.Pod
	fates []fate

	cohorts []*cohort
	// inhabited is set if there are nodes or pods besides those of the plan.
	inhabited bool
	// selectsDaemons is set if a pod's rules would count the daemons of the new nodes.
	selectsDaemons bool
	names          map[string]bool // of nodes and claims
	budgets        map[*pool]budget
	purchases      []*purchase
	// sequence lists the pods whose order of binding matters.
	sequence []int
}

// fate is what has become of a pod. One field is set in the end.
type fate struct {
	existing string
	purchase *purchase
	refusal  *Refusal
}

// run decides the domains of the pods that relate to others, buys machines, and tries the result. It
// returns the cohorts for which it would help to be wary.
func (k *packing) run(options PackOptions, wary map[int]bool) (repelled []*cohort, err error) {
	for _, p := range k.pools {
		k.budgets[p] = p.budget
	}
	r, err := k.newDryRun(options)
	if err != nil {
		return nil, err
	}
	if err := k.formCohorts(); err != nil {
		return nil, err
	}
	k.relateCohorts(options.Cluster != nil, wary)
	if err := k.procure(r.assign()); err != nil {
		return nil, err
	}
	repelled = r.verify()
	return repelled, k.ctx.Err()
}

func (k *packing) plan() Plan {
	var plan Plan
	sequenced := make([]bool, len(k.pods))
	for _, i := range k.sequence {
		sequenced[i] = true
	}
	for i, f := range k.fates {
		if f.refusal != nil {
			plan.Unplaced, plan.Refusals = append(plan.Unplaced, k.pods[i]), append(plan.Refusals, f.refusal)
		}
	}
	plan.Bindings = slices.Grow(plan.Bindings, len(k.pods)-len(plan.Unplaced))
	bind := func(i int) {
		if f := k.fates[i]; f.purchase != nil {
			f.purchase.claim.Pods = append(f.purchase.claim.Pods, k.pods[i])
			plan.Bindings = append(plan.Bindings, Binding{k.pods[i], f.purchase.claim.Name, true})
		} else if f.refusal == nil {
			plan.Bindings = append(plan.Bindings, Binding{Pod: k.pods[i], Node: f.existing})
		}
	}
	for i := range k.pods {
		if !sequenced[i] {
			bind(i)
		}
	}
	for _, i := range k.sequence {
		bind(i)
	}
	for _, bought := range k.purchases {
		plan.Claims = append(plan.Claims, bought.claim)
		plan.Price += bought.offer.Price
		plan.PriceUnknown = plan.PriceUnknown || bought.offer.PriceUnknown
	}
	plan.NotChecked = k.notChecked()
	return plan
}

func (k *packing) notChecked() []reason.Reason {
	var parts unchecked.Parts
	for _, pod := range k.pods {
		parts |= unchecked.In(&pod.Spec)
	}
	reasons := omissions(parts.Reasons())
	reasons.addIf(k.selectsDaemons && len(k.purchases) > 0, "daemons", "affinity and spread rules that select the daemons of new nodes")
	for _, bought := range k.purchases {
		for _, r := range bought.pool.uncheckedLabels(bought.rules) {
			if !slices.Contains(reasons, r) {
				reasons = append(reasons, r)
			}
		}
	}
	return reasons
}

// nameClaims gives each purchase its claim, under a name that no other node has.
func (k *packing) nameClaims() {
	counts := map[*pool]int{}
	for _, bought := range k.purchases {
		name := ""
		for name == "" || k.names[name] {
			counts[bought.pool]++
			// A hostname label has at most 63 characters.
			name = fmt.Sprintf("%s-%d", strings.TrimRight(fmt.Sprintf("%.50s", bought.pool.Name), "."), counts[bought.pool])
		}
		k.names[name] = true
		bought.claim = bought.describe(name)
	}
}
