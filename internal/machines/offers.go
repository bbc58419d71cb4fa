package machines

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/postings"
)

// The labels that an offering stands for.
const (
	ZoneLabel         = corev1.LabelTopologyZone
	CapacityTypeLabel = "karpenter.sh/capacity-type"
)

// OfOffering reports whether a label belongs to offerings, not to types.
func OfOffering(key string) bool { return key == ZoneLabel || key == CapacityTypeLabel }

// Offering converts to and from an instancetype.Offering.
type Offering struct {
	Zone, CapacityType      string
	Price                   float64
	PriceUnknown, Available bool
}

// Offer is an available offering of one type.
type Offer struct {
	Offering
	Type, Market int
}

// market is a pair of zone and capacity type. An empty one of the two is an absent label.
type market struct {
	zone, capacityType string
	listed, available  postings.Bits // types
}

func (m *market) label(key string) (value string, present bool) {
	if key == ZoneLabel {
		return m.zone, m.zone != ""
	}
	return m.capacityType, m.capacityType != ""
}

type offers struct {
	offerings [][]Offering // of each type, as given
	markets   []market
	onSale    postings.Bits // the types that are available in some market
	byPrice   []Offer
	ranks     [][]int32 // each type's places in byPrice, ascending
}

// WithOfferings returns an index of the same types that has, and keeps, these offerings for each.
func (x *Index) WithOfferings(offerings [][]Offering) *Index {
	o := offers{offerings: offerings, onSale: postings.NewBits(x.Len()), ranks: make([][]int32, x.Len())}
	marketOf := map[[2]string]int{}
	for t, list := range offerings {
		for _, offering := range list {
			pair := [2]string{offering.Zone, offering.CapacityType}
			m, known := marketOf[pair]
			if !known {
				m, marketOf[pair] = len(o.markets), len(o.markets)
				o.markets = append(o.markets, market{pair[0], pair[1], postings.NewBits(x.Len()), postings.NewBits(x.Len())})
			}
			o.markets[m].listed.Add(t)
			if offering.Available {
				o.markets[m].available.Add(t)
				o.onSale.Add(t)
				o.byPrice = append(o.byPrice, Offer{offering, t, m})
			}
		}
	}
	slices.SortFunc(o.byPrice, func(a, b Offer) int { return CompareOffers(&a, &b) })
	for rank, offer := range o.byPrice {
		o.ranks[offer.Type] = append(o.ranks[offer.Type], int32(rank))
	}
	return &Index{machines: x.machines, labels: x.labels, columns: x.columns, offers: o}
}

// CompareOffers orders by price, unknown prices last, then by type, zone and capacity type.
func CompareOffers(a, b *Offer) int {
	switch {
	case a.PriceUnknown && !b.PriceUnknown:
		return 1
	case b.PriceUnknown && !a.PriceUnknown:
		return -1
	case a.Price != b.Price || a.Type != b.Type:
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(a.Type, b.Type))
	}
	return cmp.Or(strings.Compare(a.Zone, b.Zone), strings.Compare(a.CapacityType, b.CapacityType))
}

// Offerings returns a type's offerings, which the caller must not change.
func (x *Index) Offerings(t int) []Offering { return x.offerings[t] }

// Offers returns every available offering, cheapest first. The caller must not change them.
func (x *Index) Offers() []Offer { return x.byPrice }

// Markets returns the number of pairs of zone and capacity type.
func (x *Index) Markets() int { return len(x.markets) }
