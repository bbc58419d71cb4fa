package framework

import (
	"iter"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

const (
	// ManyPods is the number from which it pays to keep a count up, rather than to count anew.
	ManyPods = 64
	// maxChanges bounds the memory of a countCache, which then starts over.
	maxChanges = 1 << 18
)

// KeepCounts makes the cycles of this state, but not of its forks, share their counts of pods by
// domain. A caller that moves each pod of a large workload then pays for the moves, not for the
// workload each time. It must run one cycle at a time, add no copies, and set only nodes and pods.
func (s *State) KeepCounts() { s.counts = &countCache{kept: map[CountID]*Counts{}} }

// KeepsCounts reports whether [State.KeepCounts] was called.
func (s *State) KeepsCounts() bool { return s.counts != nil }

type countCache struct {
	kept    map[CountID]*Counts
	changes []change
}

// change is to a pod, or else to the node in a slot.
type change struct {
	pod   *PodInfo
	slot  int
	bound bool
}

func (cache *countCache) note(c change) {
	if len(cache.changes) == maxChanges {
		clear(cache.kept)
		cache.changes = cache.changes[:0]
	}
	if len(cache.kept) > 0 {
		cache.changes = append(cache.changes, c)
	}
}

// noteNode has the node's pods judged again, as their domain may differ now.
func (cache *countCache) noteNode(n *NodeInfo) {
	cache.note(change{slot: n.Slot})
	for _, p := range n.Pods {
		cache.note(change{pod: p, bound: true})
	}
}

// CountID tells counts apart. Equal IDs count the same pods by the same key.
type CountID struct {
	Namespace string
	// Terms are those of the bound pods that are counted, if they are counted for having them.
	Terms SpecPart
	Rule  string
}

// Counts is a number of pods in each domain that has any. Plugins must not change it.
type Counts struct {
	ByDomain map[*postings.Label]int
	// Occupied holds the nodes of those domains.
	Occupied postings.Bits

	domainOf map[*PodInfo]*postings.Label // nil while the count is not kept up
	size     int
	seen     int // of the cache's changes
}

// CountQuery asks for the pods that a rule counts, by a key that some node has.
type CountQuery struct {
	ID  CountID
	Key *postings.Key
	// Pods yields at least those that count, and Counts tells whether a bound pod does.
	Pods   iter.Seq[*PodInfo]
	Counts func(*PodInfo) bool
}

// MatchesMany reports whether [Cycle.Matching] yields about [ManyPods] or more. It reads no pod.
func (c *Cycle) MatchesMany(namespace string, s constraint.Conjunction) bool {
	c.podLabels.Find(&c.search, namespace, s)
	n := 0
	for range c.search.All {
		n++
		if n == ManyPods {
			return true
		}
	}
	return false
}

// KeptCounts returns nil after so many changes that counting anew is quicker.
func (c *Cycle) KeptCounts(q CountQuery) *Counts {
	cache := c.counts
	k := cache.kept[q.ID]
	switch {
	case k != nil && len(cache.changes)-k.seen > 4*k.size:
		*k = Counts{size: k.size, seen: len(cache.changes)}
		return nil
	case k != nil && k.domainOf != nil:
		k.apply(c, q, cache.changes[k.seen:])
	default:
		k = &Counts{ByDomain: map[*postings.Label]int{}, domainOf: map[*PodInfo]*postings.Label{}}
		var all []change
		for p := range q.Pods {
			all = append(all, change{pod: p, bound: true})
		}
		k.apply(c, q, all)
		cache.kept[q.ID] = k
	}
	k.size, k.seen = max(len(k.domainOf), ManyPods), len(cache.changes)
	return k
}

// apply judges each pod as the state is now. If that is not how it was, a later change says so.
func (k *Counts) apply(c *Cycle, q CountQuery, changes []change) {
	var toggled []*postings.Label
	add := func(domain *postings.Label, pods int) {
		before := k.ByDomain[domain]
		k.ByDomain[domain] += pods
		if before+pods == 0 {
			delete(k.ByDomain, domain)
		}
		if before == 0 || before+pods == 0 {
			toggled = append(toggled, domain)
		}
	}
	for _, ch := range changes {
		if domain := k.domainOf[ch.pod]; domain != nil {
			add(domain, -1)
			delete(k.domainOf, ch.pod)
		}
		if !ch.bound {
			continue
		}
		if domain := c.Domain(c.SlotOf(ch.pod), q.Key); domain != nil && q.Counts(ch.pod) {
			add(domain, 1)
			k.domainOf[ch.pod] = domain
		}
	}
	k.markOccupied(c, q.Key, toggled, changes)
}

func (k *Counts) markOccupied(c *Cycle, key *postings.Key, toggled []*postings.Label, changes []change) {
	words := postings.Words(c.nodes.Len())
	k.Occupied = append(k.Occupied, make(postings.Bits, max(0, words-len(k.Occupied)))...)[:words]
	for _, domain := range toggled {
		switch value := key.Value(domain.Text); {
		case value == nil:
		case k.ByDomain[value.Label] > 0:
			value.Holders.AddTo(k.Occupied)
		default:
			value.Holders.RemoveFrom(k.Occupied)
		}
	}
	for _, ch := range changes {
		if ch.pod != nil || ch.slot >= c.nodes.Len() {
			continue
		}
		k.Occupied.Remove(ch.slot)
		if k.ByDomain[c.Domain(ch.slot, key)] > 0 {
			k.Occupied.Add(ch.slot)
		}
	}
}
