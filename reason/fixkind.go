package reason

import (
	"fmt"
	"slices"
)

// FixKind ranks fixes by what the pod's author most likely meant: the lower, the likelier. A fix of
// several changes has the highest of their kinds. It marshals as text.
type FixKind uint8

const (
	// Correction corrects a typo, such as a misspelt key or a wrong unit, or states what a rule requires.
	Correction FixKind = iota
	// MoreCapacity leaves the pod as it is, and gives it a node, a wider pool or more quota.
	MoreCapacity
	// LooserRule lets the pod run where its own rules did not.
	LooserRule
	// Assumption is safe only if [Fix.Assumes] holds, as for another architecture or a reserved node.
	Assumption
	// SmallerRequest gives the pod less than it asked for.
	SmallerRequest
)

var fixKindNames = []string{"correction", "moreCapacity", "looserRule", "assumption", "smallerRequest"}

// String returns the kind's name, such as "moreCapacity".
func (k FixKind) String() string {
	if int(k) >= len(fixKindNames) {
		return fmt.Sprintf("FixKind(%d)", uint8(k))
	}
	return fixKindNames[k]
}

// MarshalText returns what [FixKind.String] does.
func (k FixKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what [FixKind.MarshalText] writes.
func (k *FixKind) UnmarshalText(text []byte) error {
	i := slices.Index(fixKindNames, string(text))
	if i < 0 {
		return fmt.Errorf("the kind of fix %q is not one of %q", text, fixKindNames)
	}
	*k = FixKind(i)
	return nil
}
