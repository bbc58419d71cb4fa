package instancetype

import (
	corev1 "k8s.io/api/core/v1"
)

// The labels that an [Offering] stands for.
const (
	ZoneLabel         = corev1.LabelTopologyZone
	CapacityTypeLabel = "karpenter.sh/capacity-type"
)

// The capacity types that Karpenter knows. A catalog may use others.
const (
	OnDemand = "on-demand"
	Spot     = "spot"
	Reserved = "reserved"
)

// Type is one kind of machine.
type Type struct {
	// Name is unique in its catalog. It is also the label node.kubernetes.io/instance-type, unless
	// Labels has that key.
	Name string `json:"name"`
	// Labels are those of every node of this type. Zone and capacity type belong to the offerings.
	Labels map[string]string `json:"labels,omitempty"`
	// Capacity counts against a pool's limits, and Allocatable is what pods may use. When one of
	// the two is empty, it equals the other. A resource that is not listed is 0, pods included.
	Capacity    corev1.ResourceList `json:"capacity,omitempty"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Offerings holds at most one entry for each zone, capacity type and reservation. A type
	// without an available one is never a candidate.
	Offerings []Offering `json:"offerings,omitempty"`
	// Traits are facts that a node class needs and no label gives, such as the number of network
	// interfaces. Each provider's package writes and reads its own. Selectors do not see them.
	Traits map[string]string `json:"traits,omitempty"`
}

// Offering is one way to buy a type. Its JSON is that of the catalog format.
type Offering struct {
	// Zone and CapacityType become the node's [ZoneLabel] and [CapacityTypeLabel]. When one is
	// empty, the node lacks that label.
	Zone, CapacityType string
	// Price is per hour. It means nothing when PriceUnknown is set. An offering that leaves it out has
	// an unknown price, unless it is Free or [Reserved].
	Price float64
	// PriceUnknown ranks the offering after every one that has a price.
	PriceUnknown bool
	// Free says that a Price of 0 is meant, as for a machine that is paid for already.
	Free bool
	// Available must be true for the offering to be on sale: one that leaves it out is sold out,
	// and [Candidates.Explain] says so.
	Available bool
	// Interruptible marks a reservation that its owner may take back.
	Interruptible bool
	// ZoneID is the name that the zone has in every AWS account, such as use1-az2. Empty is unknown.
	ZoneID string
	// ReservationID names the capacity reservation behind an offering whose capacity type is
	// [Reserved]. ReservationType is its kind, such as default or capacity-block.
	ReservationID, ReservationType string
	// ReservationCapacity is how many more machines the reservation holds, for all pools together.
	// At 0 it is sold out. An offering without a ReservationID has no such limit.
	ReservationCapacity int
}

// settled returns the offering with one form for each kind of price.
func (o Offering) settled() Offering {
	unpriced := o.Price == 0 && o.CapacityType != Reserved
	if o.PriceUnknown || unpriced && !o.Free {
		o.Price, o.PriceUnknown = 0, true
	}
	o.Free = unpriced && !o.PriceUnknown
	return o
}
