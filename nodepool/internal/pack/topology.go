package pack

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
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
	provisioner  *provision.Provisioner
	groups       map[string]*topologyGroup
	byLabels     selector.ReverseIndex[*topologyGroup]
	portCounters map[hostport.Port]int
	counters     int
}

func (a *attempt) relateGroups() {
	s := &topology{provisioner: a.call.provisioner, groups: map[string]*topologyGroup{}, portCounters: map[hostport.Port]int{}}
	for _, g := range a.groups {
		s.markPorts(g)
		if spec := &g.strict.Spec; a.call.ctx.Err() == nil && (spec.Affinity != nil || len(spec.TopologySpreadConstraints) > 0) {
			s.addRules(g)
		}
		if g.workload.hints.needsZone || g.workload.sharesClaim {
			g.dependOn(instancetype.ZoneLabel)
		}
		if g.workload.hints.needsZone {
			g.dependOn(instancetype.CapacityTypeLabel)
		}
		// On an existing node, the skew depends on whether an empty node joins later.
		g.simulated = g.simulated || g.spreads && a.call.hasNodes
	}
	s.markAlone(a.groups)
	if len(s.groups) == 0 {
		return
	}
	for _, g := range a.groups {
		for _, t := range s.selecting(g.workload.pod) {
			t.add(g)
			if t.spreadIn == "" && !t.preferred && s.provisioner.Selects(t.term, g.workload.pod) == reason.Unknown {
				subject := "the labels of the namespace " + object.Namespace(g.workload.pod.Namespace) + ", which was not given"
				g.notChecked = append(g.notChecked, provision.NotChecked(t.term.Field()+".namespaceSelector", subject))
			}
		}
	}
	a.selectsDaemons = slices.ContainsFunc(a.call.provisioner.Daemons, func(d *provision.Daemon) bool { return len(s.selecting(d.Pod)) > 0 })
}

// markAlone counts every pod on a node, if any group must have its nodes to itself.
func (s *topology) markAlone(groups []*podGroup) {
	if !slices.ContainsFunc(groups, func(g *podGroup) bool { return g.workload.hints.alone }) {
		return
	}
	counter := s.newCounter()
	for _, g := range groups {
		mark := binpack.Mark{Counter: counter, Adds: 1, Limit: binpack.NoLimit}
		if g.workload.hints.alone {
			mark.Limit = 1
		}
		g.marks = append(g.marks, mark)
	}
}

func (s *topology) selecting(pod *corev1.Pod) []*topologyGroup {
	return slices.DeleteFunc(s.byLabels.AppendMatches(nil, "", pod.Labels), func(t *topologyGroup) bool { return !s.includes(t, pod) })
}

// add notes that the rules select the members of a group.
func (t *topologyGroup) add(g *podGroup) {
	if t.preferred && g.level > 0 && !g.hasPreferences() {
		return
	}
	g.dependOn(t.key)
	if t.counter != noCounter && !slices.ContainsFunc(g.marks, func(m binpack.Mark) bool { return m.Counter == t.counter && m.Adds > 0 }) {
		g.marks = addMark(g.marks, binpack.Mark{Counter: t.counter, Adds: 1, Limit: binpack.NoLimit})
	}
	for _, owner := range t.spreading {
		owner.needsOthers = owner.needsOthers || owner != g
	}
	for _, owner := range t.attracted {
		if last := len(owner.targets) - 1; owner != g && (last < 0 || owner.targets[last] != g) {
			owner.targets, owner.needsOthers, g.simulated = append(owner.targets, g), true, true
		}
	}
}

// includes errs towards yes, which keeps more pods apart and makes more of them wait for the simulation.
func (s *topology) includes(t *topologyGroup, pod *corev1.Pod) bool {
	if t.spreadIn != "" {
		return t.spreadIn == object.Namespace(pod.Namespace) && t.spread.Selector.Matches(pod.Labels)
	}
	return s.provisioner.Selects(t.term, pod) != reason.No
}

func (s *topology) addRules(g *podGroup) {
	rules := affinity.CompilePod(g.strict)
	g.invalid = rules.Err()
	if g.invalid != nil {
		return
	}
	own := rules
	if g.hasPreferences() {
		own = affinity.CompilePod(g.workload.pod)
	}
	for i, term := range rules.Affinity() {
		t := s.groupOf(g, &topologyGroup{term: term, key: term.TopologyKey(), preferred: i >= len(own.Affinity())}, term.Selector())
		t.attracted = append(t.attracted, g)
		g.hasAffinity, g.simulated, g.sameNode = true, true, g.sameNode || t.key == corev1.LabelHostname
	}
	for i, term := range rules.AntiAffinity() {
		t := s.groupOf(g, &topologyGroup{term: term, key: term.TopologyKey(), preferred: i >= len(own.AntiAffinity())}, term.Selector())
		s.bound(g, t, s.selfCount(t, g))
	}
	for i, spread := range rules.Spread() {
		if !spread.Required || len(constraint.Of(spread.Selector).Clauses()) == 0 { // an empty selector counts no pod
			continue
		}
		preferred := g.workload.pod.Spec.TopologySpreadConstraints[i].WhenUnsatisfiable == corev1.ScheduleAnyway
		t := s.groupOf(g, &topologyGroup{spread: spread, spreadIn: object.Namespace(g.workload.pod.Namespace), key: spread.TopologyKey, preferred: preferred}, spread.Selector)
		g.spreads, t.spreading = true, append(t.spreading, g)
		// Some new node may have none of these pods, so none may have more than the skew.
		s.bound(g, t, spread.MaxSkew)
	}
}

// selfCount is 1 if a group's rule selects its own members, and else 0.
func (s *topology) selfCount(t *topologyGroup, g *podGroup) int {
	if s.includes(t, g.workload.pod) {
		return 1
	}
	return 0
}

// groupOf returns the one topology group that equals a new one of the group's.
func (s *topology) groupOf(g *podGroup, t *topologyGroup, pods selector.Selector) *topologyGroup {
	g.dependOn(t.key)
	names, byLabels := t.term.Namespaces()
	key := fmt.Sprintf("%q %q %q %q %q %t %t %t", t.key, t.spreadIn, pods, byLabels, names, constraint.Of(pods).IsZero(), constraint.Of(byLabels).IsZero(), t.preferred)
	if known := s.groups[key]; known != nil {
		return known
	}
	t.counter = noCounter
	s.groups[key] = t
	s.byLabels.Set(t, "", pods)
	return t
}

// bound keeps a group off the nodes on which a topology group would have more pods than the limit.
func (s *topology) bound(g *podGroup, t *topologyGroup, limit int) {
	if t.key != corev1.LabelHostname {
		return
	}
	if t.counter == noCounter {
		t.counter = s.newCounter()
	}
	g.marks = tightenMark(g.marks, binpack.Mark{Counter: t.counter, Adds: s.selfCount(t, g), Limit: limit})
}

func (s *topology) newCounter() int {
	s.counters++
	return s.counters - 1
}

// markPorts lets a node have one user of each port and address, and none beside a user of all addresses.
func (s *topology) markPorts(g *podGroup) {
	mark := func(port hostport.Port, uses int) {
		if _, known := s.portCounters[port]; !known {
			s.portCounters[port] = s.newCounter()
		}
		g.marks = tightenMark(g.marks, binpack.Mark{Counter: s.portCounters[port], Adds: uses, Limit: uses})
	}
	for _, port := range g.data.Ports {
		mark(port, 1)
		if everywhere := (hostport.Port{Number: port.Number, IP: hostport.Wildcard}); !slices.Contains(g.data.Ports, everywhere) {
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
