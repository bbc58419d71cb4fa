package affinity

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Equal reports whether both have the same nodeSelector, required terms and preferred terms, whatever
// the order and the repeats of terms, entries and values. It compares what was written, so a nodeSelector
// does not equal a term that says the same. Equal rules match the same nodes, though a preferred term
// that is repeated adds to [NodeRules.Score] each time.
func (r NodeRules) Equal(other NodeRules) bool {
	return r.NodeSelector().Equal(other.NodeSelector()) &&
		slices.Equal(termKeys(r.required()), termKeys(other.required())) && slices.Equal(termKeys(r.preferred()), termKeys(other.preferred()))
}

// termKeys returns a set of texts, of which equal terms share one.
func termKeys(terms []NodeTerm) []string {
	keys := make([]string, len(terms))
	for i, t := range terms {
		written := t.invalid
		if t.usable {
			written = entryKeys(ToRequirements(t.Labels()))
		}
		keys[i] = fmt.Sprintf("%d %t %q %q", t.weight, t.usable, written, sortedSet(texts("", t.fields)))
	}
	return sortedSet(keys)
}

func entryKeys(entries []corev1.NodeSelectorRequirement) []string {
	keys := make([]string, len(entries))
	for i, e := range entries {
		keys[i] = fmt.Sprintf("%q %q %q", e.Key, e.Operator, sortedSet(e.Values))
	}
	return sortedSet(keys)
}

func sortedSet(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// Overlaps reports whether some node, with any name and any valid labels, could meet the nodeSelector and
// the required terms of both. Preferred terms play no part.
func (r NodeRules) Overlaps(other NodeRules) bool {
	always := r.NodeSelector().And(other.NodeSelector())
	for _, ours := range r.alternatives() {
		labels := always.And(ours.Labels())
		for _, theirs := range other.alternatives() {
			both := NodeTerm{fields: slices.Concat(ours.fields, theirs.fields)}
			if both.someNameMatches() && labels.Overlaps(theirs.Labels()) {
				return true
			}
		}
	}
	return false
}

// alternatives returns the required terms, or one that allows every node.
func (r NodeRules) alternatives() []NodeTerm {
	if r.required() == nil {
		return []NodeTerm{{usable: true}}
	}
	return r.required()
}
