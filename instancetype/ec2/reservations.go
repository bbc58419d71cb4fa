package ec2

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kubematch/kubematch/instancetype"
)

// reservedDiscount makes a reservation, which is paid for already, all but free. Types still rank
// among themselves as they do on demand.
const reservedDiscount = 1e7

// reservation is an item of describe-capacity-reservations.
type reservation struct {
	CapacityReservationID, InstanceType, AvailabilityZone, State, ReservationType string
	AvailableInstanceCount                                                        int32
	Interruptible                                                                 bool
}

func (r *replies) addReservation(item reservation) error {
	if item.CapacityReservationID == "" || item.InstanceType == "" || item.AvailabilityZone == "" {
		return errors.New("needs CapacityReservationId, InstanceType and AvailabilityZone")
	}
	if item.State == "active" && within(item.AvailabilityZone, r.region) {
		r.reservations.set(item.InstanceType, item.CapacityReservationID, item)
	}
	return nil
}

// offering prices the reservation by the other offerings of its type.
func (r reservation) offering(others []instancetype.Offering) instancetype.Offering {
	o := instancetype.Offering{
		Zone: r.AvailabilityZone, CapacityType: instancetype.Reserved, Available: true, Interruptible: r.Interruptible,
		ReservationID: r.CapacityReservationID, ReservationType: cmp.Or(r.ReservationType, "default"), ReservationCapacity: int(r.AvailableInstanceCount),
	}
	for _, other := range others {
		if other.CapacityType == instancetype.OnDemand && (o.Price == 0 || other.Zone == o.Zone) {
			o.Price = other.Price / reservedDiscount
		}
		if other.Zone == o.Zone {
			o.ZoneID = other.ZoneID
		}
	}
	return o
}

// reserve leaves the types, which are sorted by name, the reservations of the class and no other.
func (c *nodeClass) reserve(types []instancetype.Type) {
	selected := c.selectedReservations()
	for i := range types {
		t := &types[i]
		t.Offerings = slices.DeleteFunc(t.Offerings, func(o instancetype.Offering) bool { return o.ReservationID != "" && !selected[o.ReservationID] })
		for _, held := range c.Status.CapacityReservations {
			if held.InstanceType == t.Name {
				c.addHeld(t, held)
			}
		}
	}
	for _, t := range types {
		for _, o := range t.Offerings {
			delete(selected, o.ReservationID)
		}
	}
	if len(selected) > 0 && len(c.Status.CapacityReservations) == 0 {
		c.leaveOut("spec.capacityReservationSelectorTerms", "capacity reservations that the catalog lacks or that are chosen by tags")
	}
}

// selectedReservations takes the IDs from the status, or from the spec of a class that has not been applied.
func (c *nodeClass) selectedReservations() map[string]bool {
	ids := map[string]bool{}
	for _, held := range c.Status.CapacityReservations {
		ids[held.ID] = true
	}
	if len(ids) > 0 || len(c.Status.Subnets) > 0 {
		return ids
	}
	for _, term := range c.Spec.CapacityReservationSelectorTerms {
		ids[cmp.Or(term.ID, "by tags")] = true
	}
	return ids
}

// addHeld takes a reservation that the catalog lacks as full, so that no plan relies on it.
func (c *nodeClass) addHeld(t *instancetype.Type, held heldReservation) {
	expiring := held.State == "expiring"
	i := slices.IndexFunc(t.Offerings, func(o instancetype.Offering) bool { return o.ReservationID == held.ID })
	if i < 0 {
		full := reservation{CapacityReservationID: held.ID, AvailabilityZone: held.AvailabilityZone, ReservationType: held.ReservationType, Interruptible: held.Interruptible}
		i, t.Offerings = len(t.Offerings), append(t.Offerings, full.offering(t.Offerings))
		if !expiring {
			c.leaveOut("status.capacityReservations", "the free capacity of reservation "+held.ID+", which the catalog lacks")
		}
	}
	if expiring {
		t.Offerings[i].Available = false
	}
}
