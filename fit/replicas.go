package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/postings"
)

// MaxReplicas is where [Cluster.Replicas] stops counting. It is several times the number of pods
// that Kubernetes supports in a cluster.
const MaxReplicas = 1_000_000

// Replicas returns how many more copies of the pod fit together, up to [MaxReplicas]. The copies
// count against each other for resources, host ports, affinity, anti-affinity and spread.
//
// Under rules that relate the copies to each other, the number can depend on the order in which they
// are placed. The answer is then that of one valid order, which takes the roomiest nodes first.
func (c *Cluster) Replicas(pod *corev1.Pod) (replicas int) {
	c.read(pod, func(q *query) {
		suitable := q.fullSieve()
		if !q.keepSuitable(suitable) {
			return
		}
		q.prepareTopology()
		var openings []*opening
		for slot := range suitable.feasible.All() {
			if o := q.opening(q.nodes.bySlot[slot]); o.room > 0 {
				openings = append(openings, o)
				replicas = min(replicas+o.room, MaxReplicas)
			}
		}
		if q.topology != nil {
			replicas = q.topology.fill(openings)
		}
	})
	return replicas
}

// opening is a node, and the number of copies that its resources and ports allow.
type opening struct {
	node *nodeRecord
	room int
}

func (q *query) opening(n *nodeRecord) *opening {
	t := q.try(n)
	t.changeNominees(1)
	room := min(n.maxPods-int64(t.pods), MaxReplicas)
	if len(q.ports) > 0 {
		room = min(room, int64(1-t.portClashes))
	}
	for i := range t.accounts {
		if _, want := q.demand.At(i); want > 0 {
			room = min(room, t.accounts[i].free()/want)
		}
	}
	return &opening{node: n, room: int(room)}
}

// waiting holds the nodes that are kept out by the skew of one domain, until its constraint's
// minimum rises. Trying them all again after each copy would take quadratic time.
type waiting struct {
	spread   *spread
	domain   *postings.Value
	openings []*opening
}

func (w *waiting) blocked() bool {
	return w.spread != nil && w.spread.skew(w.domain, w.spread.counts[w.domain]) > w.spread.MaxSkew
}

// fill places copies until no node takes another, and returns their number.
func (t *topology) fill(openings []*opening) (placed int) {
	slices.SortFunc(openings, func(a, b *opening) int {
		return cmp.Or(cmp.Compare(b.room, a.room), cmp.Compare(a.node.name, b.node.name))
	})
	for _, s := range t.spreads {
		s.listEmptyDomains(t.q, true)
	}
	lists := make([]map[*postings.Value]*waiting, len(t.spreads))
	asleep := make([][]*waiting, len(t.spreads))
	for i := range lists {
		lists[i] = map[*postings.Value]*waiting{}
	}
	for awake := []*waiting{{openings: openings}}; len(awake) > 0 && placed < MaxReplicas; {
		w := awake[0]
		if len(w.openings) == 0 || w.blocked() {
			if awake = awake[1:]; len(w.openings) > 0 {
				i := slices.Index(t.spreads, w.spread)
				asleep[i] = append(asleep[i], w)
			}
			continue
		}
		o := w.openings[0]
		w.openings = w.openings[1:]
		trial := t.q.try(o.node)
		switch faults := trial.verdict(); {
		case len(faults) == 0:
			placed++
			for _, i := range t.place(o.node) {
				awake, asleep[i] = append(awake, asleep[i]...), nil
			}
			if o.room--; o.room > 0 {
				w.openings = append(w.openings, o)
			}
		case faults[0].cause == spreadSkewed:
			i := faults[0].index
			domain := trial.spreads[i].domain
			if lists[i][domain] == nil {
				lists[i][domain] = &waiting{spread: t.spreads[i], domain: domain}
			}
			list := lists[i][domain]
			if list == w {
				// Only its nominees keep this node out, so it waits alone.
				list = &waiting{spread: w.spread, domain: domain}
			}
			if len(list.openings) == 0 {
				asleep[i] = append(asleep[i], list)
			}
			list.openings = append(list.openings, o)
		}
	}
	return placed
}

// place counts a copy on a node, and returns the positions of the constraints whose minimum rose.
func (t *topology) place(n *nodeRecord) (risen []int) {
	q := t.q
	for i, s := range t.spreads {
		if s.self == 0 || !s.countsAny() {
			continue
		}
		domain, lowest := q.nodes.domain(n, s.key), s.lowest
		before := s.counts[domain]
		s.counts[domain]++
		if before == lowest {
			s.atLowest--
		}
		// While two domains share the lowest count, the two lowest counts stay as they are.
		if s.atLowest < 2 && before <= s.nextLowest {
			s.findLowest()
		}
		if s.lowest > lowest {
			risen = append(risen, i)
		}
	}
	if t.attractsItself {
		t.attract(n)
	}
	for _, c := range t.avoids {
		if q.selectsItself(c.term) {
			c.add(q.nodes, n, 1)
		}
	}
	return risen
}
