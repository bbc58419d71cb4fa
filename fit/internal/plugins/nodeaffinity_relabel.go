package plugins

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// relabel gives the node the labels that the pod's nearest term needs, if any may be set.
func relabel(d *framework.FixDraft) (found bool) {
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
	for _, s := range choices {
		failing := failingKeys(s, d.Node.Labels)
		witness, ok := s.Witness()
		if ok && mayRelabel(d.Node, failing, witness) && (!found || len(failing) < len(keys)) {
			keys, wanted, found = failing, witness, true
		}
	}
	for _, key := range keys {
		setLabel(d, key, wanted)
	}
	return found
}

func failingKeys(s selector.Selector, labels map[string]string) []string {
	keys := map[string]bool{}
	for _, r := range s.Explain(labels) {
		keys[r.Subject] = true
	}
	return slices.Sorted(maps.Keys(keys))
}

// mayRelabel also refuses to give a node a misspelling of a label that it has.
func mayRelabel(node *corev1.Node, keys []string, wanted map[string]string) bool {
	return len(keys) <= advice.MostSteps && !slices.ContainsFunc(keys, func(key string) bool {
		_, misspelt := advice.MeantKey(key, node.Labels)
		return misspelt || advice.MeantValue(key, wanted[key], node.Labels[key]) || !advice.MayLabel(key, wanted[key]) || !advice.MayLabel(key, node.Labels[key])
	})
}

// setLabel makes the node agree with wanted on one key, which wanted may lack.
func setLabel(d *framework.FixDraft, key string, wanted map[string]string) {
	old, had := d.Node.Labels[key]
	value, has := wanted[key]
	step := advice.Step{Text: "label the node " + d.Node.Name + " " + constraint.Label(key, value), Risk: advice.Risk{Kind: reason.MoreCapacity}}
	d.Node.Labels[key] = value
	switch {
	case !has:
		delete(d.Node.Labels, key)
		step.Text = "remove the label " + constraint.Label(key, old) + " from the node " + d.Node.Name
	case had:
		step.Text += " in place of " + constraint.Label(key, old)
	}
	if had {
		step.Risk = advice.Assuming("nothing relies on its label " + key)
	}
	d.EditNode(step)
}
