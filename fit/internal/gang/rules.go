package gang

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit/internal/plugins"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/selector"
)

// rule is an affinity term or a spread constraint that limits how many members of some groups have a place.
type rule struct {
	holders []*group
	most    limit
}

// limit returns how many members of the groups that hold a rule a domain could take.
type limit func(holders []*group, d domain) int

// findRules finds none if a profile turns a filter off, as the rules may then not hold.
func (b *bound) findRules() {
	for _, profile := range b.start.state.Profiles {
		for _, point := range []string{framework.MultiPoint, framework.PreFilter, framework.FilterAt} {
			if len(profile.Plugins[point].Disabled) > 0 {
				return
			}
		}
	}
	byID := map[string]*rule{}
	hold := func(g *group, id string, most limit) {
		if byID[id] == nil {
			byID[id] = &rule{most: most}
			b.rules = append(b.rules, byID[id])
		}
		byID[id].holders = distinct.Append(byID[id].holders, g)
	}
	for _, g := range b.groups {
		if g.pinned() {
			continue
		}
		namespace := object.Namespace(g.pod.Namespace)
		for _, term := range g.rules.AntiAffinity() {
			if !readsTopology(term.Selector()) && term.Matches(g.pod, b.start.state.NamespaceLabels(namespace)) {
				hold(g, fmt.Sprint("apart", []string{namespace, term.TopologyKey(), term.Selector().String()}), b.onePerValue(term.TopologyKey()))
			}
		}
		if b.gathers(g) {
			for _, term := range g.rules.Affinity() {
				hold(g, "together"+term.Field()+affinityID(g), b.oneValue(term.TopologyKey()))
			}
		}
		for _, spread := range g.rules.Spread() {
			if spread.Required && !readsTopology(spread.Selector) && spread.Counts(g.pod) {
				hold(g, spread.Field()+spreadID(g), b.withinSkew(g, spread))
			}
		}
	}
}

// roomByValue returns how many members of the groups the nodes with each value of a label could take, and
// how many the nodes without it.
func (b *bound) roomByValue(groups []*group, d domain, key string) (room map[string]int, unlabelled int) {
	parts, rest := byValue(b.start.state, d, key)
	room = map[string]int{}
	for value, part := range parts {
		if n := b.fitting(groups, part); n > 0 {
			room[value] = n
		}
	}
	return room, b.fitting(groups, rest)
}

// onePerValue is the limit of members that avoid each other.
func (b *bound) onePerValue(key string) limit {
	return func(holders []*group, d domain) int {
		room, unlabelled := b.roomByValue(holders, d, key)
		return len(room) + unlabelled
	}
}

// oneValue is the limit of members that follow one pod.
func (b *bound) oneValue(key string) limit {
	return func(holders []*group, d domain) (most int) {
		room, _ := b.roomByValue(holders, d, key)
		for _, n := range room {
			most = max(most, n)
		}
		return most
	}
}

// withinSkew is the limit of members that are spread: no value gets far ahead of the one that fills up first.
func (b *bound) withinSkew(g *group, spread affinity.Spread) limit {
	existing := sync.OnceValue(func() (counts map[string]int) {
		c := b.start.state.Start(g.pod)
		defer c.Done()
		plugins.SpreadCounts(c, func(s affinity.Spread, domains map[string]int) {
			if s.Index == spread.Index {
				counts = domains
			}
		})
		return counts
	})
	return func(holders []*group, d domain) (most int) {
		counts, lowest := existing(), 0
		if len(counts) >= spread.MinDomains {
			reach, _ := b.roomByValue(b.matching(spread.Selector), d, spread.TopologyKey)
			lowest = math.MaxInt32
			for value, count := range counts {
				lowest = min(lowest, count+reach[value])
			}
		}
		room, _ := b.roomByValue(holders, d, spread.TopologyKey)
		for value, n := range room {
			most += min(n, max(lowest+spread.MaxSkew-counts[value], 0))
		}
		return most
	}
}

func (b *bound) matching(s selector.Selector) []*group {
	return slices.DeleteFunc(slices.Clone(b.groups), func(g *group) bool { return !g.mayMatch(s) })
}

// attracted reports whether a member could meet g's affinity on a node where it is not met yet.
func (b *bound) attracted(g *group) bool {
	terms, labels := g.rules.Affinity(), b.start.state.NamespaceLabels(object.Namespace(g.pod.Namespace))
	if slices.ContainsFunc(terms, func(term affinity.PodTerm) bool { return !term.Matches(g.pod, labels) }) {
		return len(b.matching(terms[0].Selector())) > 0
	}
	// Like g, one with the same terms goes where they are met, or anywhere as the first of its kind.
	return b.attractors(g) > 0
}

// attractors counts the members that g's affinity could match, and that are not held by the same terms.
func (b *bound) attractors(g *group) (n int) {
	terms := g.rules.Affinity()
	if len(terms) == 0 {
		return 0
	}
	id := affinityID(g)
	for _, other := range b.matching(terms[0].Selector()) {
		if other.pinned() || affinityID(other) != id {
			n += len(other.members)
		}
	}
	return n
}

// gathers reports whether all members with g's affinity must follow one pod of the gang.
func (b *bound) gathers(g *group) bool {
	terms := g.rules.Affinity()
	if len(terms) == 0 || slices.ContainsFunc(terms, func(term affinity.PodTerm) bool { return readsTopology(term.Selector()) }) {
		return false
	}
	// Beside a member without the terms, one that attracts itself can start a second gathering.
	if n := b.attractors(g); n > 1 || n == 1 && len(b.matching(terms[0].Selector())) > 1 {
		return false
	}
	c := b.start.state.Start(g.pod)
	defer c.Done()
	for pods := range c.Matching("", constraint.Of(terms[0].Selector())) {
		if namespace := pods.Labels.Namespace(); terms[0].InScope(namespace, c.NamespaceLabels(namespace)) {
			return false
		}
	}
	return true
}

// affinityID is equal for groups with the same required affinity.
func affinityID(g *group) string {
	if len(g.rules.Affinity()) == 0 {
		return ""
	}
	terms := g.pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	return string(framework.AppendMessages(framework.AppendText(nil, g.pod.Namespace), terms))
}

// spreadID is equal for groups whose spread constraints count the same pods on the same nodes.
func spreadID(g *group) string {
	spec := &g.pod.Spec
	id := framework.AppendLabels(framework.AppendText(nil, g.pod.Namespace), spec.NodeSelector)
	id = framework.AppendMessages(framework.AppendMessages(id, spec.TopologySpreadConstraints), spec.Tolerations)
	for _, spread := range g.rules.Spread() {
		id = framework.AppendText(id, spread.Selector.String())
	}
	if spec.Affinity != nil {
		id = framework.AppendMessage(id, spec.Affinity.NodeAffinity)
	}
	return string(id)
}
