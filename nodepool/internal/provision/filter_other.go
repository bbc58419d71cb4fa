package provision

import (
	"cmp"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/reason"
)

// otherRules asks the scheduler's rules that have no filter here about the node of each offer that is left.
// An option is any of its types in any of its markets, so it keeps only those that pass in every
// combination: the markets in which the cheapest passing type does, and the types that pass in them all.
func (f filter) otherRules() bool {
	if f.Pod == nil || f.Pod.OtherRules == nil || f.pool.NoCatalog {
		return true
	}
	types := f.option.Types
	var cheapest *machines.Offer
	var refused []*machines.Offer
	var first []reason.Reason
	offers := f.pool.Index.Offers()
	passed := postings.NewBits(f.pool.Index.Len())
	for i := range offers {
		offer := &offers[i]
		if !types.Types().Has(offer.Type) || !types.Markets().Has(offer.Market) {
			continue
		}
		reasons := f.Pod.OtherRules(f.option.Node(newNodeName, offer))
		switch {
		case len(reasons) == 0:
			cheapest = cmp.Or(cheapest, offer)
			passed.Add(offer.Type)
		case first == nil:
			first = reasons
			fallthrough
		default:
			refused = append(refused, offer)
		}
	}
	types.Types().And(passed)
	keepPassing(types, refused, cheapest)
	if d := f.diagnosis; d != nil && d.step("extensions", "") {
		d.Reasons = append(d.Reasons, first...)
	}
	return !types.Empty()
}

// newNodeName is what a rule sees as the name of a node that is not launched yet.
const newNodeName = "(new node)"

func keepPassing(types machines.Selection, refused []*machines.Offer, cheapest *machines.Offer) {
	for _, offer := range refused {
		if cheapest != nil && offer.Type == cheapest.Type {
			types.Markets().Remove(offer.Market)
		}
	}
	for _, offer := range refused {
		if types.Markets().Has(offer.Market) {
			types.Types().Remove(offer.Type)
		}
	}
	types.KeepAvailable()
}
