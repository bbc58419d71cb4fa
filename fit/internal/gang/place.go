// Package gang places pods that must be placed together.
//
// It asks three things in turn, and stops at the first that decides. Does the scheduler's one pass place
// enough (place.go)? Could the nodes hold enough at all (bound.go)? Does another order, or another choice
// of nodes, place enough (search.go)?
package gang

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// Outcome is the fullest placement that was found.
type Outcome struct {
	// Nodes has for each pod its node, or "". Placed counts the nodes.
	Nodes  []string
	Placed int
	// Enough says that the gang has its place, and Rearranged that only the search found it.
	Enough, Rearranged bool
	// Unchecked is what could turn Enough into its opposite.
	Unchecked []reason.Reason
	// Next is a pod that is left over, or -1. Refusals has the reasons of each node against it.
	Next     int
	Refusals [][]reason.Reason
}

// member is a pod that needs a node.
type member struct {
	// pod has a name that no other member has. It is nil if none was given.
	pod   *corev1.Pod
	index int
	// unscorable is set once the scheduler has failed to score nodes for it.
	unscorable bool
	// group and class are set by newBound. Members of one class are the same to every rule.
	group *group
	class int
}

// domain is the slots of the nodes that a gang may use together.
type domain []int

// attempt is some members on their nodes.
type attempt struct {
	state     *framework.State
	within    postings.Bits // the nodes of its domain
	nodes     []string      // by the index of the pod
	placed    int
	unchecked []reason.Reason
}

type placer struct {
	// start has the running members on their nodes, and no other.
	start   attempt
	members []*member
	need    int
	key     string
	// fullest is the attempt that has placed the most.
	fullest attempt
	// doubts is what could let a pod onto a node that has refused it.
	doubts []reason.Reason
	// steps is how many more cycles may be run once the first pass has failed.
	steps int
}

// Place looks for nodes for at least need of the pods, with one value of the key unless that is "". It
// writes to the state.
func Place(s *framework.State, pods []*corev1.Pod, need int, key string) Outcome {
	p := newPlacer(s, pods, need, key)
	domains := p.allowedDomains()
	if len(domains) == 0 && need > 0 {
		return p.noDomain()
	}
	enough, rearranged := p.run(domains)
	o := Outcome{Nodes: p.fullest.nodes, Placed: p.fullest.placed, Enough: enough, Rearranged: rearranged, Unchecked: p.fullest.unchecked, Next: -1}
	if !enough {
		o.Next, o.Refusals = p.explain(p.fullest)
		o.Unchecked = p.doubts
	}
	if need > len(pods) {
		o.Unchecked = nil
	}
	return o
}

func newPlacer(s *framework.State, pods []*corev1.Pod, need int, key string) *placer {
	p := &placer{start: attempt{state: s, nodes: make([]string, len(pods))}, need: need, key: key}
	// A cycle takes longer on more nodes.
	p.steps = searchSteps/(1+s.Names.Len()/500) + stepsPerPod*len(pods)
	names := make(map[types.NamespacedName]bool, len(pods))
	for i, pod := range pods {
		if pod != nil {
			name := object.Name(pod.Namespace, pod.Name)
			switch {
			case pod.Name == "" || names[name]:
				pod = renamed(pod, i)
			case runs(s, pod):
				names[name], p.start.nodes[i] = true, pod.Spec.NodeName
				p.start.placed++
				continue
			case podspec.Finished(pod): // it would take up nothing
				s.DeletePod(pod.Namespace, pod.Name)
				pod = renamed(pod, i)
			default:
				s.DeletePod(pod.Namespace, pod.Name)
			}
			names[name] = true
		}
		p.members = append(p.members, &member{pod: pod, index: i})
	}
	p.fullest = p.start
	return p
}

// renamed returns a new pod like the one given. No real name has a #.
func renamed(pod *corev1.Pod, i int) *corev1.Pod {
	other := *pod
	other.Name, other.UID, other.Status = cmp.Or(pod.Name, pod.GenerateName)+"#member"+strconv.Itoa(i), "", corev1.PodStatus{}
	return &other
}

func runs(s *framework.State, pod *corev1.Pod) bool {
	if pod.Spec.NodeName == "" {
		return false
	}
	n, name := s.NodeNamed(pod.Spec.NodeName), object.Name(pod.Namespace, pod.Name)
	return n != nil && slices.ContainsFunc(n.Pods, func(p *framework.PodInfo) bool { return object.Name(p.Name.Namespace, p.Name.Name) == name })
}

// allowedDomains returns those of the key that hold all the running members.
func (p *placer) allowedDomains() []domain {
	s := p.start.state
	all := make(domain, s.Names.Len())
	for slot := range all {
		all[slot] = slot
	}
	if p.key == "" {
		return []domain{all}
	}
	domains := split(s, all, p.key)
	for _, node := range p.start.nodes {
		if slot, found := s.Names.Slot(node); found && node != "" {
			domains = slices.DeleteFunc(domains, func(d domain) bool { return !slices.Contains(d, slot) })
		}
	}
	return domains
}

// byValue returns the nodes that have each value of a label, and those that lack it.
func byValue(s *framework.State, nodes domain, key string) (parts map[string]domain, rest domain) {
	parts = map[string]domain{}
	for _, slot := range nodes {
		if value, present := s.Node(slot).Labels.Lookup(key); present {
			parts[value] = append(parts[value], slot)
		} else {
			rest = append(rest, slot)
		}
	}
	return parts, rest
}

// split returns the parts of [byValue] in the order of the values.
func split(s *framework.State, nodes domain, key string) (domains []domain) {
	parts, _ := byValue(s, nodes, key)
	for _, value := range slices.Sorted(maps.Keys(parts)) {
		domains = append(domains, parts[value])
	}
	return domains
}

func (p *placer) noDomain() Outcome {
	why := reason.Reason{Code: reason.TopologyKeyMissing, Field: "topologyKey", Subject: p.key}
	if p.start.placed > 0 {
		why.Code, why.Want = reason.LabelMismatch, "one value of "+p.key+" for the pods that run"
	}
	return Outcome{Nodes: p.start.nodes, Next: -1, Refusals: [][]reason.Reason{{why}}}
}

func (p *placer) run(domains []domain) (enough, rearranged bool) {
	if len(domains) == 0 || len(domains) == 1 && p.placeRest(p.begin(domains[0])) {
		return true, false
	}
	b := newBound(p)
	open, roomiest := b.roomFor(p.need-p.start.placed, domains)
	if len(domains) > 1 {
		// Even if none has room, one is filled to say how many fit.
		if p.placeRest(p.begin(roomiest)) {
			return true, false
		}
		for i := 1; i < len(open) && p.steps > 0; i++ {
			p.steps -= len(p.members)
			if p.placeRest(p.begin(open[i])) {
				return true, false
			}
		}
	}
	found := len(open) > 0 && p.search(b, open)
	// The fullest attempt may have been given up while pods still fitted.
	for before := -1; !found && p.fullest.placed > before; {
		before = p.fullest.placed
		found = p.placeRest(p.fullest)
	}
	return found, found
}

// placeRest gives each member that has no node its best one, in turn, and reports whether enough have one.
func (p *placer) placeRest(a attempt) bool {
	a.state, a.nodes, a.unchecked = a.state.Fork(), slices.Clone(a.nodes), slices.Clip(a.unchecked)
	for _, m := range p.members {
		if m.pod == nil || a.nodes[m.index] != "" {
			continue
		}
		c := p.filter(a.state, m.pod, a.within)
		fitted := c.Count > 0
		node := c.Best()
		if node != "" {
			a.unchecked = distinct.Append(a.unchecked, c.SortedUnchecked()...)
		}
		c.Done()
		m.unscorable = m.unscorable || fitted && node == ""
		if node != "" {
			a.state.Bind(m.pod, node)
			a.nodes[m.index] = node
			a.placed++
		}
	}
	p.keep(a)
	return a.placed >= p.need
}

// begin returns an attempt whose state must not be written.
func (p *placer) begin(d domain) attempt {
	a := p.start
	a.within, a.nodes = postings.NewBits(a.state.Names.Len()), slices.Clone(a.nodes)
	for _, slot := range d {
		a.within.Add(slot)
	}
	return a
}

func (p *placer) keep(a attempt) {
	if a.placed > p.fullest.placed || p.fullest.within == nil {
		a.nodes = slices.Clone(a.nodes)
		p.fullest = a
	}
}

// filter returns a cycle that has run, on all nodes if within is nil. The caller must end it.
func (p *placer) filter(s *framework.State, pod *corev1.Pod, within postings.Bits) *framework.Cycle {
	c := s.Start(pod)
	if within != nil {
		c.Feasible.And(within)
		c.Restrict()
	}
	c.Run()
	if c.Doubtful && !c.Held {
		p.doubts = distinct.Append(p.doubts, c.SortedUnchecked()...)
	}
	return c
}

// explain returns the first pod that a finished attempt leaves over, and the reasons of each node.
func (p *placer) explain(a attempt) (next int, refusals [][]reason.Reason) {
	at := slices.IndexFunc(p.members, func(m *member) bool { return a.nodes[m.index] == "" })
	if at < 0 {
		return -1, nil
	}
	m := p.members[at]
	if m.pod == nil {
		return m.index, [][]reason.Reason{{{Code: reason.MatchesNothing}}}
	}
	c := p.filter(a.state, m.pod, a.within)
	defer c.Done()
	c.Best() // for the reason of a pod whose scoring fails
	refusals = append(refusals, slices.Clone(c.Reasons))
	for slot := range a.within.All() {
		refusals = append(refusals, c.Explain(c.Node(slot)))
	}
	return m.index, refusals
}
