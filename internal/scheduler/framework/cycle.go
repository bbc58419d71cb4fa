package framework

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/demand"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/reason"
)

// Cycle is one pod against one state of the cluster. It must end with [Cycle.Done].
type Cycle struct {
	attempt
	memory
}

type attempt struct {
	*View
	Diagnosis
	// Pod has the label keys of its affinity terms merged. Plugins must not change it.
	Pod       *corev1.Pod
	Namespace string
	Priority  int32
	Demand    demand.Demand
	// Kubelet is true if the pod names its node, and so gets the kubelet's checks alone.
	Kubelet bool
	Profile *Profile
	// Own is the cluster's record of the pod, if that must not count and yet is in the indexes: see
	// [View.StartToRun]. Its node is filtered by itself, without it. A rule that counts it on others leaves it out.
	Own *PodInfo

	ownGroup *LabelGroup
	ownSlot  int

	rules     affinity.PodRules
	compiled  bool
	narrowed  postings.Bits
	outside   *Status // of the nodes that are not in narrowed
	ifRefused []reason.Reason
	ordered   int // how many of Unchecked are from PreFilter
	current   int // the position of the filter that is running
}

// memory is what the next cycle uses again.
type memory struct {
	// Feasible is the nodes that have passed the filters so far.
	Feasible postings.Bits
	// Filters are those that have something to say about the pod, in order.
	Filters []Filter

	owners         []int // each filter's plugin
	trackers       []PodTracker
	failures       []Failure
	states         []interface{ reset() }
	sets           []postings.Bits
	setsUsed       int
	freed          []postings.Bits
	counts         []*Counts
	countsUsed     int
	slots          []int32
	scores, totals Tiers
	spare          [3]postings.Bits
	search         postings.Search
	trials         [2]NodeInfo
}

// Start begins a cycle, as the scheduler would run it or, if the pod names its node, the kubelet.
func (s *View) Start(pod *corev1.Pod) *Cycle { return s.StartWith(pod, s.ProfileOrKubelet(pod)) }

// Schedule begins a cycle of the scheduler, whether or not the pod names its node.
func (s *View) Schedule(pod *corev1.Pod) *Cycle { return s.StartWith(pod, s.ProfileFor(pod)) }

// StartWith begins a cycle, and runs each PreFilter of the profile. A pod that the cluster holds is
// lifted off a fork first, so that it is no obstacle to itself under any rule.
func (s *View) StartWith(pod *corev1.Pod, profile *Profile) *Cycle {
	return s.without(s.held(pod)).start(pod, profile, nil)
}

// StartToRun is [View.StartWith] for a cycle of which only [Cycle.Run] is asked. That spares most pods the fork.
func (s *View) StartToRun(pod *corev1.Pod, profile *Profile) *Cycle {
	own := s.held(pod)
	if own == nil || own.Nominated || own.data != nil || s.Reserves(pod) {
		return s.without(own).start(pod, profile, nil)
	}
	return s.start(pod, profile, own)
}

func (s *View) without(p *PodInfo) *View {
	if p == nil {
		return s
	}
	fork := s.Fork()
	fork.Lift(p)
	return &fork.View
}

func (s *View) start(pod *corev1.Pod, profile *Profile, own *PodInfo) *Cycle {
	c := s.cycles.Get().(*Cycle)
	if own != nil {
		c.Own, c.ownGroup, c.ownSlot = own, s.groups.Ref(own.Group), s.SlotOf(own)
	}
	c.View, c.Profile, c.Kubelet = s, profile, profile.kubelet
	c.Pod, c.Namespace, c.Priority = podspec.WithFinalSelectors(pod), object.Namespace(pod.Namespace), podspec.Priority(pod)
	c.Demand = demand.Pending(pod, s.Release)
	c.Unchecked, c.Doubtful = slices.Clip(profile.unchecked), len(profile.unchecked) > 0
	if c.Feasible == nil || len(c.Feasible) != postings.Words(s.nodes.Len()) {
		c.Feasible = c.resize(c.Feasible)
		for i := range c.spare {
			c.spare[i] = c.resize(c.spare[i])
		}
	}
	c.preFilter()
	c.ordered = len(c.Unchecked)
	c.Refill()
	return c
}

// held returns the cluster's own record of a pod, or nil if it has none or that is lifted. Two pods without a name
// are two pods, unless they are on one node.
func (s *View) held(pod *corev1.Pod) *PodInfo {
	own := s.pods.Get(object.Name(pod.Namespace, pod.Name))
	if own == s.lifted || own != nil && pod.Name == "" && own.NodeName != pod.Spec.NodeName {
		return nil
	}
	return own
}

func (c *Cycle) preFilter() {
	plugins := c.plugins
	for _, i := range c.Profile.filters {
		f := plugins[i].PreFilter(c)
		if f != nil {
			c.Filters, c.owners = append(c.Filters, f), append(c.owners, i)
		}
	}
	for _, i := range c.Profile.preFilterOnly {
		plugins[i].PreFilter(c)
	}
}

// Done ends the cycle. Nothing that it returned may be used afterwards, but a copy of its Diagnosis.
func (c *Cycle) Done() {
	pool := c.cycles
	c.attempt = attempt{}
	for _, s := range c.states {
		s.reset()
	}
	for _, k := range c.counts[:c.countsUsed] {
		k.Key = nil
	}
	c.countsUsed, c.freed, c.scores.list, c.totals.list = 0, c.freed[:0], c.scores.list[:0], c.totals.list[:0]
	clear(c.Filters)
	clear(c.failures[:cap(c.failures)])
	c.Filters, c.owners, c.trackers, c.setsUsed = c.Filters[:0], c.owners[:0], nil, 0
	pool.Put(c)
}

// PodRules returns the pod's inter-pod terms and spread constraints, compiled once.
func (c *Cycle) PodRules() *affinity.PodRules {
	if !c.compiled {
		c.rules, c.compiled = affinity.CompilePod(c.Pod), true
	}
	return &c.rules
}

type pooled[T any] struct {
	value T
	used  bool
}

func (p *pooled[T]) reset() {
	if p.used {
		*p = pooled[T]{}
	}
}

// NewCycleState returns the cycle's one T, which starts as zero and is seldom allocated.
func NewCycleState[T any](c *Cycle) *T {
	p := firstOf[*pooled[T]](c.states)
	if p == nil {
		p = new(pooled[T])
		c.states = append(c.states, p)
	}
	p.used = true
	return &p.value
}

// StateOf returns what [NewCycleState] has returned in this cycle, or nil.
func StateOf[T any](c *Cycle) *T {
	if p := firstOf[*pooled[T]](c.states); p != nil && p.used {
		return &p.value
	}
	return nil
}
