package plugins

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit/internal/plugins/helper"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/podedit"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

var (
	_ framework.Configurable = (*interPodAffinity)(nil)
	_ framework.PodIndexer   = (*interPodAffinity)(nil)
	_ framework.NodeIndexer  = (*interPodAffinity)(nil)
	_ framework.Scorer       = (*interPodAffinity)(nil)
	_ framework.Auditor      = (*interPodAffinity)(nil)
	_ framework.SetFilter    = (*interPodFilter)(nil)
	_ framework.PodTracker   = (*interPodFilter)(nil)
	_ framework.CopyTracker  = (*interPodFilter)(nil)
	_ framework.Fixer        = (*interPodFilter)(nil)
)

var (
	statusAffinity     = &framework.Status{Code: reason.PodAffinityUnmet, Text: "node(s) didn't match pod affinity rules"}
	statusAntiAffinity = &framework.Status{Code: reason.PodAntiAffinityConflict, Text: "node(s) didn't match pod anti-affinity rules", Order: 1}
	statusRepelled     = &framework.Status{Code: reason.RepelledByPod, Text: "node(s) didn't satisfy existing pods anti-affinity rules", Order: 2}
)

// interPodAffinity applies the affinity and anti-affinity of the pod to others, and of others to it.
type interPodAffinity struct{ termIndex }

type interPodArgs struct {
	object.Document
	HardPodAffinityWeight              *int64 `json:"hardPodAffinityWeight"`
	IgnorePreferredTermsOfExistingPods bool   `json:"ignorePreferredTermsOfExistingPods"`
}

func (a interPodArgs) hardWeight() int64 {
	if a.HardPodAffinityWeight == nil {
		return 1
	}
	return *a.HardPodAffinityWeight
}

func (*interPodAffinity) ReadArgs(text []byte, path *field.Path) (any, error) {
	return helper.ReadArgs(text, path, func(args interPodArgs, path *field.Path) field.ErrorList {
		return helper.CheckRange(path.Child("hardPodAffinityWeight"), args.hardWeight(), 0, 100)
	})
}

func (p *interPodAffinity) Fork() framework.Plugin { return &interPodAffinity{p.fork()} }

func (*interPodAffinity) AppendKey(key []byte, pod *corev1.Pod) []byte {
	if !hasPodTerms(pod) {
		return key
	}
	return framework.AppendMessage(framework.AppendMessage(key, pod.Spec.Affinity.PodAffinity), pod.Spec.Affinity.PodAntiAffinity)
}

func hasPodTerms(pod *corev1.Pod) bool {
	a := pod.Spec.Affinity
	return a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil)
}

// inScope reports whether a term looks in a namespace. For a required term, it notes if that depends on
// labels that were not set.
func inScope(c *framework.Cycle, term affinity.PodTerm, namespace string) bool {
	in := term.InScope(namespace, c.NamespaceLabels(namespace))
	if term.Weight() == 0 && readsNamespaceLabels(term) && !c.KnowsNamespace(namespace) {
		if names, _ := term.Namespaces(); !slices.Contains(names, namespace) {
			c.NotChecked(unknownNamespaces)
			guess := framework.NewCycleState[guessedScope](c)
			guess.in = guess.in || in
		}
	}
	return in
}

var unknownNamespaces = reason.Reason{Code: reason.NotChecked, Subject: "a namespaceSelector of pod affinity or anti-affinity, on Namespaces that were not given"}

// guessedScope says that a namespace was taken to have no labels, and whether a term then looked in it.
type guessedScope struct{ in bool }

func readsNamespaceLabels(term affinity.PodTerm) bool {
	_, byLabels := term.Namespaces()
	return slices.ContainsFunc(constraint.Of(byLabels).Clauses(), func(c constraint.Clause) bool { return c.Key != corev1.LabelMetadataName })
}

func selects(c *framework.Cycle, term affinity.PodTerm, labels postings.Row) bool {
	return labels.Matches(constraint.Of(term.Selector())) && inScope(c, term, labels.Namespace())
}

// selected yields the groups of bound pods that a term selects. Loops over it must not nest.
func selected(c *framework.Cycle, term affinity.PodTerm) iter.Seq[*framework.LabelGroup] {
	pods := constraint.Of(term.Selector())
	if namespace := onlyNamespace(term); namespace != "" {
		return c.Matching(namespace, pods)
	}
	return func(yield func(*framework.LabelGroup) bool) {
		scope := map[string]bool{}
		for g := range c.Matching("", pods) {
			namespace := g.Labels.Namespace()
			in, known := scope[namespace]
			if !known {
				in = inScope(c, term, namespace)
				scope[namespace] = in
			}
			if in && !yield(g) {
				return
			}
		}
	}
}

type termCounts struct {
	domainCounts
	term affinity.PodTerm
	// self says whether it selects the pod itself, once that was asked.
	self, asked bool
}

type interPodFilter struct {
	*interPodAffinity
	// affinityCounts has the pods that match all affinity terms, by each term's key.
	affinityCounts, antiAffinityCounts []termCounts
	// existingAntiAffinityCounts has the pods with one of the repelling terms, by key.
	existingAntiAffinityCounts []domainCounts
	repelling                  []*existingTerm
	// attracted is the sum of all affinityCounts. While it is 0, a pod that attracts itself may go anywhere.
	attracted      int
	attractsItself bool
	firstRepellers map[*existingTerm]map[*postings.Label]*framework.PodInfo // filled as reasons need it
}

// PreFilter decides from the pod and the bound pods alone whether to filter, as the scheduler does. So a
// nominee's anti-affinity counts only beside some other such rule.
func (p *interPodAffinity) PreFilter(c *framework.Cycle) framework.Filter {
	repelling := slices.DeleteFunc(p.selecting(c), func(t *existingTerm) bool { return !t.repels || !inScope(c, t.PodTerm, c.Namespace) })
	if len(repelling) == 0 && !hasPodTerms(c.Pod) {
		return nil
	}
	rejectInvalidRules(c)
	f := framework.NewCycleState[interPodFilter](c)
	f.interPodAffinity, f.repelling = p, repelling
	for _, term := range c.PodRules().Affinity() {
		f.affinityCounts = append(f.affinityCounts, termCounts{domainCounts: domainCounts{Counts: c.NewCounts(term.TopologyKey())}, term: term})
	}
	if len(f.affinityCounts) > 0 {
		f.attractsItself = !slices.ContainsFunc(f.affinityCounts, func(t termCounts) bool { return !t.selectsItself(c) })
		f.countAttractors(c)
	}
	for _, term := range c.PodRules().AntiAffinity() {
		f.antiAffinityCounts = append(f.antiAffinityCounts, termCounts{domainCounts: domainCounts{Counts: countSelected(c, term)}, term: term})
	}
	for _, t := range repelling {
		p.addHolders(c, t, f.existingCounts(c, t).Counts)
	}
	active := len(f.affinityCounts) + len(f.antiAffinityCounts)
	for _, counts := range f.existingAntiAffinityCounts {
		counts.Sum(nil)
		active += counts.Pods()
	}
	if active == 0 {
		return nil
	}
	return f
}

func (f *interPodFilter) countAttractors(c *framework.Cycle) {
	for g := range selected(c, f.affinityCounts[0].term) {
		if selectedByAll(c, f.affinityCounts[1:], g.Labels) {
			for i := range f.affinityCounts {
				f.affinityCounts[i].AddGroup(g)
			}
		}
	}
	for i := range f.affinityCounts {
		f.affinityCounts[i].Sum(nil)
		f.attracted += f.affinityCounts[i].Pods()
	}
}

func countSelected(c *framework.Cycle, term affinity.PodTerm) *framework.Counts {
	counts := c.NewCounts(term.TopologyKey())
	for g := range selected(c, term) {
		counts.AddGroup(g)
	}
	counts.Sum(nil)
	return counts
}

func (t *termCounts) selectsItself(c *framework.Cycle) bool {
	if !t.asked {
		t.self, t.asked = t.term.Selector().Matches(c.Pod.Labels) && inScope(c, t.term, c.Namespace), true
	}
	return t.self
}

func selectedByAll(c *framework.Cycle, terms []termCounts, labels postings.Row) bool {
	return !slices.ContainsFunc(terms, func(t termCounts) bool { return !selects(c, t.term, labels) })
}

func (f *interPodFilter) existingCounts(c *framework.Cycle, t *existingTerm) *domainCounts {
	key := c.NodeLabels.Key(t.TopologyKey())
	at := slices.IndexFunc(f.existingAntiAffinityCounts, func(d domainCounts) bool { return d.Key == key })
	if at < 0 {
		at = len(f.existingAntiAffinityCounts)
		f.existingAntiAffinityCounts = append(f.existingAntiAffinityCounts, domainCounts{Counts: c.NewCounts(t.TopologyKey())})
	}
	return &f.existingAntiAffinityCounts[at]
}

func (f *interPodFilter) isFirstOfGroup() bool { return f.attracted == 0 && f.attractsItself }

// doubtRefusal notes it if the labels of a namespace that was not set could let the pod in.
func (f *interPodFilter) doubtRefusal(c *framework.Cycle) {
	if guess := framework.StateOf[guessedScope](c); guess != nil && (guess.in || len(f.affinityCounts) > 0) {
		c.DoubtRefusal(unknownNamespaces)
	}
}

func (f *interPodFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	f.doubtRefusal(c)
	elsewhere := c.NewBits()
	for i := range f.affinityCounts {
		if f.isFirstOfGroup() {
			f.affinityCounts[i].KeepKeyed(nodes)
			continue
		}
		copy(elsewhere, nodes)
		f.affinityCounts[i].RemoveOccupied(elsewhere)
		nodes.AndNot(elsewhere)
	}
	c.Tally(statusAffinity)
	for i := range f.antiAffinityCounts {
		f.antiAffinityCounts[i].RemoveOccupied(nodes)
	}
	c.Tally(statusAntiAffinity)
	for i := range f.existingAntiAffinityCounts {
		f.existingAntiAffinityCounts[i].RemoveOccupied(nodes)
	}
	c.Tally(statusRepelled)
}

func (f *interPodFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	if len(c.Unchecked) > 0 {
		f.doubtRefusal(c)
	}
	for i := range f.affinityCounts {
		if t := &f.affinityCounts[i]; !t.Keyed(n.Slot) || t.at(n) <= 0 && !f.isFirstOfGroup() {
			c.Fail(framework.Failure{Status: statusAffinity, Index: i})
		}
	}
	for i := range f.antiAffinityCounts {
		if f.antiAffinityCounts[i].at(n) > 0 {
			c.Fail(framework.Failure{Status: statusAntiAffinity, Index: i, Resolvable: true})
		}
	}
	for i := range f.existingAntiAffinityCounts {
		if f.existingAntiAffinityCounts[i].at(n) > 0 {
			c.Fail(framework.Failure{Status: statusRepelled, Resolvable: true})
			return
		}
	}
}

func (f *interPodFilter) AddPod(c *framework.Cycle, p *framework.PodInfo, n *framework.NodeInfo, sign int) {
	if selectedByAll(c, f.affinityCounts, p.Labels) {
		for i := range f.affinityCounts {
			if t := &f.affinityCounts[i]; t.Keyed(n.Slot) {
				t.onPaper += sign
				f.attracted += sign
			}
		}
	}
	for i := range f.antiAffinityCounts {
		if t := &f.antiAffinityCounts[i]; selects(c, t.term, p.Labels) {
			t.onPaper += sign
		}
	}
	for _, t := range f.repelling {
		if t.set == termsOf(p) {
			f.existingCounts(c, t).onPaper += sign
		}
	}
}

// AddCopy lifts no failure: a copy goes only where its affinity holds already.
func (f *interPodFilter) AddCopy(c *framework.Cycle, n *framework.NodeInfo) []int {
	for i := range f.affinityCounts {
		if t := &f.affinityCounts[i]; f.attractsItself && t.Keyed(n.Slot) {
			t.Raise(n.Slot, 1)
			f.attracted++
		}
	}
	for i := range f.antiAffinityCounts {
		if t := &f.antiAffinityCounts[i]; t.selectsItself(c) {
			t.Raise(n.Slot, 1)
		}
	}
	return nil
}

func (f *interPodFilter) Reasons(c *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) (reasons []reason.Reason) {
	switch failure.Status {
	case statusAffinity:
		return termReason(c, n, failure.Code, f.affinityCounts[failure.Index].term)
	case statusAntiAffinity:
		return termReason(c, n, failure.Code, f.antiAffinityCounts[failure.Index].term)
	}
	for _, t := range f.repelling {
		if p := f.repeller(c, t, n); p != nil {
			reasons = append(reasons, reason.Reason{
				Code: reason.RepelledByPod, Field: "metadata.labels", Object: p.String(),
				Found: p.String() + " avoids " + cmp.Or(t.Selector().String(), "every pod") + " in the same " + t.TopologyKey(),
			})
		}
	}
	slices.SortFunc(reasons, func(a, b reason.Reason) int { return cmp.Compare(a.Found, b.Found) })
	return reasons
}

func termReason(c *framework.Cycle, n *framework.NodeInfo, code reason.Code, term affinity.PodTerm) []reason.Reason {
	r := reason.Reason{Code: reason.TopologyKeyMissing, Field: term.Field(), Subject: term.TopologyKey()}
	if domain := n.Labels.Get(c.NodeLabels.Key(r.Subject)); domain != nil {
		r.Code, r.Want, r.Found = code, cmp.Or(term.Selector().String(), "any labels"), constraint.Label(r.Subject, domain.Text)
	}
	return []reason.Reason{r}
}

// repeller returns the first pod, by name, whose term keeps the pod out of the node's domain.
func (f *interPodFilter) repeller(c *framework.Cycle, t *existingTerm, n *framework.NodeInfo) *framework.PodInfo {
	key := c.NodeLabels.Key(t.TopologyKey())
	if f.firstRepellers == nil {
		f.firstRepellers = map[*existingTerm]map[*postings.Label]*framework.PodInfo{}
	}
	if f.firstRepellers[t] == nil {
		first := map[*postings.Label]*framework.PodInfo{}
		hosts := c.NewBits()
		f.sets.Ref(t.set).hosts.AddTo(hosts)
		for slot := range hosts.All() {
			domain := c.Node(slot).Labels.Get(key)
			for _, p := range c.Node(slot).Pods {
				if domain != nil && termsOf(p) == t.set && (first[domain] == nil || p.Compare(first[domain]) < 0) {
					first[domain] = p
				}
			}
		}
		c.FreeBits(hosts)
		f.firstRepellers[t] = first
	}
	return f.firstRepellers[t][n.Labels.Get(key)]
}

// Fix changes one term at a time, as a pod counts for affinity only if it matches all terms.
func (f *interPodFilter) Fix(c *framework.Cycle, n *framework.NodeInfo, failures []framework.Failure, d *framework.FixDraft) {
	switch failure := failures[0]; failure.Status {
	case statusAffinity:
		d.EditPod(podedit.PreferAffinity(&d.Pod.Spec, failure.Index))
	case statusAntiAffinity:
		d.EditPod(podedit.PreferAntiAffinity(&d.Pod.Spec, failure.Index))
	default:
		f.shedLabel(c, n, d)
	}
}

// shedLabel removes a label without which some running pod's anti-affinity does not select the pod.
func (f *interPodFilter) shedLabel(c *framework.Cycle, n *framework.NodeInfo, d *framework.FixDraft) {
	var keys []string
	for _, t := range f.repelling {
		if f.repeller(c, t, n) != nil {
			keys = append(keys, failingKeys(t.Selector(), nil)...)
		}
	}
	if len(keys) > 0 {
		key := slices.Min(keys)
		risk := advice.Risk{Kind: reason.Assumption, Assumes: "no selector needs it", LastResort: true}
		d.EditPod(advice.Step{Text: "remove the pod's label " + constraint.Label(key, d.Pod.Labels[key]), Risk: risk})
		delete(d.Pod.Labels, key)
	}
}

func (*interPodAffinity) Audit(c *framework.Cycle, n *framework.NodeInfo, a *framework.Audit) {
	for _, failure := range c.Failures(n) {
		// A repelling term is another pod's rule.
		if f, own := failure.Filter.(*interPodFilter); own && failure.Status != statusRepelled {
			a.Broken = append(a.Broken, f.Reasons(c, n, failure)...)
		}
	}
	for _, term := range c.PodRules().Preferred() {
		switch company := countSelected(c, term).At(n.Slot); {
		case term.Weight() > 0 && company == 0:
			a.Unmet[term.Field()] = termReason(c, n, reason.PodAffinityUnmet, term)
		case term.Weight() < 0 && company > 0:
			a.Unmet[term.Field()] = termReason(c, n, reason.PodAntiAffinityConflict, term)
		}
	}
}

func (p *interPodAffinity) ScoreNodes(c *framework.Cycle, scores *framework.Tiers) error {
	args, preferred := framework.Args[interPodArgs](c.Profile), c.PodRules().Preferred()
	if args.IgnorePreferredTermsOfExistingPods && len(preferred) == 0 {
		return nil
	}
	weigh := func(counts *framework.Counts, weight int64) {
		for _, level := range counts.Levels {
			scores.Add(level.Nodes, float64(weight*int64(level.Pods)))
		}
	}
	for _, term := range preferred {
		weigh(countSelected(c, term), term.Weight())
	}
	// Any number of workloads may select the pod, but they use few keys and weights.
	type kind struct {
		key    string
		weight int64
	}
	holders := map[kind]*framework.Counts{}
	for _, t := range p.selecting(c) {
		k := kind{t.TopologyKey(), t.Weight()}
		if t.attracts {
			k.weight = args.hardWeight()
		}
		if k.weight == 0 || !t.InScope(c.Namespace, c.NamespaceLabels(c.Namespace)) {
			continue
		}
		if holders[k] == nil {
			holders[k] = c.NewCounts(k.key)
		}
		p.addHolders(c, t, holders[k])
	}
	for k, counts := range holders {
		counts.Sum(nil)
		weigh(counts, k.weight)
	}
	scores.Normalize(func(value, lowest, highest int64) int64 {
		// In floating point and truncated, as the scheduler has it: 29 of 100 scores 28.
		return int64(framework.MaxScore * (float64(value-lowest) / float64(max(highest-lowest, 1))))
	})
	return nil
}
