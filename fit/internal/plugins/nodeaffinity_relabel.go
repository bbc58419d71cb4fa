package plugins

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/framework"
	"github.com/kubematch/kubematch/internal/syntax"
	"github.com/kubematch/kubematch/selector"
)

// relabel gives the node the labels that the pod's nearest term needs, if any may be set.
func relabel(d *framework.FixDraft) {
	rules := affinity.CompileNode(&d.Pod.Spec)
	var choices []selector.Selector
	for _, term := range rules.Required() {
		if term.MatchesName(d.Node.Name) {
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
		failing := failingKeys(s, d.Node.Labels)
		witness, ok := s.Witness()
		if ok && !slices.ContainsFunc(failing, isFixedLabel) && (!found || len(failing) < len(keys)) {
			keys, wanted, found = failing, witness, true
		}
	}
	for _, key := range keys {
		setLabel(d, key, wanted)
	}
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
func setLabel(d *framework.FixDraft, key string, wanted map[string]string) {
	old, had := d.Node.Labels[key]
	switch value, has := wanted[key]; {
	case !has:
		delete(d.Node.Labels, key)
		d.EditNode(framework.CostChangeLabel, "remove the label "+constraint.Label(key, old)+" from the node "+d.Node.Name)
	case had:
		d.Node.Labels[key] = value
		d.EditNode(framework.CostChangeLabel, "label the node "+d.Node.Name+" "+constraint.Label(key, value)+" in place of "+constraint.Label(key, old))
	default:
		d.Node.Labels[key] = value
		d.EditNode(framework.CostAddLabel, "label the node "+d.Node.Name+" "+constraint.Label(key, value))
	}
}
