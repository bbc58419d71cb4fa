package pack

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/selector"
)

// relations is how a group stands to other pods.
type relations struct {
	// domainKeys are the topology keys, hostname aside, of its own rules and of those that select
	// it. Its members' values for them are settled before any machine is chosen.
	domainKeys []string
	// hasAffinity is set by pod affinity, and sameNode if that is by hostname.
	hasAffinity, sameNode bool
	// targets are the other groups that may meet that affinity.
	targets []*podGroup
	spreads bool
	// needsOthers is set if its affinity or spread counts the pods of another group.
	needsOthers bool
	// simulated is set if marks alone cannot keep the rules, so the members are placed one by one.
	simulated bool
	// invalid names the rules that cannot be evaluated.
	invalid error
}

func (r *relations) dependOn(key string) {
	key = provision.StableKey(key)
	if key != corev1.LabelHostname && !slices.Contains(r.domainKeys, key) {
		r.domainKeys, r.simulated = append(r.domainKeys, key), true
	}
}

// topologyGroup is the pods that some rules select, by one topology key.
type topologyGroup struct {
	// A term selects, if spreadIn is empty. Otherwise spread does, in that namespace.
	term     affinity.PodTerm
	spread   affinity.Spread
	spreadIn string
	key      string
	// counter counts its pods on a node, if the key is the hostname and some rule bounds them.
	counter int
	// preferred says that the rules are preferences, which bind no pod that has given up its own.
	preferred bool
	// attracted and spreading are the groups that have one of the rules as affinity, or as spread.
	attracted, spreading []*podGroup
}

const noCounter = -1

// topology works out the relations and marks of groups.
type topology struct {
	// namespacesKnown is false when a cluster, which does not show them, holds their labels.
	namespacesKnown bool
	groups          map[string]*topologyGroup
	byLabels        selector.ReverseIndex[*topologyGroup]
	portCounters    map[hostport.Port]int
	counters        int
}

func (k *packing) relateGroups() {
	s := &topology{namespacesKnown: !k.HasCluster(), groups: map[string]*topologyGroup{}, portCounters: map[hostport.Port]int{}}
	for _, c := range k.groups {
		s.markPorts(c)
		if spec := &c.strict.Spec; k.ctx.Err() == nil && (spec.Affinity != nil || len(spec.TopologySpreadConstraints) > 0) {
			s.addRules(c)
		}
		if c.needsZone || c.sharesClaim {
			c.dependOn(instancetype.ZoneLabel)
		}
		if c.needsZone {
			c.dependOn(instancetype.CapacityTypeLabel)
		}
		// On an existing node, the skew depends on whether an empty node joins later.
		c.simulated = c.simulated || c.spreads && k.hasNodes
	}
	s.markAlone(k.groups)
	if len(s.groups) == 0 {
		return
	}
	for _, c := range k.groups {
		for _, a := range s.selecting(c.pod) {
			a.add(c)
		}
	}
	k.selectsDaemons = slices.ContainsFunc(k.Daemons, func(d *provision.Daemon) bool { return len(s.selecting(d.Pod)) > 0 })
}

// markAlone counts every pod on a node, if any group must have its nodes to itself.
func (s *topology) markAlone(groups []*podGroup) {
	if !slices.ContainsFunc(groups, func(c *podGroup) bool { return c.alone }) {
		return
	}
	counter := s.newCounter()
	for _, c := range groups {
		mark := binpack.Mark{Counter: counter, Adds: 1, Limit: binpack.NoLimit}
		if c.alone {
			mark.Limit = 1
		}
		c.marks = append(c.marks, mark)
	}
}

func (s *topology) selecting(pod *corev1.Pod) []*topologyGroup {
	return slices.DeleteFunc(s.byLabels.AppendMatches(nil, "", pod.Labels), func(a *topologyGroup) bool { return !s.includes(a, pod) })
}

// add notes that the rules select the members of a group.
func (a *topologyGroup) add(c *podGroup) {
	if a.preferred && c.level > 0 && !c.hasPreferences() {
		return
	}
	c.dependOn(a.key)
	if a.counter != noCounter && !slices.ContainsFunc(c.marks, func(m binpack.Mark) bool { return m.Counter == a.counter && m.Adds > 0 }) {
		c.marks = addMark(c.marks, binpack.Mark{Counter: a.counter, Adds: 1, Limit: binpack.NoLimit})
	}
	for _, owner := range a.spreading {
		owner.needsOthers = owner.needsOthers || owner != c
	}
	for _, owner := range a.attracted {
		if last := len(owner.targets) - 1; owner != c && (last < 0 || owner.targets[last] != c) {
			owner.targets, owner.needsOthers, c.simulated = append(owner.targets, c), true, true
		}
	}
}

// includes errs towards yes, which keeps more pods apart and makes more of them wait for the simulation.
func (s *topology) includes(a *topologyGroup, pod *corev1.Pod) bool {
	namespace := framework.Namespace(pod.Namespace)
	if a.spreadIn != "" {
		return a.spreadIn == namespace && a.spread.Selector.Matches(pod.Labels)
	}
	known := map[string]string{corev1.LabelMetadataName: namespace}
	_, byLabels := a.term.Namespaces()
	return a.term.Selector().Matches(pod.Labels) && (a.term.InScope(namespace, known) || !s.namespacesKnown && byLabels.MayMatch(known))
}

func (s *topology) addRules(c *podGroup) {
	rules := affinity.CompilePod(c.strict)
	c.invalid = rules.Err()
	if c.invalid != nil {
		return
	}
	own := rules
	if c.hasPreferences() {
		own = affinity.CompilePod(c.pod)
	}
	for i, term := range rules.Affinity() {
		a := s.groupOf(c, &topologyGroup{term: term, key: term.TopologyKey(), preferred: i >= len(own.Affinity())}, term.Selector())
		a.attracted = append(a.attracted, c)
		c.hasAffinity, c.simulated, c.sameNode = true, true, c.sameNode || a.key == corev1.LabelHostname
	}
	for i, term := range rules.AntiAffinity() {
		a := s.groupOf(c, &topologyGroup{term: term, key: term.TopologyKey(), preferred: i >= len(own.AntiAffinity())}, term.Selector())
		s.bound(c, a, s.selfCount(a, c))
	}
	for i, spread := range rules.Spread() {
		if !spread.Required || len(constraint.Of(spread.Selector).Clauses()) == 0 { // an empty selector counts no pod
			continue
		}
		preferred := c.pod.Spec.TopologySpreadConstraints[i].WhenUnsatisfiable == corev1.ScheduleAnyway
		a := s.groupOf(c, &topologyGroup{spread: spread, spreadIn: framework.Namespace(c.pod.Namespace), key: spread.TopologyKey, preferred: preferred}, spread.Selector)
		c.spreads, a.spreading = true, append(a.spreading, c)
		// Some new node may have none of these pods, so none may have more than the skew.
		s.bound(c, a, spread.MaxSkew)
	}
}

// selfCount is 1 if a group's rule selects its own members, and else 0.
func (s *topology) selfCount(a *topologyGroup, c *podGroup) int {
	if s.includes(a, c.pod) {
		return 1
	}
	return 0
}

// groupOf returns the one topology group that equals a new one of the group's.
func (s *topology) groupOf(c *podGroup, a *topologyGroup, pods selector.Selector) *topologyGroup {
	c.dependOn(a.key)
	names, byLabels := a.term.Namespaces()
	key := fmt.Sprintf("%q %q %q %q %q %t %t %t", a.key, a.spreadIn, pods, byLabels, names, constraint.Of(pods).IsZero(), constraint.Of(byLabels).IsZero(), a.preferred)
	if known := s.groups[key]; known != nil {
		return known
	}
	a.counter = noCounter
	s.groups[key] = a
	s.byLabels.Set(a, "", pods)
	return a
}

// bound keeps a group off the nodes on which a topology group would have more pods than the limit.
func (s *topology) bound(c *podGroup, a *topologyGroup, limit int) {
	if a.key != corev1.LabelHostname {
		return
	}
	if a.counter == noCounter {
		a.counter = s.newCounter()
	}
	c.marks = tightenMark(c.marks, binpack.Mark{Counter: a.counter, Adds: s.selfCount(a, c), Limit: limit})
}

func (s *topology) newCounter() int {
	s.counters++
	return s.counters - 1
}

// markPorts lets a node have one user of each port and address, and none beside a user of all addresses.
func (s *topology) markPorts(c *podGroup) {
	mark := func(port hostport.Port, uses int) {
		if _, known := s.portCounters[port]; !known {
			s.portCounters[port] = s.newCounter()
		}
		c.marks = tightenMark(c.marks, binpack.Mark{Counter: s.portCounters[port], Adds: uses, Limit: uses})
	}
	for _, port := range c.data.Ports {
		mark(port, 1)
		if everywhere := (hostport.Port{Number: port.Number, IP: hostport.Wildcard}); !slices.Contains(c.data.Ports, everywhere) {
			mark(everywhere, 0)
		}
	}
}

// tightenMark adds one more rule of the same pod.
func tightenMark(marks []binpack.Mark, m binpack.Mark) []binpack.Mark {
	if slices.ContainsFunc(marks, func(old binpack.Mark) bool { return old.Counter == m.Counter }) {
		m.Adds = 0
	}
	return addMark(marks, m)
}

// addMark adds the mark of one more pod, in place where there is room.
func addMark(marks []binpack.Mark, m binpack.Mark) []binpack.Mark {
	for i := range marks {
		if old := &marks[i]; old.Counter == m.Counter {
			old.Adds, old.Limit = old.Adds+m.Adds, min(old.Limit, m.Limit)
			return marks
		}
	}
	return append(marks, m)
}
