package ec2

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/instancetype"
)

func (r *replies) offerings(d *description) ([]instancetype.Offering, error) {
	sold := func(class string) bool {
		return len(d.SupportedUsageClasses) == 0 || slices.Contains(d.SupportedUsageClasses, class)
	}
	var offerings []instancetype.Offering
	add := func(zone, capacityType string, price float64, pricesRead bool) {
		offerings = append(offerings, instancetype.Offering{
			Zone: zone, ZoneID: r.zoneIDs[zone], CapacityType: capacityType, Price: price, PriceUnknown: price == 0, Available: price > 0 || !pricesRead,
		})
	}
	for _, zone := range r.zonesOf(d.InstanceType) {
		if sold(instancetype.OnDemand) {
			price, err := r.onDemandPrice(d.InstanceType, zone)
			if err != nil {
				return nil, err
			}
			add(zone, instancetype.OnDemand, price, len(r.onDemand) > 0)
		}
		if sold(instancetype.Spot) {
			add(zone, instancetype.Spot, r.spot[d.InstanceType][zone].price, len(r.spot) > 0)
		}
	}
	reservations := r.reservations[d.InstanceType]
	for _, id := range slices.Sorted(maps.Keys(reservations)) {
		offerings = append(offerings, reservations[id].offering(offerings))
	}
	return offerings, nil
}

// zonesOf goes by the offerings. If none were read, it goes by the spot prices, and a type without one
// gets one unnamed zone.
func (r *replies) zonesOf(instanceType string) []string {
	zones := slices.Sorted(maps.Keys(r.zones[instanceType]))
	if len(r.zones) == 0 {
		zones = slices.Sorted(maps.Keys(r.spot[instanceType]))
	}
	zones = slices.DeleteFunc(zones, func(zone string) bool { return !within(zone, r.region) })
	if len(zones) == 0 && len(r.zones) == 0 {
		return []string{""}
	}
	return zones
}

// within relies on a zone's name beginning with that of its region, which may be unnamed.
func within(zone, region string) bool {
	rest, ok := strings.CutPrefix(zone, region)
	return ok && (rest == "" || rest[0] < '0' || rest[0] > '9')
}

// onDemandPrice returns 0 when no listing applies.
func (r *replies) onDemandPrice(instanceType, zone string) (float64, error) {
	place := cmp.Or(zone, r.region)
	var listings []listing
	for l := range r.onDemand[instanceType] {
		if place == "" || within(place, l.region) {
			listings = append(listings, l)
		}
	}
	// A Local Zone's own listing beats its region's, and a shared machine's beats a dedicated one's.
	fitness := func(l listing) int {
		score := 2 * min(len(l.region), len(place))
		if !l.dedicated {
			score++
		}
		return score
	}
	slices.SortFunc(listings, func(a, b listing) int { return cmp.Or(fitness(b)-fitness(a), cmp.Compare(a.price, b.price)) })
	if len(listings) == 0 {
		return 0, nil
	}
	best := listings[0]
	for _, other := range listings[1:] {
		if fitness(other) == fitness(best) && other.price != best.price {
			return 0, fmt.Errorf("the on-demand price is both %v and %v; give one region's current prices, or name the region", best.price, other.price)
		}
	}
	return best.price, nil
}
