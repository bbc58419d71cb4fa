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

func (a *interPodArgs) hardWeight() int64 {
	if a == nil || a.HardPodAffinityWeight == nil {
		return 1
	}
	return *a.HardPodAffinityWeight
}

func (*interPodAffinity) ReadArgs(text []byte, path *field.Path) (any, error) {
	return helper.ReadArgs(text, path, func(args *interPodArgs, path *field.Path) field.ErrorList {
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

func selects(c *framework.Cycle, term affinity.PodTerm, p *framework.PodInfo) bool {
	return p.Labels.Matches(constraint.Of(term.Selector())) && inScope(c, term, p.Namespace())
}

// selected yields the bound pods that a term selects. Loops over it must not nest.
func selected(c *framework.Cycle, term affinity.PodTerm) iter.Seq[*framework.PodInfo] {
	pods := constraint.Of(term.Selector())
	if namespace := onlyNamespace(term); namespace != "" {
		return c.Matching(namespace, pods)
	}
	return func(yield func(*framework.PodInfo) bool) {
		scope := map[string]bool{}
		for p := range c.Matching("", pods) {
			in, known := scope[p.Namespace()]
			if !known {
				in = inScope(c, term, p.Namespace())
				scope[p.Namespace()] = in
			}
			if in && !yield(p) {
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
	f.affinityCounts, f.antiAffinityCounts = newTermCounts(c, c.PodRules().Affinity()), newTermCounts(c, c.PodRules().AntiAffinity())
	if len(f.affinityCounts) > 0 {
		f.attractsItself = !slices.ContainsFunc(f.affinityCounts, func(t termCounts) bool { return !t.selectsItself(c) })
		f.countAttractors(c)
	}
	for i := range f.antiAffinityCounts {
		f.antiAffinityCounts[i].count(c)
	}
	active := len(f.affinityCounts) + len(f.antiAffinityCounts)
	for _, t := range repelling {
		active += f.countHolders(c, t)
	}
	if active == 0 {
		return nil
	}
	return f
}

func (f *interPodFilter) countAttractors(c *framework.Cycle) {
	if c.KeepsCounts() && f.takeKeptAttractors(c) {
		return
	}
	for other := range selected(c, f.affinityCounts[0].term) {
		if selectedByAll(c, f.affinityCounts[1:], other) {
			f.attract(c, c.SlotOf(other))
		}
	}
}

func (t *termCounts) count(c *framework.Cycle) {
	if c.KeepsCounts() && t.takeKept(c) {
		return
	}
	for other := range selected(c, t.term) {
		t.add(c, c.SlotOf(other), 1)
	}
}

// countHolders counts the pods that have a repelling term, and returns 0 if none is in a domain.
func (f *interPodFilter) countHolders(c *framework.Cycle, t *existingTerm) (found int) {
	if kept := f.keptHolders(c, t); kept != nil {
		f.existingAntiAffinityCounts = append(f.existingAntiAffinityCounts, *kept)
		return len(kept.counts)
	}
	counts := f.existingCounts(c, t)
	f.eachHost(c, t, func(slot, pods int) { found += counts.add(c, slot, pods) })
	return found
}

func newTermCounts(c *framework.Cycle, terms []affinity.PodTerm) []termCounts {
	counts := make([]termCounts, len(terms))
	for i, term := range terms {
		counts[i] = termCounts{domainCounts: newHostCounts(c, term.TopologyKey()), term: term}
	}
	return counts
}

func (t *termCounts) selectsItself(c *framework.Cycle) bool {
	if !t.asked {
		t.self, t.asked = t.term.Selector().Matches(c.Pod.Labels) && inScope(c, t.term, c.Namespace), true
	}
	return t.self
}

func selectedByAll(c *framework.Cycle, terms []termCounts, p *framework.PodInfo) bool {
	return !slices.ContainsFunc(terms, func(t termCounts) bool { return !selects(c, t.term, p) })
}

func (f *interPodFilter) attract(c *framework.Cycle, slot int) {
	for i := range f.affinityCounts {
		f.attracted += f.affinityCounts[i].add(c, slot, 1)
	}
}

func (f *interPodFilter) existingCounts(c *framework.Cycle, t *existingTerm) *domainCounts {
	key := c.NodeLabels.Key(t.TopologyKey())
	at := slices.IndexFunc(f.existingAntiAffinityCounts, func(d domainCounts) bool { return d.key == key && d.kept == nil })
	if at < 0 {
		at = len(f.existingAntiAffinityCounts)
		f.existingAntiAffinityCounts = append(f.existingAntiAffinityCounts, newHostCounts(c, t.TopologyKey()))
	}
	return &f.existingAntiAffinityCounts[at]
}

func (f *interPodFilter) isFirstOfGroup() bool { return f.attracted == 0 && f.attractsItself }

func (f *interPodFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	if guess := framework.StateOf[guessedScope](c); guess != nil && (guess.in || len(f.affinityCounts) > 0) {
		c.DoubtRefusal(unknownNamespaces)
	}
	elsewhere := c.NewBits()
	for i := range f.affinityCounts {
		if f.isFirstOfGroup() {
			f.affinityCounts[i].keepKeyed(nodes)
			continue
		}
		copy(elsewhere, nodes)
		f.affinityCounts[i].removeOccupied(elsewhere)
		nodes.AndNot(elsewhere)
	}
	c.Tally(statusAffinity)
	for i := range f.antiAffinityCounts {
		f.antiAffinityCounts[i].removeOccupied(nodes)
	}
	c.Tally(statusAntiAffinity)
	for i := range f.existingAntiAffinityCounts {
		f.existingAntiAffinityCounts[i].removeOccupied(nodes)
	}
	c.Tally(statusRepelled)
}

func (f *interPodFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	for i := range f.affinityCounts {
		if domain, count := f.affinityCounts[i].at(n); domain == nil || count <= 0 && !f.isFirstOfGroup() {
			c.Fail(framework.Failure{Status: statusAffinity, Index: i})
		}
	}
	for i := range f.antiAffinityCounts {
		if _, count := f.antiAffinityCounts[i].at(n); count > 0 {
			c.Fail(framework.Failure{Status: statusAntiAffinity, Index: i, Resolvable: true})
		}
	}
	for i := range f.existingAntiAffinityCounts {
		if _, count := f.existingAntiAffinityCounts[i].at(n); count > 0 {
			c.Fail(framework.Failure{Status: statusRepelled, Resolvable: true})
			return
		}
	}
}

func (f *interPodFilter) AddPod(c *framework.Cycle, p *framework.PodInfo, n *framework.NodeInfo, sign int) {
	if selectedByAll(c, f.affinityCounts, p) {
		for i := range f.affinityCounts {
			if t := &f.affinityCounts[i]; n.Labels.Get(t.key) != nil {
				t.onPaper += sign
				f.attracted += sign
			}
		}
	}
	for i := range f.antiAffinityCounts {
		if t := &f.antiAffinityCounts[i]; selects(c, t.term, p) {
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
	if f.attractsItself {
		f.attract(c, n.Slot)
	}
	for i := range f.antiAffinityCounts {
		if t := &f.antiAffinityCounts[i]; t.selectsItself(c) {
			t.add(c, n.Slot, 1)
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
		f.eachHost(c, t, func(slot, _ int) {
			domain := c.Domain(slot, key)
			for _, p := range c.Node(slot).Pods {
				if domain != nil && termsOf(p) == t.set && (first[domain] == nil || p.Compare(first[domain]) < 0) {
					first[domain] = p
				}
			}
		})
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
		counts := newDomainCounts(c, term.TopologyKey())
		for p := range selected(c, term) {
			counts.add(c, c.SlotOf(p), 1)
		}
		switch _, company := counts.at(n); {
		case term.Weight() > 0 && company == 0:
			a.Unmet[term.Field()] = termReason(c, n, reason.PodAffinityUnmet, term)
		case term.Weight() < 0 && company > 0:
			a.Unmet[term.Field()] = termReason(c, n, reason.PodAntiAffinityConflict, term)
		}
	}
}

func (p *interPodAffinity) Score(c *framework.Cycle, nodes []*framework.NodeInfo, scores []int64) error {
	args, preferred := framework.Args[*interPodArgs](c.Profile), c.PodRules().Preferred()
	if args != nil && args.IgnorePreferredTermsOfExistingPods && len(preferred) == 0 {
		return nil
	}
	weights := map[*postings.Label]int64{}
	var keys []*postings.Key
	weigh := func(key *postings.Key, slot int, weight int64) {
		if domain := c.Domain(slot, key); domain != nil && weight != 0 {
			weights[domain] += weight
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	for _, term := range preferred {
		key := c.NodeLabels.Key(term.TopologyKey())
		for other := range selected(c, term) {
			weigh(key, c.SlotOf(other), term.Weight())
		}
	}
	for _, t := range p.selecting(c) {
		key, weight := c.NodeLabels.Key(t.TopologyKey()), t.Weight()
		if t.attracts {
			weight = args.hardWeight()
		}
		if weight != 0 && t.InScope(c.Namespace, c.NamespaceLabels(c.Namespace)) {
			p.eachHost(c, t, func(slot, pods int) { weigh(key, slot, weight*int64(pods)) })
		}
	}
	if keys == nil {
		return nil
	}
	for i, n := range nodes {
		for _, key := range keys {
			scores[i] += weights[n.Labels.Get(key)]
		}
	}
	lowest, highest := slices.Min(scores), slices.Max(scores)
	for i := range scores {
		// In floating point and truncated, as the scheduler has it: 29 of 100 scores 28.
		scores[i] = int64(framework.MaxScore * (float64(scores[i]-lowest) / float64(max(highest-lowest, 1))))
	}
	return nil
}
