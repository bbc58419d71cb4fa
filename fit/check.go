package fit

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/selector"
)

// Check returns the nodes that pass all the scheduler's filters for the pod. A nil pod fits nowhere.
// For a pod that is already bound, use [Cluster.CheckMove].
func (c *Cluster) Check(pod *corev1.Pod) (r Result) {
	r.start(pod)
	c.read(pod, func(q *query) { r.finish(q, q.check()) })
	return r
}

// CheckWithin is [Cluster.Check] for only the nodes that the selector matches. Pods on the other
// nodes still count for affinity and spread.
func (c *Cluster) CheckWithin(pod *corev1.Pod, nodes selector.Selector) (r Result) {
	r.start(pod)
	c.read(pod, func(q *query) {
		s := q.fullSieve()
		q.nodes.table.KeepAll(s.feasible, constraint.Of(nodes), q.spare[0])
		s.total = s.feasible.Count()
		s.count = s.total
		q.sift(s)
		r.finish(q, s)
	})
	return r
}

// CheckMove returns the nodes on which a bound pod could be scheduled again if it were evicted. It
// ignores spec.nodeName, and does not count the pod itself, so its present node may be among them.
func (c *Cluster) CheckMove(pod *corev1.Pod) (r Result) {
	r.start(pod)
	c.read(pod, func(q *query) {
		q.move()
		r.finish(q, q.check())
	})
	return r
}

// check returns the query's sieve after all filters.
func (q *query) check() *sieve {
	s := q.fullSieve()
	q.sift(s)
	return s
}

// sift runs the filters in the scheduler's order, each over the nodes that are left.
func (q *query) sift(s *sieve) {
	if !q.keepSuitable(s) {
		return
	}
	q.prepareTopology()
	// Where nominees or the pod itself change the load, the sets do not tell; those nodes are tried.
	special := q.takeSpecial(s)
	if len(q.ports) > 0 {
		q.keepFreePorts(s.feasible)
		s.tally(portTaken)
	}
	q.keepRoomy(s)
	if q.topology != nil {
		q.topology.keep(s)
	}
	for _, n := range special {
		faults := q.try(n).firstFaults()
		for _, f := range faults {
			s.reject(q, f, 1)
		}
		if len(faults) == 0 {
			s.feasible.Add(n.slot)
			s.count++
		}
	}
}

// keepSuitable runs the filters that do not depend on other pods. It reports false if the pod is
// refused as a whole.
func (q *query) keepSuitable(s *sieve) bool {
	b, spec := s.feasible, &q.pod.Spec
	names, narrowed := namedNodes(spec)
	if err := q.rules.Err(); err != nil {
		s.refuse(err.Error())
		return false
	}
	if narrowed && len(names) == 0 {
		s.refuse("pod affinity terms conflict")
		return false
	}
	if narrowed {
		q.keepNamed(b, names...)
		s.tally(notNamed)
	}
	if q.nodes.cordoned.Len() > 0 && !q.toleratesCordon() {
		q.nodes.cordoned.RemoveFrom(b)
		s.tally(cordoned)
	}
	if spec.NodeName != "" && !q.moving {
		q.keepNamed(b, spec.NodeName)
		s.tally(otherName)
	}
	if q.keepTolerated(b) {
		s.tally(tainted)
	}
	if q.keepNodeRules(b) {
		s.tally(unselected)
	}
	return true
}

// takeSpecial moves out of the sieve the nodes whose load, for this pod, is not the indexed one.
func (q *query) takeSpecial(s *sieve) (special []*nodeRecord) {
	take := func(n *nodeRecord) {
		if n.slot != noSlot && s.feasible.Has(n.slot) {
			s.feasible.Remove(n.slot)
			s.count--
			special = append(special, n)
		}
	}
	if q.nodes.withNominees.Len() > 0 {
		for _, slot := range q.nodes.withNominees.AppendTo(nil) {
			take(q.nodes.bySlot[slot])
		}
	}
	if q.mover != nil {
		take(q.mover.node)
	}
	return special
}

func (q *query) keepFreePorts(b postings.Bits) {
	for _, port := range q.ports {
		switch users := q.nodes.ports.Get(port.Number); {
		case users == nil:
		case port.IP == hostport.Wildcard:
			users.RemoveFrom(b)
		default:
			for _, slot := range users.AppendTo(nil) {
				if b.Has(int(slot)) && q.nodes.bySlot[slot].portClashes(q.ports) > 0 {
					b.Remove(int(slot))
				}
			}
		}
	}
}

// keepRoomy is the resource filter. It counts a node under every resource that it lacks, so each
// is tested on all the nodes that came this far.
func (q *query) keepRoomy(s *sieve) {
	entered, before := q.spare[0], s.count
	copy(entered, s.feasible)
	if q.nodes.full.Len() > 0 {
		q.nodes.full.RemoveFrom(s.feasible)
		s.tally(tooManyPods)
	}
	for i := range q.demand.Len() {
		switch _, want := q.demand.At(i); {
		case want == 0:
		case s.count == before: // no node has left yet, which spares the copy
			q.keepEnough(s.feasible, i)
			s.count = s.feasible.Count()
			s.reject(q, fault{insufficient, i}, before-s.count)
		default:
			enough := q.spare[1]
			copy(enough, entered)
			q.keepEnough(enough, i)
			if lacking := before - enough.Count(); lacking > 0 {
				s.reject(q, fault{insufficient, i}, lacking)
				s.feasible.And(enough)
				s.count = s.feasible.Count()
			}
		}
	}
}

// keepEnough removes the nodes that lack the resource at a position of the pod's demand.
func (q *query) keepEnough(b postings.Bits, i int) {
	name, want := q.demand.At(i)
	nodes := q.nodes.bySlot
	if i < demand.StandardCount {
		q.nodes.free[i].Keep(b, want, func(slot int) int64 { return nodes[slot].standard[i].indexed })
	} else {
		q.nodes.freeScalars.Get(name).Keep(b, want, func(slot int) int64 { return nodes[slot].account(&q.demand, i).indexed })
	}
}
