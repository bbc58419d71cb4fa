package affinity

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// NodeRules is a pod's nodeSelector and node affinity. The zero value has no rules, and matches
// every node.
type NodeRules struct {
	nodeSelector []constraint.Clause
	required     []NodeTerm
	preferred    []NodeTerm
}

// CompileNode compiles the nodeSelector and the node affinity of a spec. A nil spec has no rules.
// As in the scheduler, an invalid term only disables itself: see [NodeRules.Err].
func CompileNode(spec *corev1.PodSpec) NodeRules {
	if spec == nil {
		return NodeRules{}
	}
	r := NodeRules{nodeSelector: constraint.Conjunction(selector.FromMap(spec.NodeSelector)).Clauses()}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return r
	}
	if required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		// No terms allow no node, just as one empty term does.
		r.required = make([]NodeTerm, max(len(required.NodeSelectorTerms), 1))
		for i := range required.NodeSelectorTerms {
			r.required[i] = compileTerm(&required.NodeSelectorTerms[i], i, 0)
		}
	}
	for i, p := range spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		if p.Weight != 0 && len(p.Preference.MatchExpressions)+len(p.Preference.MatchFields) > 0 {
			r.preferred = append(r.preferred, compileTerm(&p.Preference, i, p.Weight))
		}
	}
	return r
}

// Matches reports whether the node meets the nodeSelector and one of the required terms. It does
// not allocate. A nil node matches nothing.
func (r NodeRules) Matches(node *corev1.Node) bool {
	if node == nil || !constraint.Hold(r.nodeSelector, node.Labels) {
		return false
	}
	for i := range r.required {
		if r.required[i].matches(node) {
			return true
		}
	}
	return r.required == nil
}

// MayMatch reports whether a node of which only some labels are known can still match. Its name and
// its other labels may be anything.
func (r NodeRules) MayMatch(known map[string]string) bool {
	always := r.NodeSelector()
	if r.required == nil {
		return always.MayMatch(known)
	}
	return slices.ContainsFunc(r.required, func(t NodeTerm) bool {
		return t.someNameMatches() && always.And(t.Labels()).MayMatch(known)
	})
}

// Score returns the sum of the weights of the preferred terms that the node matches.
func (r NodeRules) Score(node *corev1.Node) int64 {
	var score int64
	for i := range r.preferred {
		if node != nil && r.preferred[i].matches(node) {
			score += int64(r.preferred[i].weight)
		}
	}
	return score
}

// Err names the invalid terms, each of which matches no node. The API server does store some, such
// as Gt with a bound that is no integer. An invalid preferred term also makes the scheduler's
// scoring fail.
func (r NodeRules) Err() error {
	var errs []error
	for _, t := range slices.Concat(r.required, r.preferred) {
		errs = append(errs, t.Err())
	}
	return errors.Join(errs...)
}

// Explain says why the node does not match: each failing entry of the nodeSelector, and, if no
// required term matches, what each of them fails on. It returns nothing when the node matches.
func (r NodeRules) Explain(node *corev1.Node) []reason.Reason {
	if node == nil {
		return []reason.Reason{{Code: reason.MatchesNothing}}
	}
	reasons := r.NodeSelector().Explain(node.Labels)
	for i := range reasons {
		reasons[i].Field = nodeSelectorField(reasons[i].Subject)
	}
	if !slices.ContainsFunc(r.required, func(t NodeTerm) bool { return t.matches(node) }) {
		for _, t := range r.required {
			reasons = append(reasons, t.Explain(node)...)
		}
	}
	return reasons
}

func nodeSelectorField(key string) string { return "spec.nodeSelector[" + key + "]" }

// NodeSelector returns the pod's nodeSelector, which must hold beside any required term.
func (r NodeRules) NodeSelector() selector.Selector {
	return selector.Selector(constraint.All(slices.Clone(r.nodeSelector)))
}

// Required returns the required terms, of which one must match. It returns none if the pod has no
// required node affinity.
func (r NodeRules) Required() []NodeTerm { return slices.Clone(r.required) }

// Preferred returns the preferred terms in the order written, without those that the scheduler
// skips: empty ones, and those of weight 0.
func (r NodeRules) Preferred() []NodeTerm { return slices.Clone(r.preferred) }
