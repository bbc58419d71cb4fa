package fit

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// MaxReplicas is where [Cluster.Replicas] stops counting. It is several times the number of pods
// that Kubernetes supports in a cluster.
const MaxReplicas = 1_000_000

// Replicas returns how many more copies of the pod fit together, up to [MaxReplicas]. The copies count
// against each other under every rule. If the cluster holds the pod itself, that is one of them.
//
// Under rules that relate the copies to each other, the number can depend on the order in which they
// are placed. The answer is then that of one valid order, which takes the roomiest nodes first.
func (c *Cluster) Replicas(pod *corev1.Pod) int {
	replicas, _ := c.ReplicasUpTo(pod, MaxReplicas)
	return replicas
}

// ReplicasUpTo is [Cluster.Replicas] that stops at a limit, and so may take far less time. It also returns
// the result for the first copy, which lists what the count leaves unchecked.
func (c *Cluster) ReplicasUpTo(pod *corev1.Pod, limit int) (replicas int, first Result) {
	first = c.ask(pod, func(cycle *framework.Cycle) {
		if cycle.Count > 0 && limit > 0 {
			replicas = newFilling(cycle, min(limit, MaxReplicas)).fill()
		}
	})
	return replicas, first
}

// filling places copies of a pod on paper, asking each filter in the cheapest way that it allows.
type filling struct {
	cycle         *framework.Cycle
	placed, limit int
	limiters      []framework.Limiter
	trackers      []int // positions of the filters that count copies themselves

	// For the other filters, the copies are bound in a fork, and each gets a cycle of its own.
	others *framework.Profile
	fork   *framework.State

	awake  []*waiting
	lists  map[obstacle]*waiting
	asleep map[obstacle][]*waiting // by the obstacle without its domain
}

// opening is a node, and the number of copies that the limiters allow there.
type opening struct {
	node *framework.NodeInfo
	room int
}

// waiting holds the nodes that one obstacle keeps out, until a copy elsewhere may have lifted it. Trying
// them all again after each copy would take quadratic time.
type waiting struct {
	obstacle
	openings []opening
}

type obstacle struct {
	filter framework.Filter
	index  int
	domain *postings.Label
}

func newFilling(cycle *framework.Cycle, limit int) *filling {
	f := &filling{cycle: cycle, limit: limit, trackers: []int{}, lists: map[obstacle]*waiting{}, asleep: map[obstacle][]*waiting{}}
	var others []int
	for i, filter := range cycle.Filters {
		switch filter := filter.(type) {
		case framework.CopyTracker:
			f.trackers = append(f.trackers, i)
		case framework.Limiter:
			f.limiters = append(f.limiters, filter)
		default:
			if !framework.IsNodeOnly(filter) {
				others = append(others, i)
			}
		}
	}
	if others != nil {
		f.others, f.fork = cycle.ProfileOf(others), cycle.Fork()
	}
	return f
}

func (f *filling) openings() (openings []opening, total int) {
	f.cycle.RunNodeOnly()
	for slot := range f.cycle.Feasible.All() {
		o := opening{f.cycle.Node(slot), MaxReplicas} // not the limit, which must not change the order
		f.cycle.WithNominees(o.node, func(n *framework.NodeInfo) {
			for _, limiter := range f.limiters {
				o.room = min(o.room, limiter.Room(f.cycle, n))
			}
		})
		if o.room > 0 {
			openings, total = append(openings, o), min(total+o.room, f.limit)
		}
	}
	return openings, total
}

// fill places copies until no node takes another, and returns their number.
func (f *filling) fill() int {
	openings, total := f.openings()
	if len(f.trackers) == 0 && f.others == nil {
		return total
	}
	slices.SortFunc(openings, func(a, b opening) int {
		if a.room != b.room {
			return cmp.Compare(b.room, a.room)
		}
		return cmp.Compare(a.node.Name, b.node.Name)
	})
	// A filter that says nothing of how copies relate may accept later what it refuses now.
	for before := -1; len(openings) > 0 && f.placed > before; {
		f.awake, before, openings = append(f.awake, &waiting{openings: openings}), f.placed, nil
		for len(f.awake) > 0 && f.placed < f.limit {
			openings = append(openings, f.drain(f.awake[0])...)
			f.awake = f.awake[1:]
		}
	}
	return f.placed
}

// drain places copies on the nodes of a list in turn. It returns those that the other filters refused.
func (f *filling) drain(w *waiting) (refused []opening) {
	for len(w.openings) > 0 && f.placed < f.limit {
		o := w.openings[0]
		failures := f.cycle.FirstFailures(o.node, f.trackers)
		var met obstacle
		if len(failures) > 0 {
			met = obstacle{failures[0].Filter, failures[0].Index, failures[0].Domain}
		}
		alone := len(o.node.Nominees) > 0 // its failure may be their doing, and not hold for the domain
		if met.domain != nil && met == w.obstacle && !alone {
			f.sleep(w)
			return refused
		}
		w.openings = w.openings[1:]
		switch {
		case met.domain != nil:
			f.wait(o, met, alone)
		case len(failures) > 0:
		case !f.place(o.node):
			refused = append(refused, o)
		case o.room > 1:
			w.openings = append(w.openings, opening{o.node, o.room - 1})
		}
	}
	return refused
}

func (f *filling) sleep(w *waiting) {
	key := obstacle{filter: w.filter, index: w.index}
	f.asleep[key] = append(f.asleep[key], w)
}

func (f *filling) wait(o opening, met obstacle, alone bool) {
	list := f.lists[met]
	if list == nil || alone {
		list = &waiting{obstacle: met}
	}
	if !alone {
		f.lists[met] = list
	}
	if len(list.openings) == 0 {
		f.sleep(list)
	}
	list.openings = append(list.openings, o)
}

// place counts a copy on a node, unless one of the other filters refuses it.
func (f *filling) place(n *framework.NodeInfo) bool {
	if f.others != nil && !f.bind(n.Name) {
		return false
	}
	f.placed++
	for _, i := range f.trackers {
		filter := f.cycle.Filters[i]
		for _, index := range filter.(framework.CopyTracker).AddCopy(f.cycle, n) {
			key := obstacle{filter: filter, index: index}
			f.awake, f.asleep[key] = append(f.awake, f.asleep[key]...), f.asleep[key][:0]
		}
	}
	return true
}

func (f *filling) bind(node string) bool {
	replica := *f.cycle.Pod
	if f.placed > 0 || replica.Name == "" {
		// No stored pod has such a name, so no copy takes the place of one.
		replica.Name, replica.UID = replica.Name+"#copy"+strconv.Itoa(f.placed), ""
		replica.Status = corev1.PodStatus{}
	}
	return f.fork.BindIfFits(&replica, node, f.others, &f.cycle.Diagnosis)
}
