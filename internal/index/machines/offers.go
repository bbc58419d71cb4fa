package machines

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/internal/index/postings"
)

// Offering converts to and from an instancetype.Offering.
type Offering struct {
	Zone, CapacityType            string
	Price                         float64
	PriceUnknown, Free, Available bool
	Interruptible                 bool
	ZoneID                        string
	ReservationID                 string
	ReservationType               string
	ReservationCapacity           int
}

// OnSale reports whether a machine can be launched from the offering.
func (o *Offering) OnSale() bool {
	return o.Available && (o.ReservationID == "" || o.ReservationCapacity > 0)
}

// Terms returns the part of the offering that becomes a node's labels. Offerings with equal terms
// are in one market.
func (o *Offering) Terms() Offering {
	terms := *o
	terms.Price, terms.PriceUnknown, terms.Free, terms.Available, terms.ReservationCapacity = 0, false, false, false, 0
	return terms
}

// Offer is an available offering of one type.
type Offer struct {
	*Offering
	Type, Market int
	// order is the price, or infinity if that is unknown. Sorting then follows no pointer.
	order float64
}

// market is a zone, a capacity type and, for reserved capacity, one reservation.
type market struct {
	Offering                        // only its terms
	listed, available postings.Bits // types
}

type offers struct {
	offerings [][]Offering // of each type, as given
	markets   []market
	// offeringLabels are the provider's, beside zone and capacity type.
	offeringLabels []offeringLabel
	onSale         postings.Bits // the types that are available in some market
	byPrice        []Offer
	ranks          [][]ranked // each type's offers, cheapest first
	firstRanks     []int32    // the first of each, or noRank, so that most types are passed over at once
}

// ranked is a place in byPrice. It repeats the offer's market, so that a search need not load the offer.
type ranked struct{ rank, market int32 }

// WithOfferings returns an index of the same types that has, and keeps, these offerings for each.
// A type that is given the very list it has keeps its order by price, which spares sorting.
func (x *Index) WithOfferings(offerings [][]Offering) *Index {
	o := offers{offerings: offerings, onSale: postings.NewBits(x.Len()), ranks: make([][]ranked, x.Len())}
	total := 0
	for _, list := range offerings {
		total += len(list)
	}
	var changed []Offer
	kept := postings.NewBits(x.Len())
	marketOf, ranks, m := map[Offering]int{}, make([]ranked, total), 0
	for t, list := range offerings {
		o.ranks[t], ranks = ranks[:0:len(list)], ranks[len(list):]
		if t < len(x.offerings) && len(list) > 0 && len(list) == len(x.offerings[t]) && &list[0] == &x.offerings[t][0] {
			kept.Add(t)
		}
		for i := range list {
			m = o.market(list[i].Terms(), m+1, marketOf)
			o.markets[m].listed.Add(t)
			if !list[i].OnSale() {
				continue
			}
			o.markets[m].available.Add(t)
			o.onSale.Add(t)
			if !kept.Has(t) {
				changed = append(changed, newOffer(&list[i], t, m))
			}
		}
	}
	o.byPrice = x.mergeByPrice(kept, changed, marketOf)
	o.firstRanks = slices.Repeat([]int32{noRank}, x.Len())
	for rank, offer := range o.byPrice {
		o.firstRanks[offer.Type] = min(o.firstRanks[offer.Type], int32(rank))
		o.ranks[offer.Type] = append(o.ranks[offer.Type], ranked{int32(rank), int32(offer.Market)})
	}
	view := *x
	view.offers = o
	return view.For(x.provider)
}

// mergeByPrice returns, cheapest first, the offers of the kept types and the changed ones.
func (o *offers) mergeByPrice(kept postings.Bits, changed []Offer, marketOf map[Offering]int) []Offer {
	slices.SortFunc(changed, func(a, b Offer) int { return CompareOffers(&a, &b) })
	renumbered := make([]int, len(o.markets))
	for m := range o.markets {
		renumbered[m] = marketOf[o.markets[m].Offering]
	}
	merged := make([]Offer, 0, len(o.byPrice))
	for _, offer := range o.byPrice {
		if !kept.Has(offer.Type) {
			continue
		}
		for len(changed) > 0 && CompareOffers(&changed[0], &offer) < 0 {
			merged, changed = append(merged, changed[0]), changed[1:]
		}
		offer.Market = renumbered[offer.Market]
		merged = append(merged, offer)
	}
	return append(merged, changed...)
}

// market finds or adds the one with these terms. Most types list the same in the same order, hence the guess.
func (o *offers) market(terms Offering, guess int, marketOf map[Offering]int) int {
	if guess < len(o.markets) && o.markets[guess].Offering == terms {
		return guess
	}
	m, known := marketOf[terms]
	if !known {
		m, marketOf[terms] = len(o.markets), len(o.markets)
		o.markets = append(o.markets, market{terms, postings.NewBits(len(o.ranks)), postings.NewBits(len(o.ranks))})
	}
	return m
}

func newOffer(o *Offering, t, market int) Offer {
	if o.PriceUnknown {
		return Offer{o, t, market, math.Inf(1)}
	}
	return Offer{o, t, market, o.Price}
}

// CompareOffers orders by price, unknown prices last, then by type, zone, capacity type and reservation.
func CompareOffers(a, b *Offer) int {
	switch {
	case a.order != b.order:
		return cmp.Compare(a.order, b.order)
	case a.Type != b.Type:
		return a.Type - b.Type
	case a.Zone != b.Zone:
		return strings.Compare(a.Zone, b.Zone)
	}
	return cmp.Or(strings.Compare(a.CapacityType, b.CapacityType), strings.Compare(a.ReservationID, b.ReservationID))
}

// Offerings returns a type's offerings, which the caller must not change.
func (x *Index) Offerings(t int) []Offering { return x.offerings[t] }

// Offers returns every available offering, cheapest first. The caller must not change them.
func (x *Index) Offers() []Offer { return x.byPrice }

// Markets returns the number of markets.
func (x *Index) Markets() int { return len(x.markets) }
