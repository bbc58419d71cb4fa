package machines

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/reason"
)

// examples is how many names or values a reason lists.
const examples = 5

// Some lists the first few of some names or label values, and counts the others.
func Some(texts []string) string {
	shown := slices.Clone(texts[:min(len(texts), examples)])
	for i, text := range shown {
		shown[i] = cmp.Or(text, `""`)
	}
	if more := len(texts) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

// Names returns the names of the selected types, sorted.
func (s Selection) Names() []string {
	names := make([]string, 0, s.types.Count())
	for t := range s.types.All() {
		names = append(names, s.index.machines[t].Name)
	}
	return names
}

// SoldOut returns the reason for types that would serve, but have no available offering.
func (s Selection) SoldOut() reason.Reason {
	r := reason.Reason{Code: reason.SoldOut, Found: Some(s.Names())}
	if len(s.index.byPrice) == 0 {
		r.Source = "nothing in the catalog is on sale; an Offering needs Available: true"
	}
	return r
}

// Narrow keeps the types that are listed with a label which meets a clause, sold out or not. If there is
// none, it says why.
func (s Selection) Narrow(c constraint.Clause) (whyNone *reason.Reason) {
	before := s.Clone()
	s.Keep(c)
	if s.index.OfOffering(c.Key) {
		s.KeepListed()
	}
	if !s.Empty() {
		return nil
	}
	return &reason.Reason{Code: reason.NoTypeMatches, Subject: c.Key, Want: c.String(), Found: Some(before.Values(c.Key, math.MaxInt))}
}
