package framework

import (
	"iter"
	"maps"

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
func (s *View) KeepsCounts() bool { return s.counts != nil }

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
	// ByCount groups those domains by their number of pods. There are few groups, even among hostnames.
	ByCount map[int]*DomainGroup

	domainOf map[*PodInfo]*postings.Label // nil while the count is not kept up
	size     int
	seen     int // of the cache's changes
}

// Pods returns the sum over all domains.
func (k *Counts) Pods() int { return len(k.domainOf) }

// DomainGroup is the domains that have the same number of pods.
type DomainGroup struct {
	Domains int
	Nodes   postings.Bits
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
		k = &Counts{ByDomain: map[*postings.Label]int{}, ByCount: map[int]*DomainGroup{}, domainOf: map[*PodInfo]*postings.Label{}}
		var all []change
		for p := range q.Pods {
			all = append(all, change{pod: p, bound: true})
		}
		k.apply(c, q, all)
		cache.kept[q.ID] = k
	}
	k.size, k.seen = max(k.Pods(), ManyPods), len(cache.changes)
	return k
}

// apply judges each pod as the state is now. If that is not how it was, a later change says so.
func (k *Counts) apply(c *Cycle, q CountQuery, changes []change) {
	before := map[*postings.Label]int{}
	add := func(domain *postings.Label, pods int) {
		if _, known := before[domain]; !known {
			before[domain] = k.ByDomain[domain]
		}
		k.ByDomain[domain] += pods
		if k.ByDomain[domain] == 0 {
			delete(k.ByDomain, domain)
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
	k.regroup(c, q.Key, before, changes)
}

// regroup brings ByCount up to date, given the earlier counts of the domains that changed.
func (k *Counts) regroup(c *Cycle, key *postings.Key, before map[*postings.Label]int, changes []change) {
	words := postings.Words(c.nodes.Len())
	for _, group := range k.ByCount {
		group.Nodes = append(group.Nodes, make(postings.Bits, max(0, words-len(group.Nodes)))...)[:words]
	}
	for domain, count := range before {
		var nodes postings.Set
		if value := key.Value(domain.Text); value != nil && value.Label == domain {
			nodes = value.Holders
		}
		if from := k.ByCount[count]; from != nil {
			from.Domains--
			nodes.RemoveFrom(from.Nodes)
		}
		if count = k.ByDomain[domain]; count > 0 {
			if k.ByCount[count] == nil {
				k.ByCount[count] = &DomainGroup{Nodes: postings.NewBits(c.nodes.Len())}
			}
			k.ByCount[count].Domains++
			nodes.AddTo(k.ByCount[count].Nodes)
		}
	}
	maps.DeleteFunc(k.ByCount, func(_ int, group *DomainGroup) bool { return group.Domains == 0 })
	for _, ch := range changes {
		if ch.pod == nil && ch.slot < c.nodes.Len() {
			k.regroupNode(ch.slot, c.Domain(ch.slot, key))
		}
	}
}

func (k *Counts) regroupNode(slot int, domain *postings.Label) {
	for _, group := range k.ByCount {
		group.Nodes.Remove(slot)
	}
	if group := k.ByCount[k.ByDomain[domain]]; group != nil {
		group.Nodes.Add(slot)
	}
}
