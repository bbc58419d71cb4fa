package affinity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// NodeRules is a pod's nodeSelector and node affinity, or a NodeSelector by itself. The zero value
// has no rules, and matches every node.
type NodeRules struct {
	nodeSelector []constraint.Clause
	affinity     *nodeAffinity // a pointer keeps NodeRules small enough to stay in registers; nil without terms
}

type nodeAffinity struct{ required, preferred []NodeTerm }

func newNodeRules(nodeSelector []constraint.Clause, required, preferred []NodeTerm) NodeRules {
	if required == nil && preferred == nil {
		return NodeRules{nodeSelector: nodeSelector}
	}
	return NodeRules{nodeSelector, &nodeAffinity{required, preferred}}
}

func (r NodeRules) required() []NodeTerm {
	if r.affinity == nil {
		return nil
	}
	return r.affinity.required
}

func (r NodeRules) preferred() []NodeTerm {
	if r.affinity == nil {
		return nil
	}
	return r.affinity.preferred
}

// CompileNode compiles the nodeSelector and the node affinity of a spec. A nil spec has no rules.
// As in the scheduler, an invalid term only disables itself: see [NodeRules.Err].
func CompileNode(spec *corev1.PodSpec) NodeRules {
	if spec == nil || len(spec.NodeSelector) == 0 && spec.Affinity == nil {
		return NodeRules{}
	}
	var preferred []NodeTerm
	for i, p := range nodeterm.Preferred(spec) {
		if p.Weight != 0 && !nodeterm.Empty(&p.Preference) {
			preferred = append(preferred, NodeTerm{index: i, weight: p.Weight})
			preferred[len(preferred)-1].compile(&p.Preference)
		}
	}
	return newNodeRules(constraint.OfLabels(spec.NodeSelector).Clauses(), compileRequired(nodeterm.Required(spec), nil), preferred)
}

// CompileNodeSelector compiles a NodeSelector that is no part of a pod, such as that of a volume or
// a ResourceSlice. A nil one allows every node, and one without terms none. Reasons and errors name
// their fields under path, which may be nil.
func CompileNodeSelector(s *corev1.NodeSelector, path *field.Path) NodeRules {
	return newNodeRules(nil, compileRequired(s, path.Child("nodeSelectorTerms")), nil)
}

func compileRequired(s *corev1.NodeSelector, list *field.Path) []NodeTerm {
	if s == nil {
		return nil
	}
	if len(s.NodeSelectorTerms) == 0 {
		return []NodeTerm{{list: list}} // no terms allow no node, just as one empty term does
	}
	terms := make([]NodeTerm, len(s.NodeSelectorTerms))
	for i := range terms {
		terms[i].list, terms[i].index = list, i
		terms[i].compile(&s.NodeSelectorTerms[i])
	}
	return terms
}

// Matches reports whether the node meets the nodeSelector and one of the required terms. It does
// not allocate. A nil node matches nothing.
func (r NodeRules) Matches(node *corev1.Node) bool {
	return node != nil && (r.nodeSelector == nil && r.affinity == nil || r.matches(node.Name, node.Labels))
}

// MatchesLabels is [NodeRules.Matches] for bare labels, such as those of a flavor or a node
// template. They have no name, so matchFields is not tested.
func (r NodeRules) MatchesLabels(labels map[string]string) bool { return r.matches("", labels) }

func (r NodeRules) matches(name string, labels map[string]string) bool {
	if r.nodeSelector != nil && !constraint.Hold(r.nodeSelector, labels) {
		return false
	}
	required := r.required()
	for i := range required {
		if required[i].matches(name, labels) {
			return true
		}
	}
	return required == nil
}

// MayMatch reports whether a node of which only some labels are known can still match. Its name and
// its other labels may be anything.
func (r NodeRules) MayMatch(known map[string]string) bool {
	always := r.NodeSelector()
	return slices.ContainsFunc(r.alternatives(), func(t NodeTerm) bool {
		return t.someNameMatches() && always.And(t.Labels()).MayMatch(known)
	})
}

// Score returns the sum of the weights of the preferred terms that the node matches.
func (r NodeRules) Score(node *corev1.Node) int64 {
	var score int64
	preferred := r.preferred()
	for i := range preferred {
		if node != nil && preferred[i].matches(node.Name, node.Labels) {
			score += int64(preferred[i].weight)
		}
	}
	return score
}

// Err names the invalid terms, each of which matches no node. The API server does store some, such
// as Gt with a bound that is no integer. An invalid preferred term also makes the scheduler's
// scoring fail. The error holds a *field.Error for each fault.
func (r NodeRules) Err() error {
	var faults field.ErrorList
	for _, t := range slices.Concat(r.required(), r.preferred()) {
		faults = append(faults, t.faults...)
	}
	return constraint.Invalid(faults)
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
	if !slices.ContainsFunc(r.required(), func(t NodeTerm) bool { return t.Matches(node) }) {
		for _, t := range r.required() {
			reasons = append(reasons, t.Explain(node)...)
		}
	}
	return reasons
}

// ExplainLabels is [NodeRules.Explain] for bare labels.
func (r NodeRules) ExplainLabels(labels map[string]string) []reason.Reason {
	return r.Explain(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}})
}

func nodeSelectorField(key string) string { return "spec.nodeSelector[" + key + "]" }

// NodeSelector returns the pod's nodeSelector, which must hold beside any required term.
func (r NodeRules) NodeSelector() selector.Selector {
	return constraint.Wrap[selector.Selector](constraint.All(slices.Clone(r.nodeSelector)))
}

// Required returns the required terms, of which one must match. It returns none if the pod has no
// required node affinity.
func (r NodeRules) Required() []NodeTerm { return slices.Clone(r.required()) }

// Preferred returns the preferred terms in the order written, without those that the scheduler
// skips: empty ones, and those of weight 0.
func (r NodeRules) Preferred() []NodeTerm { return slices.Clone(r.preferred()) }
