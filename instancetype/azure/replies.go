package azure

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
	"github.com/kubematch/kubematch/internal/index/machines"
)

// replies gathers what the pages say.
type replies struct {
	pages  jsonfile.Pages
	skus   map[string]map[string]*sku // by region and name
	prices map[listing]quote
}

// listing is what a price is for. Its texts are in lower case, as Azure's replies differ in theirs.
type listing struct{ region, size, capacityType string }

type quote struct {
	price float64
	since time.Time
}

func (r *replies) addPage(text json.RawMessage) error {
	var page struct {
		Value, Items           json.RawMessage
		NextLink, NextPageLink string
	}
	switch isObject := json.Unmarshal(text, &page) == nil; {
	case text[0] == '[':
		return jsonfile.Items("items", text, r.addItem)
	case !isObject:
	case page.Value != nil:
		r.pages.Add("sizes", page.NextLink)
		return jsonfile.Items("value", page.Value, r.addItem)
	case page.Items != nil:
		r.pages.Add("prices", page.NextPageLink)
		return jsonfile.Items("Items", page.Items, r.addItem)
	}
	return errUnknownReply
}

var errUnknownReply = errors.New("this is no reply of az vm list-skus or of the retail prices; save it with --output json and without --query")

// item is of either kind, as a bare list does not say which it holds.
type item struct {
	sku
	retailPrice
}

func (r *replies) addItem(i item) error {
	switch {
	case i.RetailPrice != nil:
		return r.addPrice(i.retailPrice)
	case i.ResourceType == "":
		return errUnknownReply
	case i.ResourceType != "virtualMachines":
		return nil
	case i.Name == "" || len(i.LocationInfo) == 0 || len(i.Capabilities) == 0:
		return errors.New("needs name, locationInfo and capabilities; save the reply without --query")
	}
	for _, place := range i.LocationInfo {
		region := strings.ToLower(place.Location)
		if r.skus[region] == nil {
			r.skus[region] = map[string]*sku{}
		}
		r.skus[region][i.Name] = &i.sku
	}
	return nil
}

type retailPrice struct {
	RetailPrice                                                                   *float64
	ArmSkuName, ArmRegionName, Type, ServiceName, ProductName, SkuName, MeterName string
	EffectiveStartDate                                                            time.Time
}

// addPrice keeps the latest hourly price of plain Linux.
func (r *replies) addPrice(p retailPrice) error {
	if *p.RetailPrice < 0 {
		return errors.New("retailPrice: must not be negative")
	}
	// Cloud Services sells other machines under the same names.
	cloudService := strings.Contains(strings.ReplaceAll(p.ProductName, " ", ""), "CloudServices")
	if p.Type != "Consumption" || p.ServiceName != "Virtual Machines" || cloudService || *p.RetailPrice == 0 ||
		strings.HasSuffix(p.ProductName, " Windows") || strings.HasSuffix(p.MeterName, " Low Priority") {
		return nil
	}
	l := listing{strings.ToLower(p.ArmRegionName), strings.ToLower(p.ArmSkuName), instancetype.OnDemand}
	if strings.HasSuffix(p.SkuName, " Spot") {
		l.capacityType = instancetype.Spot
	}
	if latest := r.prices[l]; cmp.Or(p.EffectiveStartDate.Compare(latest.since), cmp.Compare(*p.RetailPrice, latest.price)) > 0 {
		r.prices[l] = quote{*p.RetailPrice, p.EffectiveStartDate}
	}
	return nil
}

// offerings are available with or without a price, as they are in Karpenter.
func (r *replies) offerings(s *sku, region string) (offerings []instancetype.Offering) {
	capacityTypes := []string{instancetype.OnDemand}
	if s.can("LowPriorityCapable") {
		capacityTypes = append(capacityTypes, instancetype.Spot)
	}
	for _, zone := range append([]string{machines.RegionalZone}, s.zonesIn(region)...) {
		for _, capacityType := range capacityTypes {
			q, priced := r.prices[listing{region, strings.ToLower(s.Name), capacityType}]
			offerings = append(offerings, instancetype.Offering{Zone: zone, CapacityType: capacityType, Price: q.price, PriceUnknown: !priced, Available: true})
		}
	}
	return offerings
}
