package pack

import (
	"context"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
)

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

// Outcome is what has become of a pod. One field is set in the end.
type Outcome struct {
	Existing string
	Claim    *NodeClaim
	Refusal  *provision.Refusal
}

// Node returns the name of the existing node or of the claim.
func (o Outcome) Node() string {
	if o.Claim != nil {
		return o.Claim.Name
	}
	return o.Existing
}

// Pack places the pods, none of which is nil. The nodes of the provisioner's cluster fill before any is
// bought, and so do the machines in flight and the starting ones. Those may be in the cluster already, and
// their pools have counted them.
func Pack(ctx context.Context, provisioner *provision.Provisioner, pods []*corev1.Pod, starting []*state.Machine, inFlight []InFlight) (Results, error) {
	c := &call{provisioner: provisioner, ctx: ctx, pods: pods, sharedOptions: map[string]*podOptions{}}
	if err := c.readCluster(starting, inFlight); err != nil {
		return Results{}, err
	}
	if err := c.groupPods(); err != nil {
		return Results{}, err
	}
	best, err := c.bestAttempt()
	if err != nil {
		return Results{}, err
	}
	best.assumeMachines()
	return best.results(), nil
}

// call is what all attempts of one call of Pack start from. It knows pods by their place in the input.
type call struct {
	provisioner   *provision.Provisioner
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

// attempt takes the pods through the steps once.
type attempt struct {
	call   *call
	groups []*podGroup
	buyer  *buyer
	// sequence lists the pods whose order of binding matters.
	sequence []int

	// bought is set once the attempt has come as far as buying.
	bought bool
	// selectsDaemons is set if a pod's rules would count the daemons of the new nodes.
	selectsDaemons bool
}

func (c *call) newAttempt() *attempt {
	b := &buyer{ctx: c.ctx, pools: c.provisioner.Pools, limited: c.provisioner.HasLimits(), left: c.start.clone(), outcomes: make([]Outcome, len(c.pods))}
	return &attempt{call: c, groups: c.newGroups(), buyer: b}
}

// run makes the attempt. It stops early if some pod must give up a preference.
func (a *attempt) run() (relax bool, err error) {
	ctx := a.call.ctx
	a.relateGroups()
	s := a.newSimulation()
	items := s.assign()
	if ctx.Err() != nil || a.canRelax() {
		return true, ctx.Err()
	}
	a.bought = true
	a.buyer.buyAll(items)
	a.nameClaims()
	a.verify(s.moves)
	return a.canRelax(), ctx.Err()
}

// nameClaims gives each claim that has none a name that no other node has.
func (a *attempt) nameClaims() {
	counts, taken := map[*provision.Pool]int{}, map[string]bool{"": true}
	for _, claim := range a.buyer.claims {
		// A hostname label has at most 63 characters.
		prefix := strings.TrimRight(claim.Pool.Name[:min(len(claim.Pool.Name), 50)], ".") + "-"
		for taken[claim.Name] || a.call.isExisting(claim.Name) {
			counts[claim.Pool]++
			claim.Name = prefix + strconv.Itoa(counts[claim.Pool])
		}
		taken[claim.Name] = true
	}
}

func (a *attempt) results() Results {
	pods := a.call.pods
	results := Results{Claims: a.buyer.claims, Outcomes: a.buyer.outcomes, Order: make([]int, 0, len(pods)), NotChecked: a.notChecked()}
	for _, claim := range results.Claims {
		claim.Pods = make([]*corev1.Pod, 0, claim.requests.Of(corev1.ResourcePods))
		if id := claim.Offer.ReservationID; id != "" {
			claim.Reserve(id)
		}
	}
	bound := make([]bool, len(pods))
	for _, i := range a.sequence {
		bound[i] = true
	}
	for i, o := range results.Outcomes {
		if !bound[i] && o.Refusal == nil {
			results.Order = append(results.Order, i)
		}
	}
	results.Order = append(results.Order, a.sequence...)
	for _, i := range results.Order {
		if claim := results.Outcomes[i].Claim; claim != nil {
			claim.Pods = append(claim.Pods, pods[i])
		}
	}
	return results
}

func (a *attempt) notChecked() (all []reason.Reason) {
	for _, g := range a.groups {
		all = append(append(all, g.notChecked...), g.data.NotChecked...)
	}
	if a.selectsDaemons && len(a.buyer.claims) > 0 {
		all = append(all, provision.NotChecked(provision.DaemonsField, "affinity and spread rules that select the daemons of new nodes"))
	}
	for _, claim := range a.buyer.claims {
		all = append(all, claim.Pool.Unchecked(claim.Requirements)...)
	}
	return distinct.Append(nil, all...)
}
