package plugins

import (
	"slices"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// The counts that a state may keep from one cycle to the next. See [framework.State.KeepCounts].

func (s *spread) takeKept(c *framework.Cycle) bool {
	pods := constraint.Of(s.Selector)
	if s.key == nil || !s.countsAny() || !c.MatchesMany(c.Namespace, pods) {
		return false
	}
	return s.share(c.KeptCounts(framework.CountQuery{
		// The pod's other rules decide which nodes are eligible.
		ID:  ownRule(c, s.Field()+s.TopologyKey+" "+s.Selector.String()),
		Key: s.key, Pods: c.Matching(c.Namespace, pods),
		Counts: func(p *framework.PodInfo) bool {
			return !p.Terminating && p.Namespace() == c.Namespace && p.Labels.Matches(pods) && s.eligible.Has(c.SlotOf(p))
		},
	}))
}

func (t *termCounts) takeKept(c *framework.Cycle) bool {
	if t.key == nil || t.mayGuess(c) || !c.MatchesMany(onlyNamespace(t.term), constraint.Of(t.term.Selector())) {
		return false
	}
	return t.share(c.KeptCounts(framework.CountQuery{
		ID:  ownRule(c, t.term.Field()),
		Key: t.key, Pods: selected(c, t.term),
		Counts: func(p *framework.PodInfo) bool { return selects(c, t.term, p) },
	}))
}

// mayGuess keeps a term out of the kept counts, as each cycle must note a namespace that was not set.
func (t *termCounts) mayGuess(c *framework.Cycle) bool {
	return readsNamespaceLabels(t.term) && !c.Complete(kinds.Namespace)
}

// takeKeptAttractors takes the counts of all affinity terms, or of none.
func (f *interPodFilter) takeKeptAttractors(c *framework.Cycle) bool {
	first := f.affinityCounts[0].term
	if slices.ContainsFunc(f.affinityCounts, func(t termCounts) bool { return t.mayGuess(c) }) || !c.MatchesMany(onlyNamespace(first), constraint.Of(first.Selector())) {
		return false
	}
	terms, attracted := slices.Clone(f.affinityCounts), 0
	for i := range terms {
		t := &terms[i]
		if t.key == nil {
			continue
		}
		if !t.share(c.KeptCounts(framework.CountQuery{
			ID:  ownRule(c, t.term.Field()),
			Key: t.key, Pods: selected(c, first),
			Counts: func(p *framework.PodInfo) bool { return selectedByAll(c, terms, p) },
		})) {
			return false
		}
		attracted += t.kept.Pods()
	}
	f.affinityCounts, f.attracted = terms, attracted
	return true
}

// keptHolders returns nil if the pods that have the term are to be counted anew.
func (f *interPodFilter) keptHolders(c *framework.Cycle, t *existingTerm) *domainCounts {
	if !c.KeepsCounts() || f.sets.Ref(t.set).holders < framework.ManyPods {
		return nil
	}
	holds := func(p *framework.PodInfo) bool { return termsOf(p) == t.set }
	holders := func(yield func(*framework.PodInfo) bool) {
		for name := range f.sets.Ref(t.set).hosts.All() {
			if n := c.NodeNamed(name); n != nil && slices.ContainsFunc(n.Pods, func(p *framework.PodInfo) bool { return holds(p) && !yield(p) }) {
				return
			}
		}
	}
	id := framework.CountID{Namespace: t.set.namespace, Terms: t.set.terms, Rule: t.Field()}
	d := domainCounts{key: c.NodeLabels.Key(t.TopologyKey())}
	if d.key == nil || !d.share(c.KeptCounts(framework.CountQuery{ID: id, Key: d.key, Pods: holders, Counts: holds})) {
		return nil
	}
	return &d
}

func ownRule(c *framework.Cycle, rule string) framework.CountID {
	return framework.CountID{Namespace: c.Namespace, Rule: string(c.AppendKey([]byte(rule+" "), c.Pod))}
}

func (d *domainCounts) share(kept *framework.Counts) bool {
	if kept != nil {
		d.counts, d.kept = kept.ByDomain, kept
	}
	return kept != nil
}
