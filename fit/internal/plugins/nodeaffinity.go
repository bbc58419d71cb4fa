package plugins

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit/internal/plugins/helper"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/fix/podedit"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

var (
	_ framework.Configurable = (*nodeAffinity)(nil)
	_ framework.Scorer       = (*nodeAffinity)(nil)
	_ framework.Auditor      = (*nodeAffinity)(nil)
	_ framework.SetFilter    = (*nodeAffinityFilter)(nil)
	_ framework.Fixer        = (*nodeAffinityFilter)(nil)
)

var (
	statusConflict   = &framework.Status{Code: reason.MatchesNothing, Text: "pod affinity terms conflict"}
	statusNotNamed   = &framework.Status{Code: reason.NodeNameMismatch, Text: "node(s) didn't satisfy plugin(s) [NodeAffinity]"}
	statusEnforced   = &framework.Status{Code: reason.LabelMismatch, Text: "node(s) didn't match scheduler-enforced node affinity"}
	statusUnselected = &framework.Status{Code: reason.LabelMismatch, Text: "node(s) didn't match Pod's node affinity/selector", Order: 1, Specific: true}
)

// nodeAffinity applies a pod's nodeSelector and node affinity, and the affinity that its profile adds.
type nodeAffinity struct{}

type nodeAffinityArgs struct {
	object.Document
	AddedAffinity corev1.NodeAffinity `json:"addedAffinity"`
}

func (*nodeAffinity) ReadArgs(text []byte, path *field.Path) (any, error) {
	return helper.ReadArgs(text, path, func(args nodeAffinityArgs, path *field.Path) (errs field.ErrorList) {
		path = path.Child("addedAffinity")
		if required := args.AddedNodeSelector(); required != nil {
			terms := path.Child("requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
			for i := range required.NodeSelectorTerms {
				errs = append(errs, nodeterm.Errors(&required.NodeSelectorTerms[i], terms.Index(i))...)
			}
		}
		for i, p := range args.AddedAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			errs = append(errs, nodeterm.Errors(&p.Preference, path.Child("preferredDuringSchedulingIgnoredDuringExecution").Index(i))...)
		}
		return errs
	})
}

// AddedNodeSelector returns the required terms that the profile adds, or nil.
func (a nodeAffinityArgs) AddedNodeSelector() *corev1.NodeSelector {
	return a.AddedAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func (*nodeAffinity) AppendKey(key []byte, pod *corev1.Pod) []byte {
	key = framework.AppendLabels(key, pod.Spec.NodeSelector)
	return framework.AppendMessages(framework.AppendMessage(key, nodeterm.Required(&pod.Spec)), nodeterm.Preferred(&pod.Spec))
}

type nodeAffinityFilter struct {
	framework.NodeOnly
	added *corev1.NodeSelector
	// These are made when a single node is first asked about.
	allowed, selected postings.Bits
	rules             affinity.NodeRules
	// keys are those that the rules read, and node has only those of a node's many labels.
	keys []string
	node *corev1.Node
}

func (*nodeAffinity) PreFilter(c *framework.Cycle) framework.Filter {
	required, added := nodeterm.Required(&c.Pod.Spec), framework.Args[nodeAffinityArgs](c.Profile).AddedNodeSelector()
	if required == nil && added == nil && len(c.Pod.Spec.NodeSelector) == 0 {
		return nil
	}
	switch names, narrowed := namedNodes(required); {
	case !narrowed || c.Kubelet:
	case len(names) == 0:
		c.Reject(statusConflict)
	default:
		c.Narrow(statusNotNamed, names...)
	}
	f := framework.NewCycleState[nodeAffinityFilter](c)
	f.added = added
	return f
}

// namedNodes returns the only nodes that the scheduler looks at, if every required term names some.
func namedNodes(required *corev1.NodeSelector) (names []string, narrowed bool) {
	if required == nil {
		return nil, false
	}
	for i := range required.NodeSelectorTerms {
		var common []string
		narrowed = false
		for _, e := range required.NodeSelectorTerms[i].MatchFields {
			switch {
			case e.Key != metav1.ObjectNameField || e.Operator != corev1.NodeSelectorOpIn:
			case narrowed:
				common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(e.Values, name) })
			default:
				common, narrowed = slices.Clone(e.Values), true
			}
		}
		if !narrowed {
			return nil, false
		}
		names = append(names, common...)
	}
	return names, narrowed
}

func (f *nodeAffinityFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	if f.added != nil {
		c.KeepSelected(nodes, f.added)
		c.Tally(statusEnforced)
	}
	keepNodeRules(c, nodes)
	c.Tally(statusUnselected)
}

// keepNodeRules applies the pod's own nodeSelector and required node affinity.
func keepNodeRules(c *framework.Cycle, nodes postings.Bits) {
	unread := len(c.Pod.Spec.NodeSelector)
	for key, text := range c.Pod.Spec.NodeSelector {
		if value := c.NodeLabels.Key(key).Value(text); value != nil {
			value.Holders.KeepIn(nodes)
		} else {
			clear(nodes)
		}
		unread--
		if unread == 0 {
			break // spares the iterator its search for a next entry
		}
	}
	c.KeepSelected(nodes, nodeterm.Required(&c.Pod.Spec))
}

func (f *nodeAffinityFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	if f.selected == nil {
		f.allowed, f.selected = c.AllNodes(), c.AllNodes()
		c.KeepSelected(f.allowed, f.added)
		keepNodeRules(c, f.selected)
	}
	if !f.allowed.Has(n.Slot) {
		c.Fail(framework.Failure{Status: statusEnforced})
	}
	if !f.selected.Has(n.Slot) {
		c.Fail(framework.Failure{Status: statusUnselected})
	}
}

func (f *nodeAffinityFilter) Reasons(c *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) []reason.Reason {
	if failure.Status == statusEnforced {
		reasons := affinity.CompileNodeSelector(f.added, nil).Explain(labelledNode(n))
		for i := range reasons {
			reasons[i].Field, reasons[i].Source = "spec.schedulerName", "added by the scheduler's profile"
		}
		return reasons
	}
	if f.node == nil {
		f.rules, f.node = affinity.CompileNode(&c.Pod.Spec), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}
		f.keys = slices.Collect(f.rules.NodeSelector().Keys())
		for _, term := range f.rules.Required() {
			f.keys = slices.AppendSeq(f.keys, term.Labels().Keys())
		}
	}
	f.node.Name = n.Name
	clear(f.node.Labels)
	for _, key := range f.keys {
		if value, present := n.Labels.Lookup(key); present {
			f.node.Labels[key] = value
		}
	}
	return f.rules.Explain(f.node)
}

func labelledNode(n *framework.NodeInfo) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels.Labels()}}
}

func (*nodeAffinity) ScoreNodes(c *framework.Cycle, scores *framework.Tiers) error {
	terms := nodeterm.Preferred(&c.Pod.Spec)
	var errs []error
	if len(terms) > 0 {
		for _, term := range affinity.CompileNode(&c.Pod.Spec).Preferred() {
			errs = append(errs, term.Err())
		}
	}
	added := framework.Args[nodeAffinityArgs](c.Profile).AddedAffinity
	terms = append(slices.Clip(terms), added.PreferredDuringSchedulingIgnoredDuringExecution...)
	matching := c.NewBits()
	for t := range terms {
		copy(matching, c.Feasible)
		c.KeepTerm(matching, &terms[t].Preference)
		scores.Add(matching, float64(terms[t].Weight))
	}
	scores.Normalize(framework.ShareOfHighest)
	return errors.Join(errs...)
}

func (*nodeAffinity) Audit(c *framework.Cycle, n *framework.NodeInfo, a *framework.Audit) {
	if c.Pod.Spec.Affinity == nil && len(c.Pod.Spec.NodeSelector) == 0 {
		return
	}
	rules, node := affinity.CompileNode(&c.Pod.Spec), labelledNode(n)
	a.Broken = append(a.Broken, rules.Explain(node)...)
	for _, term := range rules.Preferred() {
		a.Unmet[term.Field()] = term.Explain(node)
	}
}

// Fix changes either the node's labels or the pod's rules.
func (*nodeAffinityFilter) Fix(c *framework.Cycle, _ *framework.NodeInfo, failures []framework.Failure, d *framework.FixDraft) {
	if failures[0].Status == statusEnforced || d.Choose() && relabel(d) {
		return
	}
	inUse := func(e corev1.NodeSelectorRequirement) bool {
		nodes := c.AllNodes()
		c.KeepTerm(nodes, &corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{e}})
		return nodes.Count() > 0
	}
	d.EditPod(podedit.Target{Node: d.Node, InUse: inUse}.Allow(&d.Pod.Spec)...)
}
