package instancetype

import (
	"encoding/json"
	"errors"
)

type offeringJSON struct {
	Zone         string   `json:"zone,omitempty"`
	CapacityType string   `json:"capacityType,omitempty"`
	Price        *float64 `json:"price,omitempty"`
	Available    *bool    `json:"available"`
	offeringV2
}

// offeringV2 holds the fields that the second version of the format added.
type offeringV2 struct {
	ZoneID              string `json:"zoneID,omitempty"`
	ReservationID       string `json:"reservationID,omitempty"`
	ReservationType     string `json:"reservationType,omitempty"`
	ReservationCapacity int    `json:"reservationCapacity,omitempty"`
	Interruptible       bool   `json:"interruptible,omitempty"`
}

func (j *offeringJSON) offering() Offering {
	o := Offering{
		Zone: j.Zone, CapacityType: j.CapacityType, PriceUnknown: j.Price == nil, Available: j.Available == nil || *j.Available, ZoneID: j.ZoneID,
		ReservationID: j.ReservationID, ReservationType: j.ReservationType, ReservationCapacity: j.ReservationCapacity, Interruptible: j.Interruptible,
	}
	if j.Price != nil {
		o.Price, o.Free = *j.Price, true
	}
	return o.settled()
}

// MarshalJSON leaves out a price that is unknown.
func (o Offering) MarshalJSON() ([]byte, error) {
	wire := offeringJSON{
		Zone: o.Zone, CapacityType: o.CapacityType, Available: &o.Available,
		offeringV2: offeringV2{o.ZoneID, o.ReservationID, o.ReservationType, o.ReservationCapacity, o.Interruptible},
	}
	if !o.settled().PriceUnknown {
		wire.Price = &o.Price
	}
	return json.Marshal(wire)
}

// UnmarshalJSON takes a missing price as unknown, and an offering as available unless it says not.
func (o *Offering) UnmarshalJSON(text []byte) error {
	if o == nil {
		return errors.New("cannot decode into a nil Offering")
	}
	var wire offeringJSON
	if err := json.Unmarshal(text, &wire); err != nil {
		return err
	}
	*o = wire.offering()
	return nil
}
