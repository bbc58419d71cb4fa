package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/postings"
)

// query is one pod against one state of the cluster. Its caller holds the cluster's lock.
type query struct {
	question
	// Working memory, which the next query uses again.
	sieve  sieve
	spare  [3]postings.Bits
	search postings.Search
	held   []*heldTerm
}

type question struct {
	cluster   *Cluster
	nodes     *nodeIndex
	pod       *corev1.Pod
	namespace string
	demand    demand.Demand
	ports     []hostport.Port
	// mover is the pod's own record when the question is where it could move. It then counts for
	// nothing, and spec.nodeName is ignored.
	moving bool
	mover  *podRecord

	rules    affinity.PodRules
	topology *topology // nil if no rule relates the pod to others
}

// ask starts a query, which the caller must end with done. It returns nil if there are no nodes or
// no pod.
func (c *Cluster) ask(pod *corev1.Pod) *query {
	if pod == nil || len(c.nodes.bySlot) == 0 {
		return nil
	}
	q := c.queries.Get().(*query)
	q.cluster, q.nodes, q.pod, q.namespace = c, &c.nodes, pod, podKey(pod.Namespace, "").Namespace
	q.demand, q.ports = demand.Incoming(pod), hostport.Of(&pod.Spec)
	if a := pod.Spec.Affinity; len(pod.Spec.TopologySpreadConstraints) > 0 || a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil) {
		q.rules = affinity.CompilePod(pod)
	}
	words := postings.Words(len(c.nodes.bySlot))
	q.sieve.feasible = slices.Grow(q.sieve.feasible[:0], words)[:words]
	for i := range q.spare {
		q.spare[i] = slices.Grow(q.spare[i][:0], words)[:words]
	}
	return q
}

// move makes the query one of where the pod could move.
func (q *query) move() {
	q.moving = true
	if own := q.cluster.pods.byName.Get(podKey(q.namespace, q.pod.Name)); own != nil && !own.nominated {
		q.mover = own
	}
}

func (q *query) done() {
	pool := q.cluster.queries
	q.question = question{}
	clear(q.held)
	q.held = q.held[:0]
	pool.Put(q)
}

// read runs use on a query for the pod under the read lock, unless there are no nodes or no pod.
func (c *Cluster) read(pod *corev1.Pod, use func(*query)) {
	if c == nil {
		return
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if q := c.ask(pod); q != nil {
		use(q)
		q.done()
	}
}

// everyNode returns a new set of all slots.
func (q *query) everyNode() postings.Bits {
	b := postings.NewBits(len(q.nodes.bySlot))
	b.Fill(len(q.nodes.bySlot))
	return b
}
