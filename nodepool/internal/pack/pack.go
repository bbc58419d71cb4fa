package pack

import (
	"context"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
)

// Options names the machines that fill, beside the nodes of the provisioner's cluster,
// before any is bought.
type Options struct {
	// Starting may be in Cluster already, and their pools have counted them.
	Starting []*state.Machine
	InFlight []InFlight
}

// InFlight is a machine that is ordered, with the pods that it is for.
type InFlight struct {
	Pool        *provision.Pool
	Type        int
	Node        *corev1.Node
	Reservation string
	Pods        []*corev1.Pod
}

// Results is a plan.
type Results struct {
	Claims []*NodeClaim
	// Outcomes has one for each pod.
	Outcomes []Outcome
	// Order lists the pods that have a place, so that the scheduler's filters accept each in turn.
	Order      []int
	NotChecked []reason.Reason
}

// Pack places the pods, none of which is nil.
func Pack(ctx context.Context, provisioner *provision.Provisioner, pods []*corev1.Pod, options Options) (Results, error) {
	p := &planning{Provisioner: provisioner, ctx: ctx, pods: pods, sharedOptions: map[string]*podOptions{}}
	if err := p.readCluster(options); err != nil {
		return Results{}, err
	}
	if err := p.groupPods(); err != nil {
		return Results{}, err
	}
	best, err := p.bestAttempt()
	if err != nil {
		return Results{}, err
	}
	best.assumeMachines()
	return best.results(), nil
}

// planning is one call of Pack. It knows pods by their place in the input.
type planning struct {
	*provision.Provisioner
	ctx           context.Context
	pods          []*corev1.Pod
	workloads     []*workload
	sharedOptions map[string]*podOptions

	// base is the cluster with the machines in flight, and start what they leave to buy.
	base  *fit.Cluster
	start capacity
	// existing holds its nodes. Those that are true are still starting, and are tried last.
	existing  map[string]bool
	nodeOrder *framework.Order
	hasNodes  bool
}

// packing is one attempt.
type packing struct {
	*planning
	capacity
	groups   []*podGroup
	outcomes []Outcome
	claims   []*NodeClaim
	// sequence lists the pods whose order of binding matters.
	sequence []int

	// bought is set once the attempt has come as far as buying.
	bought bool
	// selectsDaemons is set if a pod's rules would count the daemons of the new nodes.
	selectsDaemons bool
	notChecked     []reason.Reason
}

// Outcome is what has become of a pod. One field is set in the end.
type Outcome struct {
	Existing string
	Claim    *NodeClaim
	Refusal  *provision.Refusal
}

func (p *planning) newPacking() *packing {
	return &packing{planning: p, capacity: p.start.clone(), groups: p.newGroups(), outcomes: make([]Outcome, len(p.pods))}
}

// run makes the attempt. It stops early if some pod must give up a preference.
func (k *packing) run() (relax bool, err error) {
	k.relateGroups()
	s := k.newSimulation()
	items := s.assign()
	if k.ctx.Err() != nil || k.canRelax() {
		return true, k.ctx.Err()
	}
	k.bought = true
	if err := k.buyAll(items); err != nil {
		return false, err
	}
	k.nameClaims()
	s.verify()
	return k.canRelax(), k.ctx.Err()
}

// nameClaims gives each claim a name that no other node has.
func (k *packing) nameClaims() {
	counts, taken := map[*provision.Pool]int{}, map[string]bool{"": true}
	for _, claim := range k.claims {
		// A hostname label has at most 63 characters.
		prefix := strings.TrimRight(claim.Pool.Name[:min(len(claim.Pool.Name), 50)], ".") + "-"
		for taken[claim.Name] || k.isExisting(claim.Name) {
			counts[claim.Pool]++
			claim.Name = prefix + strconv.Itoa(counts[claim.Pool])
		}
		taken[claim.Name] = true
	}
}

func (k *packing) results() Results {
	results := Results{Claims: k.claims, Outcomes: k.outcomes, Order: make([]int, 0, len(k.pods))}
	for _, claim := range k.claims {
		claim.Pods = make([]*corev1.Pod, 0, claim.requests.Of(corev1.ResourcePods))
	}
	bind := func(i int) {
		o := k.outcomes[i]
		if o.Refusal == nil {
			results.Order = append(results.Order, i)
		}
		if o.Claim != nil {
			o.Claim.Pods = append(o.Claim.Pods, k.pods[i])
		}
	}
	sequenced := make([]bool, len(k.pods))
	for _, i := range k.sequence {
		sequenced[i] = true
	}
	for i := range k.pods {
		if !sequenced[i] {
			bind(i)
		}
	}
	for _, i := range k.sequence {
		bind(i)
	}
	for _, g := range k.groups {
		k.note(g.data.NotChecked...)
	}
	if k.selectsDaemons && len(k.claims) > 0 {
		k.note(provision.NotChecked("daemons", "affinity and spread rules that select the daemons of new nodes"))
	}
	for _, claim := range k.claims {
		k.note(claim.Pool.Unchecked(claim.Requirements)...)
		if id := claim.Offer.ReservationID; id != "" {
			claim.Reserve(id)
		}
	}
	seen := map[reason.Reason]bool{}
	for _, r := range k.notChecked {
		if !seen[r] {
			seen[r], results.NotChecked = true, append(results.NotChecked, r)
		}
	}
	return results
}

func (k *packing) note(notChecked ...reason.Reason) {
	k.notChecked = append(k.notChecked, notChecked...)
}
