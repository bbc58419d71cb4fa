package fit

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/internal/unchecked"
	"github.com/kubematch/kubematch/selector"
)

// Check returns the nodes that pass all the scheduler's filters for the pod. A nil pod fits nowhere.
// For a pod that is already bound, use [Cluster.CheckMove].
func (c *Cluster) Check(pod *corev1.Pod) Result {
	r := newResult(pod)
	c.read(pod, func(q *query) { q.check(&r) })
	return r
}

// CheckWithin is [Cluster.Check] for only the nodes that the selector matches. Pods on the other
// nodes still count for affinity and spread.
func (c *Cluster) CheckWithin(pod *corev1.Pod, nodes selector.Selector) Result {
	r := newResult(pod)
	c.read(pod, func(q *query) {
		candidates := q.everyNode()
		q.nodes.table.KeepAll(candidates, constraint.Conjunction(nodes), q.spare[0])
		q.checkAmong(&r, candidates, candidates.Count())
	})
	return r
}

// CheckMove returns the nodes on which a bound pod could be scheduled again if it were evicted. It
// ignores spec.nodeName, and does not count the pod itself, so its present node may be among them.
func (c *Cluster) CheckMove(pod *corev1.Pod) Result {
	r := newResult(pod)
	c.read(pod, func(q *query) {
		q.move()
		q.check(&r)
	})
	return r
}

func newResult(pod *corev1.Pod) Result {
	if pod == nil {
		return Result{refusal: "no pod was given"}
	}
	return Result{unchecked: unchecked.In(&pod.Spec)}
}

func (q *query) check(r *Result) { q.checkAmong(r, q.everyNode(), len(q.nodes.bySlot)) }

// checkAmong runs the filters in the scheduler's order, each over the nodes that are left. The
// result keeps candidates.
func (q *query) checkAmong(r *Result, candidates postings.Bits, count int) {
	r.names, r.feasible, r.total, r.count = q.nodes.shareNames(), candidates, count, count
	if !q.keepSuitable(r) {
		return
	}
	q.prepareTopology()
	// Where nominees or the pod itself change the load, the sets do not tell; those nodes are tried.
	special := q.takeSpecial(r)
	if len(q.ports) > 0 {
		q.keepFreePorts(candidates)
		r.tally(portTaken)
	}
	q.keepRoomy(r)
	if q.topology != nil {
		q.topology.keep(r)
	}
	for _, n := range special {
		faults := q.try(n).firstFaults()
		for _, f := range faults {
			r.reject(q, f, 1)
		}
		if len(faults) == 0 {
			candidates.Add(n.slot)
			r.count++
		}
	}
}

// keepSuitable runs the filters that do not depend on other pods. It reports false if the pod is
// refused as a whole.
func (q *query) keepSuitable(r *Result) bool {
	b, spec := r.feasible, &q.pod.Spec
	names, narrowed := namedNodes(spec)
	if err := q.rules.Err(); err != nil {
		r.refuse(err.Error())
		return false
	}
	if narrowed && len(names) == 0 {
		r.refuse("pod affinity terms conflict")
		return false
	}
	if narrowed {
		q.keepNamed(b, names...)
		r.tally(notNamed)
	}
	if q.nodes.cordoned.Len() > 0 && !q.toleratesCordon() {
		q.nodes.cordoned.RemoveFrom(b)
		r.tally(cordoned)
	}
	if spec.NodeName != "" && !q.moving {
		q.keepNamed(b, spec.NodeName)
		r.tally(otherName)
	}
	if q.keepTolerated(b) {
		r.tally(tainted)
	}
	if q.keepNodeRules(b) {
		r.tally(unselected)
	}
	return true
}

// takeSpecial moves out of the result the nodes whose load, for this pod, is not the indexed one.
func (q *query) takeSpecial(r *Result) (special []*nodeRecord) {
	take := func(n *nodeRecord) {
		if n.slot != noSlot && r.feasible.Has(n.slot) {
			r.feasible.Remove(n.slot)
			r.count--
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
func (q *query) keepRoomy(r *Result) {
	entered, before := q.spare[0], r.count
	copy(entered, r.feasible)
	if q.nodes.full.Len() > 0 {
		q.nodes.full.RemoveFrom(r.feasible)
		r.tally(tooManyPods)
	}
	for i := range q.demand.Len() {
		switch _, want := q.demand.At(i); {
		case want == 0:
		case r.count == before: // no node has left yet, which spares the copy
			q.keepEnough(r.feasible, i)
			r.count = r.feasible.Count()
			r.reject(q, fault{insufficient, i}, before-r.count)
		default:
			enough := q.spare[1]
			copy(enough, entered)
			q.keepEnough(enough, i)
			if lacking := before - enough.Count(); lacking > 0 {
				r.reject(q, fault{insufficient, i}, lacking)
				r.feasible.And(enough)
				r.count = r.feasible.Count()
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
