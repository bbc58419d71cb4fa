package affinity

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Restrict cuts the rules down to the label keys to keep, as Kueue does to match a flavor. The result
// matches the nodes that r would match, given suitable values for the other keys. So a term that is
// left with no entry matches every node, and one that matched nothing still matches nothing.
//
// A term's matchFields counts as the key metadata.name. A nil keep keeps every key.
func (r NodeRules) Restrict(keep func(key string) bool) NodeRules {
	if keep == nil {
		return r
	}
	kept, dropped := constraint.Of(r.NodeSelector()).Split(keep)
	var required, preferred []NodeTerm
	for _, t := range r.required() {
		required = append(required, t.restrict(keep, dropped))
	}
	if !dropped.Satisfiable() {
		required = []NodeTerm{{contradictions: at("spec.nodeSelector", dropped.Contradictions())}}
	}
	for _, t := range r.preferred() {
		preferred = append(preferred, t.restrict(keep, dropped))
	}
	return newNodeRules(kept.Clauses(), required, preferred)
}

// restrict needs what was dropped from the nodeSelector, as one value must suit that and the term.
func (t NodeTerm) restrict(keep func(key string) bool, always constraint.Conjunction) NodeTerm {
	if !t.usable {
		return t
	}
	kept := t
	kept.expressions, kept.positions = nil, nil
	var dropped []constraint.Clause
	for i, clause := range t.expressions {
		if keep(clause.Key) {
			kept.expressions, kept.positions = append(kept.expressions, clause), append(kept.positions, t.position(i))
		} else {
			dropped = append(dropped, clause)
		}
	}
	if rest := always.And(constraint.All(dropped)); !rest.Satisfiable() {
		kept.contradictions = at(t.Field(), rest.Contradictions())
	}
	if len(t.fields) > 0 && !keep(metav1.ObjectNameField) {
		kept.fields = nil
		if !t.someNameMatches() {
			kept.contradictions = append(kept.contradictions, t.nameContradiction())
		}
	}
	kept.usable = kept.contradictions == nil
	return kept
}
