package affinity

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kubematch/kubematch/internal/label/constraint"
)

// String prints the rules for people, as in "disk=ssd and (zone=a or zone=b); prefers gpu (10)".
func (r NodeRules) String() string {
	text := strings.Join(texts("", r.required()), " or ")
	switch always := constraint.Join(r.nodeSelector); {
	case r.required() == nil:
		text = cmp.Or(always, "any node")
	case always != "" && len(r.required()) > 1:
		text = always + " and (" + text + ")"
	case always != "":
		text = always + " and " + text
	}
	return strings.Join(append([]string{text}, texts("prefers ", r.preferred())...), "; ")
}

// String prints the term for people, with its weight if it has one.
func (t NodeTerm) String() string {
	var entries []string
	for i := range t.expressions {
		entries = append(entries, t.expressions[i].String())
	}
	text := cmp.Or(strings.Join(append(entries, texts("", t.fields)...), ","), "any node")
	if !t.usable {
		text = "no node"
	}
	if t.weight != 0 {
		return fmt.Sprintf("%s (%d)", text, t.weight)
	}
	return text
}

// String prints the rules for people, separated by semicolons.
func (r PodRules) String() string {
	rules := append(texts("", r.affinity), texts("", r.antiAffinity)...)
	rules = append(rules, texts("prefers ", r.preferred)...)
	return cmp.Or(strings.Join(append(rules, texts("", r.spread)...), "; "), "no rules")
}

// String prints the term for people, as in "away from app=web in shop by kubernetes.io/hostname".
func (t PodTerm) String() string {
	where := append([]string{}, t.namespaces...)
	if !constraint.Of(t.namespaceSelector).IsZero() {
		where = append(where, "namespaces with "+cmp.Or(t.namespaceSelector.String(), "any labels"))
	}
	relation := "near"
	if t.repels {
		relation = "away from"
	}
	text := fmt.Sprintf("%s %s in %s by %s", relation, t.target(), strings.Join(where, " or "), t.topologyKey)
	if t.soft {
		return fmt.Sprintf("%s (%d)", text, t.weight)
	}
	return text
}

// String prints the constraint for people, as in "spread app=web over zone with maxSkew 1".
func (s Spread) String() string {
	text := fmt.Sprintf("spread %s over %s with maxSkew %d", cmp.Or(s.Selector.String(), "no pod"), s.TopologyKey, s.MaxSkew)
	if !s.Required {
		return "prefers to " + text
	}
	return text
}

// MarshalText returns the result of [NodeRules.String], for logs and JSON. It cannot be read back.
func (r NodeRules) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// MarshalText returns the result of [NodeTerm.String].
func (t NodeTerm) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// MarshalText returns the result of [PodRules.String].
func (r PodRules) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// MarshalText returns the result of [PodTerm.String].
func (t PodTerm) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

func texts[T fmt.Stringer](prefix string, items []T) []string {
	printed := make([]string, len(items))
	for i, item := range items {
		printed[i] = prefix + item.String()
	}
	return printed
}
