package pack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/unchecked"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
)

// Options names the nodes that fill before any is bought.
type Options struct {
	Cluster *fit.Cluster
	// Starting may be in Cluster already, and their pools have counted them.
	Starting []*state.Machine
	InFlight []InFlight
}

// InFlight is a machine that is ordered, with the pods that it is for.
type InFlight struct {
	Pool *provision.Pool
	Type int
	Node *corev1.Node
	Pods []*corev1.Pod
}

// Results is a plan.
type Results struct {
	Claims []*NodeClaim
	// Bindings is in an order in which the scheduler's filters accept the pods.
	Bindings []Binding
	// Refusals has an entry for each pod, which is nil if it has a place.
	Refusals   []*provision.Refusal
	NotChecked []reason.Reason
}

// Binding is a pod and its node, which is one of the claims if New is set.
type Binding struct {
	Pod  *corev1.Pod
	Node string
	New  bool
}

// Pack places the pods, none of which is nil.
func Pack(ctx context.Context, p *provision.Provisioner, pods []*corev1.Pod, options Options) (Results, error) {
	// Few running pods repel others from a whole zone, so a pod is tied to one only once that has
	// been seen to matter.
	needsZone := map[int]bool{}
	for round := 1; ; round++ {
		k := &packing{Provisioner: p, ctx: ctx, pods: pods, outcomes: make([]outcome, len(pods)), names: map[string]bool{}, remaining: map[*provision.Pool]provision.Remaining{}}
		repelled, err := k.run(options, needsZone)
		if err != nil {
			return Results{}, err
		}
		if len(repelled) == 0 || round == maxPackRounds {
			return k.results(), nil
		}
		for _, c := range repelled {
			needsZone[c.members[0]] = true
		}
	}
}

const maxPackRounds = 3

// packing is one run of Pack. It knows pods by their place in the input.
type packing struct {
	*provision.Provisioner
	ctx      context.Context
	pods     []*corev1.Pod
	outcomes []outcome

	groups []*podGroup
	// hasNodes is set if there are nodes or pods besides those of the plan.
	hasNodes bool
	// selectsDaemons is set if a pod's rules would count the daemons of the new nodes.
	selectsDaemons bool
	names          map[string]bool // of nodes and claims
	remaining      map[*provision.Pool]provision.Remaining
	claims         []*NodeClaim
	// sequence lists the pods whose order of binding matters.
	sequence []int
}

// outcome is what has become of a pod. One field is set in the end.
type outcome struct {
	existing string
	claim    *NodeClaim
	refusal  *provision.Refusal
}

// run decides the domains of the pods that relate to others, buys machines, and tries the result. It
// returns the groups for which it would help to be wary.
func (k *packing) run(options Options, needsZone map[int]bool) (repelled []*podGroup, err error) {
	for _, p := range k.Pools {
		k.remaining[p] = p.Remaining
	}
	r, err := k.newSimulation(options)
	if err != nil {
		return nil, err
	}
	if err := k.formGroups(); err != nil {
		return nil, err
	}
	k.relateGroups(options.Cluster != nil, needsZone)
	if err := k.buyAll(r.assign()); err != nil {
		return nil, err
	}
	repelled = r.verify()
	return repelled, k.ctx.Err()
}

func (k *packing) results() Results {
	plan := Results{Claims: k.claims, Bindings: make([]Binding, 0, len(k.pods)), Refusals: make([]*provision.Refusal, len(k.pods))}
	sequenced := make([]bool, len(k.pods))
	for _, i := range k.sequence {
		sequenced[i] = true
	}
	for i, f := range k.outcomes {
		plan.Refusals[i] = f.refusal
	}
	bind := func(i int) {
		if f := k.outcomes[i]; f.claim != nil {
			f.claim.Pods = append(f.claim.Pods, k.pods[i])
			plan.Bindings = append(plan.Bindings, Binding{k.pods[i], f.claim.Name, true})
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
	plan.NotChecked = k.notChecked()
	return plan
}

func (k *packing) notChecked() []reason.Reason {
	var parts unchecked.Parts
	for _, pod := range k.pods {
		parts |= unchecked.In(&pod.Spec)
	}
	reasons := parts.Reasons()
	if k.selectsDaemons && len(k.claims) > 0 {
		reasons = append(reasons, provision.NotChecked("daemons", "affinity and spread rules that select the daemons of new nodes"))
	}
	for _, claim := range k.claims {
		for _, r := range claim.Pool.Unchecked(claim.Requirements) {
			if !slices.Contains(reasons, r) {
				reasons = append(reasons, r)
			}
		}
	}
	return reasons
}

// nameClaims gives each claim a name that no other node has.
func (k *packing) nameClaims() {
	counts := map[*provision.Pool]int{}
	for _, claim := range k.claims {
		name := ""
		for name == "" || k.names[name] {
			counts[claim.Pool]++
			// A hostname label has at most 63 characters.
			name = fmt.Sprintf("%s-%d", strings.TrimRight(fmt.Sprintf("%.50s", claim.Pool.Name), "."), counts[claim.Pool])
		}
		k.names[name] = true
		claim.Name = name
	}
}
