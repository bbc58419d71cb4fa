package nodepool

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/pack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// Claim is one machine to buy, and the pods that it is for. If the pool's machines are unknown, it has
// no InstanceType, no Candidates and no price, and is for one pod: several such claims may turn out to
// be one machine.
type Claim struct {
	// Name is the pool's and a number. No other claim or node of the plan has it.
	Name         string                `json:"name"`
	Pool         string                `json:"pool"`
	InstanceType string                `json:"instanceType"`
	Offering     instancetype.Offering `json:"offering"`
	Pods         []*corev1.Pod         `json:"pods"`
	// Candidates holds InstanceType and the types to fall back on. Each has room for the pods,
	// suits them, and was within the pool's limits when this claim's turn came.
	Candidates instancetype.Candidates `json:"candidates"`
	// Requirements and Requests are those of the NodeClaim, less its list of types. Requests
	// includes what daemons take of InstanceType.
	Requirements []Requirement       `json:"requirements"`
	Requests     corev1.ResourceList `json:"requests"`
}

func claimOf(c *pack.NodeClaim) Claim {
	return Claim{
		Name: c.Name, Pool: c.Pool.Name, Pods: c.Pods,
		InstanceType: c.Pool.Index.Machine(c.Offer.Type).Name, Offering: instancetype.Offering(*c.Offer.Offering),
		Candidates:   candidatesOf(c.Pool, c.Types),
		Requirements: requirementsOf(c.Expressions()),
		Requests:     c.Requests().List(),
	}
}

// Node returns the node that a claim becomes, before any pod or daemon runs on it: its name, labels,
// taints, capacity and allocatable. Where the requirements leave the value of one of the pool's own
// labels open, it takes the first. The node of a claim without a type has just the room for its
// Requests, and only the labels that the requirements settle. The error is for a pool or type that the planner lacks.
func (p *Planner) Node(claim Claim) (*corev1.Node, error) {
	resolved, err := p.orEmpty().resolve(claim, nil)
	return resolved.Node, err
}

func (p *Planner) resolve(claim Claim, path *field.Path) (pack.InFlight, error) {
	pool := p.provisioner.Pool(claim.Pool)
	if pool == nil {
		return pack.InFlight{}, field.NotFound(path.Child("pool"), claim.Pool)
	}
	t, found := pool.Index.Find(claim.InstanceType)
	if !found {
		return pack.InFlight{}, field.NotFound(path.Child("instanceType"), claim.InstanceType)
	}
	node := pool.Node(claim.Name, t, (*machines.Offering)(&claim.Offering), provision.Compile(expressionsOf(claim.Requirements), "requirements"))
	if pool.NoCatalog {
		pool.SizeUnknown(node, provision.ResourcesIn(claim.Requests))
	}
	return pack.InFlight{Pool: pool, Type: t, Node: node, Reservation: claim.Offering.ReservationID, Pods: claim.Pods}, nil
}

func (p *Planner) inFlight(claims []Claim) (all []pack.InFlight, err error) {
	for i, claim := range claims {
		path := field.NewPath("inFlight").Index(i)
		claim.Name = cmp.Or(claim.Name, fmt.Sprintf("in-flight-%d", i))
		resolved, err := p.resolve(claim, path)
		if err != nil {
			return nil, err
		}
		if j := slices.Index(claim.Pods, nil); j >= 0 {
			return nil, field.Required(path.Child("pods").Index(j), "the pod is nil")
		}
		all = append(all, resolved)
	}
	return all, nil
}
