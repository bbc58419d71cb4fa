package fit

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/syntax"
	"github.com/kubematch/kubematch/selector"
)

// relabel gives the node the labels that the pod's nearest term needs, and reports whether there
// are such changes to make.
func (m *remedy) relabel() bool {
	rules := affinity.CompileNode(&m.pod.Spec)
	var choices []selector.Selector
	for _, term := range rules.Required() {
		if term.MatchesName(m.node.Name) {
			choices = append(choices, rules.NodeSelector().And(term.Labels()))
		}
	}
	if len(rules.Required()) == 0 {
		choices = append(choices, rules.NodeSelector())
	}
	var keys []string
	var wanted map[string]string
	found := false
	for _, s := range choices {
		failing := failingKeys(s, m.node.Labels)
		witness, ok := s.Witness()
		if ok && !slices.ContainsFunc(failing, isFixedLabel) && (!found || len(failing) < len(keys)) {
			keys, wanted, found = failing, witness, true
		}
	}
	for _, key := range keys {
		m.setLabel(key, wanted)
	}
	return len(keys) > 0
}

func failingKeys(s selector.Selector, labels map[string]string) []string {
	keys := map[string]bool{}
	for _, r := range s.Explain(labels) {
		keys[r.Subject] = true
	}
	return slices.Sorted(maps.Keys(keys))
}

// isFixedLabel reports whether a key is no one's to set: it is invalid, or it states a fact, such as
// the node's zone or architecture, that a label cannot change.
func isFixedLabel(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	if !prefixed || domain == "node-role.kubernetes.io" || strings.HasSuffix("."+domain, "."+corev1.LabelNamespaceNodeRestriction) {
		return !syntax.IsKey(key)
	}
	return !syntax.IsKey(key) || slices.ContainsFunc([]string{"kubernetes.io", "k8s.io", "k8s.aws", "karpenter.sh"}, func(owner string) bool {
		return strings.HasSuffix("."+domain, "."+owner)
	})
}

// setLabel makes the node agree with wanted on one key, which wanted may lack.
func (m *remedy) setLabel(key string, wanted map[string]string) {
	old, had := m.node.Labels[key]
	switch value, has := wanted[key]; {
	case !has:
		delete(m.node.Labels, key)
		m.editNode(tollChangeLabel, "remove the label "+constraint.Label(key, old)+" from the node "+m.node.Name)
	case had:
		m.node.Labels[key] = value
		m.editNode(tollChangeLabel, "label the node "+m.node.Name+" "+constraint.Label(key, value)+" in place of "+constraint.Label(key, old))
	default:
		m.node.Labels[key] = value
		m.editNode(tollAddLabel, "label the node "+m.node.Name+" "+constraint.Label(key, value))
	}
}
