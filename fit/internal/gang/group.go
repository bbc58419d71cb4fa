package gang

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// group is members that take the same room, and that the gang's own selectors cannot tell apart.
type group struct {
	members []*member
	// pod is the first member's, with its label keys merged.
	pod   *corev1.Pod
	rules affinity.PodRules
	// room is, by slot, the most members that a node could take if no other group came.
	room []int32
	// wants has the resources of which no node gives more than it has.
	wants map[corev1.ResourceName]int64
	// most is how many could have a place in the domain that is being counted.
	most int
	// chooses says that what a member takes on a node depends on who came before.
	chooses bool
}

// pinned reports whether the members name their node, and so meet only the kubelet's checks.
func (g *group) pinned() bool { return g.pod.Spec.NodeName != "" }

// mayMatch reports whether a selector could match the members once they are bound.
func (g *group) mayMatch(s selector.Selector) bool {
	return readsTopology(s) || s.Matches(g.pod.Labels)
}

// readsTopology reports whether a selector reads a label that a pod can get from its node.
func readsTopology(s selector.Selector) bool {
	return slices.ContainsFunc(constraint.Of(s).Clauses(), func(c constraint.Clause) bool {
		return c.Key == corev1.LabelTopologyZone || c.Key == corev1.LabelTopologyRegion
	})
}

// groupMembers gives each member that could have a place its group and its class.
func groupMembers(s *framework.State, members []*member) (groups []*group) {
	members = slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.pod == nil || m.unscorable })
	selected := selectedLabels(members)
	store := framework.PluginOf[storage.Holder](s).Storage()
	byKey, classes := map[string]*group{}, map[string]int{}
	for _, m := range members {
		pod := *podspec.WithFinalSelectors(m.pod)
		if !store.NameMatters(m.pod) {
			pod.Name = ""
		}
		key := framework.AppendText(s.AppendKey(nil, &pod), pod.Namespace, pod.Spec.NodeName, strconv.Itoa(int(podspec.Priority(&pod))),
			strconv.FormatBool(pod.DeletionTimestamp != nil))
		class := string(framework.AppendLabels(key, pod.Labels))
		classes[class] = cmp.Or(classes[class], len(classes)+1)
		labels := maps.Clone(pod.Labels)
		maps.DeleteFunc(labels, func(name, _ string) bool { return !selected[name] })
		shape := string(framework.AppendLabels(key, labels))
		if byKey[shape] == nil {
			byKey[shape] = &group{pod: podspec.WithFinalSelectors(m.pod), rules: affinity.CompilePod(&pod)}
			groups = append(groups, byKey[shape])
		}
		m.group, m.class = byKey[shape], classes[class]
		m.group.members = append(m.group.members, m)
	}
	return groups
}

// selectedLabels returns the keys that the members' own rules read of other pods. A Job gives each of its
// pods a label of its own, which must not make each a group.
func selectedLabels(members []*member) map[string]bool {
	keys := map[string]bool{}
	add := func(s selector.Selector) {
		for key := range constraint.Of(s).Keys() {
			keys[key] = true
		}
	}
	for _, m := range members {
		rules := affinity.CompilePod(podspec.WithFinalSelectors(m.pod))
		for _, term := range slices.Concat(rules.Affinity(), rules.AntiAffinity()) {
			add(term.Selector())
		}
		for _, spread := range rules.Spread() {
			add(spread.Selector)
		}
	}
	return keys
}

// relaxed returns a member of g without the rules that another member could help it to meet. A node that
// refuses this pod refuses the member whatever else is placed.
func (b *bound) relaxed(g *group) func(*member) *corev1.Pod {
	attracted := b.attracted(g)
	spreadMoves := slices.ContainsFunc(g.rules.Spread(), func(s affinity.Spread) bool { return len(b.matching(s.Selector)) > 0 })
	// A pod with other claims may leave devices that divide better.
	otherClaims := len(g.pod.Spec.ResourceClaims) > 0 && len(g.members) > 1 && slices.ContainsFunc(b.groups, func(other *group) bool {
		return len(other.pod.Spec.ResourceClaims) > 0 && !reflect.DeepEqual(other.pod.Spec.ResourceClaims, g.pod.Spec.ResourceClaims)
	})
	return func(m *member) *corev1.Pod {
		pod := *m.pod
		if attracted {
			a := *pod.Spec.Affinity
			a.PodAffinity, pod.Spec.Affinity = nil, &a
		}
		if spreadMoves || len(pod.Spec.TopologySpreadConstraints) == 0 {
			// With none at all, the profile's would apply.
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway}}
		}
		if otherClaims || g.pinned() {
			pod.Spec.ResourceClaims = nil
		}
		if g.pinned() {
			pod.Spec.Volumes = nil // another member may have the claim bound
		}
		return &pod
	}
}

// measure fills in the group's room and wants.
func (b *bound) measure(g *group) {
	s, relax := b.start.state, b.relaxed(g)
	c := b.filter(s, relax(g.members[0]), nil)
	defer c.Done()
	// The rules of bound pods may tell the members apart.
	usable := c.CloneBits(c.Feasible)
	for i, m := range g.members[1:] {
		if m.class != g.members[i].class {
			other := b.filter(s, relax(m), nil)
			usable.Or(other.Feasible)
			other.Done()
		}
	}
	choosing := c.Positions(func(f framework.Filter) bool {
		_, limits := f.(framework.Limiter)
		_, tracks := f.(framework.CopyTracker)
		return !limits && !tracks && !framework.IsNodeOnly(f)
	})
	g.chooses = len(choosing) > 0 || len(g.pod.Spec.ResourceClaims) > 0
	g.room = make([]int32, s.Names.Len())
	for slot := range usable.All() {
		room := len(g.members)
		c.WithNominees(c.Node(slot), func(n *framework.NodeInfo) {
			for _, f := range c.Filters {
				if limiter, ok := f.(framework.Limiter); ok {
					room = min(room, limiter.Room(c, n))
				}
			}
		})
		if len(choosing) > 0 && room > 1 && b.binds > 0 {
			room = b.fill(g.members[:room], relax, c.Node(slot).Name, c.ProfileOf(choosing))
		}
		g.room[slot] = int32(room)
		if g.wants == nil {
			g.wants = wantsOf(c, c.Node(slot))
		}
	}
}

// fill returns how many of the members one node takes under the filters that cannot count copies.
func (b *bound) fill(members []*member, relax func(*member) *corev1.Pod, node string, filters *framework.Profile) int {
	fork := b.start.state.Fork()
	for i, m := range members {
		b.binds--
		if !fork.BindIfFits(relax(m), node, filters, &framework.Diagnosis{}) {
			return i
		}
	}
	return len(members)
}

// wantsOf asks what the pod lacks on a node that has nothing. That leaves out the resources which the profile
// ignores, or which devices may serve.
func wantsOf(c *framework.Cycle, n *framework.NodeInfo) map[corev1.ResourceName]int64 {
	empty, wants := c.Try(n), map[corev1.ResourceName]int64{}
	clear(empty.Standard[:])
	empty.Scalars, empty.MaxPods = empty.Scalars[:0], 0
	for _, f := range c.Failures(empty) {
		if f.Code == reason.TooManyPods {
			wants[corev1.ResourcePods] = 1
		} else if f.Want > 0 {
			wants[f.Resource] = f.Want
		}
	}
	return wants
}
