package machines

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/internal/index/postings"
)

// Offering converts to and from an instancetype.Offering.
type Offering struct {
	Zone, CapacityType      string
	Price                   float64
	PriceUnknown, Available bool
	Interruptible           bool
	ZoneID                  string
	ReservationID           string
	ReservationType         string
	ReservationCapacity     int
}

// OnSale reports whether a machine can be launched from the offering.
func (o *Offering) OnSale() bool {
	return o.Available && (o.ReservationID == "" || o.ReservationCapacity > 0)
}

// Terms returns the part of the offering that becomes a node's labels. Offerings with equal terms
// are in one market.
func (o *Offering) Terms() Offering {
	terms := *o
	terms.Price, terms.PriceUnknown, terms.Available, terms.ReservationCapacity = 0, false, false, 0
	return terms
}

// Offer is an available offering of one type.
type Offer struct {
	Offering
	Type, Market int
}

// OfferKey is the type and the market of an [Offer].
type OfferKey struct{ Type, Market int32 }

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
	keys           []OfferKey // of byPrice
	ranks          [][]int32  // each type's places in byPrice, ascending
}

// WithOfferings returns an index of the same types that has, and keeps, these offerings for each.
func (x *Index) WithOfferings(offerings [][]Offering) *Index {
	o := offers{offerings: offerings, onSale: postings.NewBits(x.Len()), ranks: make([][]int32, x.Len())}
	marketOf := map[Offering]int{}
	for t, list := range offerings {
		for _, offering := range list {
			terms := offering.Terms()
			m, known := marketOf[terms]
			if !known {
				m, marketOf[terms] = len(o.markets), len(o.markets)
				o.markets = append(o.markets, market{terms, postings.NewBits(x.Len()), postings.NewBits(x.Len())})
			}
			o.markets[m].listed.Add(t)
			if offering.OnSale() {
				o.markets[m].available.Add(t)
				o.onSale.Add(t)
				o.byPrice = append(o.byPrice, Offer{offering, t, m})
			}
		}
	}
	slices.SortFunc(o.byPrice, func(a, b Offer) int { return CompareOffers(&a, &b) })
	for rank, offer := range o.byPrice {
		o.ranks[offer.Type] = append(o.ranks[offer.Type], int32(rank))
		o.keys = append(o.keys, OfferKey{int32(offer.Type), int32(offer.Market)})
	}
	return (&Index{machines: x.machines, labels: x.labels, columns: x.columns, offers: o}).For(x.provider)
}

// CompareOffers orders by price, unknown prices last, then by type, zone, capacity type and reservation.
func CompareOffers(a, b *Offer) int {
	switch {
	case a.PriceUnknown && !b.PriceUnknown:
		return 1
	case b.PriceUnknown && !a.PriceUnknown:
		return -1
	case a.Price != b.Price || a.Type != b.Type:
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(a.Type, b.Type))
	}
	return cmp.Or(strings.Compare(a.Zone, b.Zone), strings.Compare(a.CapacityType, b.CapacityType), strings.Compare(a.ReservationID, b.ReservationID))
}

// Offerings returns a type's offerings, which the caller must not change.
func (x *Index) Offerings(t int) []Offering { return x.offerings[t] }

// Offers returns every available offering, cheapest first. The caller must not change them.
func (x *Index) Offers() []Offer { return x.byPrice }

// OfferKeys returns the key of each of [Index.Offers]. A scan of these reads a sixteenth of the memory.
func (x *Index) OfferKeys() []OfferKey { return x.keys }

// Markets returns the number of markets.
func (x *Index) Markets() int { return len(x.markets) }
