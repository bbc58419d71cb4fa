package pack

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/selector"
)

// relations is how a group stands to other pods under required rules.
type relations struct {
	// domainKeys are the topology keys, hostname aside, of its own rules and of those that select
	// it. Its members' values for them are settled before any machine is chosen.
	domainKeys []string
	// hasAffinity is set by pod affinity, and clings if that asks for the same node.
	hasAffinity, sameNode bool
	// targets are the groups that may meet that affinity.
	targets []*podGroup
	spreads bool
	// simulated is set if marks alone cannot keep the rules, so the members are placed one by one.
	simulated bool
	needsZone bool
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
	counter   int
	followers []*podGroup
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

func (k *packing) relateGroups(inCluster bool, needsZone map[int]bool) {
	s := &topology{namespacesKnown: !inCluster, groups: map[string]*topologyGroup{}, portCounters: map[hostport.Port]int{}}
	for _, c := range k.groups {
		s.markPorts(c)
		if spec := &c.pod.Spec; spec.Affinity != nil || len(spec.TopologySpreadConstraints) > 0 {
			s.addRules(c)
		}
		c.needsZone = needsZone[c.members[0]]
		if c.needsZone {
			c.dependOn(instancetype.ZoneLabel)
			c.dependOn(instancetype.CapacityTypeLabel)
		}
		// On an existing node, the skew depends on whether an empty node joins later.
		c.simulated = c.simulated || c.spreads && k.hasNodes
	}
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

func (s *topology) selecting(pod *corev1.Pod) []*topologyGroup {
	return slices.DeleteFunc(s.byLabels.AppendMatches(nil, "", pod.Labels), func(a *topologyGroup) bool { return !s.includes(a, pod) })
}

func (a *topologyGroup) add(c *podGroup) {
	c.dependOn(a.key)
	if a.counter != noCounter && !slices.ContainsFunc(c.marks, func(m binpack.Mark) bool { return m.Counter == a.counter && m.Adds > 0 }) {
		c.marks = addMark(c.marks, binpack.Mark{Counter: a.counter, Adds: 1, Limit: binpack.NoLimit})
	}
	for _, follower := range a.followers {
		if last := len(follower.targets) - 1; follower != c && (last < 0 || follower.targets[last] != c) {
			follower.targets, c.simulated = append(follower.targets, c), true
		}
	}
}

func namespaceOfPod(pod *corev1.Pod) string { return cmp.Or(pod.Namespace, metav1.NamespaceDefault) }

// includes errs towards yes, which keeps more pods apart and makes more of them wait for the simulation.
func (s *topology) includes(a *topologyGroup, pod *corev1.Pod) bool {
	namespace := namespaceOfPod(pod)
	if a.spreadIn != "" {
		return a.spreadIn == namespace && a.spread.Selector.Matches(pod.Labels)
	}
	known := map[string]string{corev1.LabelMetadataName: namespace}
	_, byLabels := a.term.Namespaces()
	return a.term.Selector().Matches(pod.Labels) && (a.term.InScope(namespace, known) || !s.namespacesKnown && byLabels.MayMatch(known))
}

func (s *topology) addRules(c *podGroup) {
	rules := affinity.CompilePod(c.pod)
	c.invalid = rules.Err()
	if c.invalid != nil {
		return
	}
	for _, term := range rules.Affinity() {
		a := s.groupOf(c, &topologyGroup{term: term, key: term.TopologyKey()}, term.Selector())
		a.followers = append(a.followers, c)
		c.hasAffinity, c.simulated, c.sameNode = true, true, c.sameNode || a.key == corev1.LabelHostname
	}
	for _, term := range rules.AntiAffinity() {
		a := s.groupOf(c, &topologyGroup{term: term, key: term.TopologyKey()}, term.Selector())
		if s.includes(a, c.pod) {
			s.bound(c, a, 1, 1)
		} else {
			s.bound(c, a, 0, 0)
		}
	}
	for _, spread := range rules.Spread() {
		if !spread.Required || len(constraint.Of(spread.Selector).Clauses()) == 0 { // an empty selector counts no pod
			continue
		}
		c.spreads = true
		a := s.groupOf(c, &topologyGroup{spread: spread, spreadIn: namespaceOfPod(c.pod), key: spread.TopologyKey}, spread.Selector)
		// Some new node may have none of these pods, so none may have more than the skew.
		if s.includes(a, c.pod) {
			s.bound(c, a, 1, spread.MaxSkew)
		} else {
			s.bound(c, a, 0, spread.MaxSkew)
		}
	}
}

// groupOf returns the one topology group that equals a new one of the group's.
func (s *topology) groupOf(c *podGroup, a *topologyGroup, pods selector.Selector) *topologyGroup {
	c.dependOn(a.key)
	names, byLabels := a.term.Namespaces()
	var key fingerprint
	key.text(a.key, a.spreadIn, pods.String(), byLabels.String())
	key.flag(constraint.Of(pods).IsZero())
	key.flag(constraint.Of(byLabels).IsZero())
	key.text(names...)
	if known := s.groups[string(key.bytes)]; known != nil {
		return known
	}
	a.counter = noCounter
	s.groups[string(key.bytes)] = a
	s.byLabels.Set(a, "", pods)
	return a
}

// bound keeps a group off the nodes on which a topology group would have more pods than the limit.
func (s *topology) bound(c *podGroup, a *topologyGroup, adds, limit int) {
	if a.key != corev1.LabelHostname {
		return
	}
	if a.counter == noCounter {
		a.counter = s.newCounter()
	}
	c.marks = tightenMark(c.marks, binpack.Mark{Counter: a.counter, Adds: adds, Limit: limit})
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
