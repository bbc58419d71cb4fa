package ec2

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
)

// replies gathers what the pages say, by instance type.
type replies struct {
	region       string
	pages        jsonfile.Pages
	zoneIDs      map[string]string // by zone
	descriptions map[string]*description
	zones        table[string, bool]
	spot         table[string, quote] // by zone
	onDemand     table[listing, bool]
	reservations table[string, reservation] // by ID
}

type table[K comparable, V any] map[string]map[K]V

func (t table[K, V]) set(instanceType string, key K, value V) {
	if t[instanceType] == nil {
		t[instanceType] = map[K]V{}
	}
	t[instanceType][key] = value
}

type quote struct {
	price float64
	time  time.Time
}

// listing is an on-demand price. Old price lists name no region code.
type listing struct {
	region    string
	dedicated bool
	price     float64
}

func newReplies(region string) *replies {
	return &replies{
		region: region, pages: jsonfile.Pages{}, zoneIDs: map[string]string{}, descriptions: map[string]*description{},
		zones: table[string, bool]{}, spot: table[string, quote]{}, onDemand: table[listing, bool]{}, reservations: table[string, reservation]{},
	}
}

func (r *replies) addPage(text json.RawMessage) error {
	var page struct {
		InstanceTypes, InstanceTypeOfferings, AvailabilityZones, CapacityReservations, SpotPriceHistory, PriceList, Product json.RawMessage
		NextToken                                                                                                           string
	}
	isObject := json.Unmarshal(text, &page) == nil
	pageOf := func(kind string) string {
		r.pages.Add(kind, page.NextToken)
		return kind
	}
	switch {
	case !isObject:
	case page.InstanceTypes != nil:
		return jsonfile.Items(pageOf("InstanceTypes"), page.InstanceTypes, r.addDescription)
	case page.InstanceTypeOfferings != nil:
		return jsonfile.Items(pageOf("InstanceTypeOfferings"), page.InstanceTypeOfferings, r.addLocation)
	case page.AvailabilityZones != nil:
		return jsonfile.Items(pageOf("AvailabilityZones"), page.AvailabilityZones, r.addZone)
	case page.CapacityReservations != nil:
		return jsonfile.Items(pageOf("CapacityReservations"), page.CapacityReservations, r.addReservation)
	case page.SpotPriceHistory != nil:
		return jsonfile.Items(pageOf("SpotPriceHistory"), page.SpotPriceHistory, r.addSpotPrice)
	case page.PriceList != nil:
		return jsonfile.Items(pageOf("PriceList"), page.PriceList, r.addQuotedProduct)
	case page.Product != nil:
		return jsonfile.Item(text, r.addProduct)
	}
	return errors.New("this is no reply with InstanceTypes, InstanceTypeOfferings, AvailabilityZones, CapacityReservations, SpotPriceHistory or PriceList; " +
		"save it with --output json and without --query")
}

func (r *replies) addDescription(d description) error {
	if d.InstanceType == "" || d.VCpuInfo.DefaultVCpus <= 0 || d.MemoryInfo.SizeInMiB <= 0 || len(d.ProcessorInfo.SupportedArchitectures) == 0 ||
		d.defaultCard().MaximumNetworkInterfaces <= 0 || d.NetworkInfo.Ipv4AddressesPerInterface <= 0 {
		return errors.New("needs InstanceType, VCpuInfo, MemoryInfo, ProcessorInfo and NetworkInfo; save the reply without --query")
	}
	r.descriptions[d.InstanceType] = &d
	return nil
}

type location struct{ InstanceType, LocationType, Location string }

func (r *replies) addLocation(l location) error {
	if l.LocationType != "availability-zone" || l.InstanceType == "" || l.Location == "" {
		return fmt.Errorf("needs an InstanceType and its zone, but has the %.40q %.40q; ask with --location-type availability-zone", l.LocationType, l.Location)
	}
	r.zones.set(l.InstanceType, l.Location, true)
	return nil
}

type zone struct{ ZoneName, ZoneID string }

func (r *replies) addZone(z zone) error {
	if z.ZoneName == "" || z.ZoneID == "" {
		return errors.New("needs ZoneName and ZoneId")
	}
	r.zoneIDs[z.ZoneName] = z.ZoneID
	return nil
}

type spotPrice struct {
	InstanceType, AvailabilityZone, ProductDescription string
	SpotPrice                                          json.Number
	Timestamp                                          time.Time
}

func (r *replies) addSpotPrice(s spotPrice) error {
	if s.InstanceType == "" || s.AvailabilityZone == "" || s.ProductDescription == "" {
		return errors.New("needs InstanceType, AvailabilityZone and ProductDescription")
	}
	if !strings.HasPrefix(s.ProductDescription, "Linux/UNIX") {
		return nil
	}
	price, err := parsePrice(s.SpotPrice)
	if err != nil {
		return fmt.Errorf("SpotPrice: %w", err)
	}
	if latest := r.spot[s.InstanceType][s.AvailabilityZone]; cmp.Or(s.Timestamp.Compare(latest.time), cmp.Compare(price, latest.price)) > 0 {
		r.spot.set(s.InstanceType, s.AvailabilityZone, quote{price, s.Timestamp})
	}
	return nil
}

type product struct {
	Product struct {
		ProductFamily string
		Attributes    struct {
			InstanceType, RegionCode, OperatingSystem, Tenancy, PreInstalledSw, CapacityStatus, MarketOption string
		}
	}
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				Unit         string
				PricePerUnit struct{ USD, CNY json.Number }
			}
		}
	}
}

// addQuotedProduct takes a product as the CLI prints it, inside a string, or as jq unpacks it.
func (r *replies) addQuotedProduct(text json.RawMessage) error {
	var quoted string
	if json.Unmarshal(text, &quoted) == nil {
		text = []byte(quoted)
	}
	return jsonfile.Item(text, r.addProduct)
}

// addProduct keeps the price of plain Linux, among the dozens that each type has.
func (r *replies) addProduct(p product) error {
	a := p.Product.Attributes
	dedicated := a.Tenancy == "Dedicated" && p.Product.ProductFamily == "Compute Instance (bare metal)"
	if a.OperatingSystem != "Linux" || a.Tenancy != "Shared" && !dedicated ||
		cmp.Or(a.PreInstalledSw, "NA") != "NA" || cmp.Or(a.CapacityStatus, "Used") != "Used" || cmp.Or(a.MarketOption, "OnDemand") != "OnDemand" {
		return nil
	}
	for _, term := range p.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			price, err := parsePrice(cmp.Or(dimension.PricePerUnit.USD, dimension.PricePerUnit.CNY))
			if err != nil {
				return fmt.Errorf("terms.OnDemand: %w", err)
			}
			// The list shows 0 for what cannot be bought by the hour.
			if price > 0 && dimension.Unit == "Hrs" {
				r.onDemand.set(a.InstanceType, listing{a.RegionCode, dedicated, price}, true)
			}
		}
	}
	return nil
}

func parsePrice(text json.Number) (float64, error) {
	price, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.Signbit(price) {
		return 0, fmt.Errorf("%.40q is not a price", text)
	}
	return price, nil
}
