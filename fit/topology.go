package fit

import (
	"iter"
	"slices"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/postings"
)

// topology is what the required rules that relate a pod to others find in the cluster: for each
// rule, the number of pods in each domain. It is built from the pod index, never from a scan.
type topology struct {
	q         *query
	spreads   []*spread
	attracts  []termCounts // the pods that match all affinity terms, by each term's key
	avoids    []termCounts
	repellers []domainCounts // the running pods whose anti-affinity selects this one, by key
	// attracted is the sum of all counts in attracts.
	attracted int
	// attractsItself allows the first pod of a group to go anywhere.
	attractsItself bool
	// firstRepellers is filled as explanations need it.
	firstRepellers map[*heldTerm]map[*postings.Value]*podRecord
}

// domainCounts counts pods by the value that their node has for one key.
type domainCounts struct {
	key    *postings.Key // nil if no node has it
	counts map[*postings.Value]int
}

type termCounts struct {
	term affinity.PodTerm
	domainCounts
}

func (q *query) domainCounts(key string) domainCounts {
	return domainCounts{key: q.nodes.table.Key(key), counts: map[*postings.Value]int{}}
}

// add counts pods on a node, and returns how many: none if the node is in no domain.
func (d domainCounts) add(nodes *nodeIndex, n *nodeRecord, pods int) int {
	domain := nodes.domain(n, d.key)
	if domain == nil || pods == 0 {
		return 0
	}
	d.counts[domain] += pods
	return pods
}

// keepKeyed removes the nodes that are in no domain.
func (d domainCounts) keepKeyed(b postings.Bits) {
	if d.key == nil {
		clear(b)
	} else {
		d.key.Holders.KeepIn(b)
	}
}

func (d domainCounts) removeOccupied(b postings.Bits) {
	for domain := range d.counts {
		domain.Holders.RemoveFrom(b)
	}
}

func (q *query) prepareTopology() {
	if q.topology != nil {
		return
	}
	q.findHeldTerms()
	repelling := slices.ContainsFunc(q.held, func(h *heldTerm) bool { return h.repels })
	attracts, avoids, spreads := q.rules.Affinity(), q.rules.AntiAffinity(), q.rules.Spread()
	if !repelling && len(attracts)+len(avoids)+len(spreads) == 0 {
		return
	}
	t := &topology{q: q, spreads: q.countSpreads(spreads, true)}
	q.topology = t
	t.countAttractors(attracts)
	for _, term := range avoids {
		c := termCounts{term, q.domainCounts(term.TopologyKey())}
		for p := range q.selected(term) {
			c.add(q.nodes, p.node, 1)
		}
		t.avoids = append(t.avoids, c)
	}
	for _, held := range q.held {
		if held.repels {
			t.countRepellers(held)
		}
	}
}

// filtersByPods reports whether the scheduler runs its inter-pod filter. It decides that from the pod
// and the bound pods alone, so a nominee's anti-affinity counts only beside some other such rule.
func (t *topology) filtersByPods() bool {
	return len(t.attracts)+len(t.avoids) > 0 || slices.ContainsFunc(t.repellers, func(d domainCounts) bool { return len(d.counts) > 0 })
}

// findHeldTerms lists the terms of bound and nominated pods that select the pod.
func (q *query) findHeldTerms() {
	if q.cluster.pods.rules.terms.Len() == 0 {
		return
	}
	q.held = q.cluster.pods.rules.byPods.AppendMatches(q.held[:0], q.namespace, q.pod.Labels)
	q.held = slices.DeleteFunc(q.held, func(h *heldTerm) bool { return !q.inScope(h.PodTerm, q.namespace) })
}

func (t *topology) countAttractors(terms []affinity.PodTerm) {
	if len(terms) == 0 {
		return
	}
	q := t.q
	t.attractsItself = true
	for _, term := range terms {
		t.attracts = append(t.attracts, termCounts{term, q.domainCounts(term.TopologyKey())})
		t.attractsItself = t.attractsItself && q.selectsItself(term)
	}
	for p := range q.selected(terms[0]) {
		if q.selectedByAll(t.attracts[1:], p) {
			t.attract(p.node)
		}
	}
}

func (t *topology) attract(n *nodeRecord) {
	for _, c := range t.attracts {
		t.attracted += c.add(t.q.nodes, n, 1)
	}
}

func (t *topology) countRepellers(held *heldTerm) {
	key := t.q.nodes.table.Key(held.TopologyKey())
	at := slices.IndexFunc(t.repellers, func(d domainCounts) bool { return d.key == key })
	if at < 0 {
		at = len(t.repellers)
		t.repellers = append(t.repellers, t.q.domainCounts(held.TopologyKey()))
	}
	for n, pods := range t.q.hostsOf(held) {
		t.repellers[at].add(t.q.nodes, n, pods)
	}
}

// keep runs the spread filter, then the inter-pod filter.
func (t *topology) keep(nodes *sieve) {
	b := nodes.feasible
	for _, s := range t.spreads {
		s.keepKeyed(b)
		nodes.tally(spreadKeyMissing)
		for domain, count := range s.counts {
			if s.skew(domain, count) > s.MaxSkew {
				domain.Holders.RemoveFrom(b)
			}
		}
		nodes.tally(spreadSkewed)
	}
	for _, c := range t.attracts {
		if t.attracted == 0 && t.attractsItself {
			c.keepKeyed(b)
			continue
		}
		elsewhere := t.q.spare[0]
		copy(elsewhere, b)
		c.removeOccupied(elsewhere)
		b.AndNot(elsewhere)
	}
	nodes.tally(affinityUnmet)
	for _, c := range t.avoids {
		c.removeOccupied(b)
	}
	nodes.tally(antiAffinityBroken)
	for _, d := range t.repellers {
		d.removeOccupied(b)
	}
	nodes.tally(repelled)
}

// hostsOf yields the nodes of the bound pods that have the term, with their number on each.
func (q *query) hostsOf(held *heldTerm) iter.Seq2[*nodeRecord, int] {
	return func(yield func(*nodeRecord, int) bool) {
		for n, pods := range held.set.hosts.All() {
			if q.mover != nil && q.mover.node == n && q.mover.rules.terms == held.set {
				pods--
			}
			if !yield(n, pods) {
				return
			}
		}
	}
}

// matching yields the bound pods of a namespace, or of all for "", that a selector matches. Loops
// over it must not nest.
func (q *query) matching(namespace string, s constraint.Conjunction) iter.Seq[*podRecord] {
	return func(yield func(*podRecord) bool) {
		pods := &q.cluster.pods
		pods.table.Find(&q.search, namespace, s)
		for slot := range q.search.All {
			if p := pods.bySlot[slot]; !p.nominated && p != q.mover && !yield(p) {
				return
			}
		}
	}
}

// selected yields the bound pods that a term selects. Loops over it must not nest.
func (q *query) selected(term affinity.PodTerm) iter.Seq[*podRecord] {
	pods := constraint.Of(term.Selector())
	if names, byLabels := term.Namespaces(); len(names) == 1 && names[0] != "" && constraint.Of(byLabels).IsZero() {
		return q.matching(names[0], pods)
	}
	return func(yield func(*podRecord) bool) {
		scope := map[string]bool{}
		for p := range q.matching("", pods) {
			namespace := p.key().Namespace
			in, known := scope[namespace]
			if !known {
				in = q.inScope(term, namespace)
				scope[namespace] = in
			}
			if in && !yield(p) {
				return
			}
		}
	}
}

func (q *query) inScope(term affinity.PodTerm, namespace string) bool {
	return term.InScope(namespace, q.cluster.namespaceLabels(namespace))
}

func (q *query) selects(term affinity.PodTerm, p *podRecord) bool {
	return q.cluster.pods.row(p).Matches(constraint.Of(term.Selector())) && q.inScope(term, p.key().Namespace)
}

func (q *query) selectedByAll(terms []termCounts, p *podRecord) bool {
	return !slices.ContainsFunc(terms, func(c termCounts) bool { return !q.selects(c.term, p) })
}

func (q *query) selectsItself(term affinity.PodTerm) bool {
	return term.Matches(q.pod, q.cluster.namespaceLabels(q.namespace))
}
