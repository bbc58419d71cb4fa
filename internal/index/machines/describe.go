package machines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
