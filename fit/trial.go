package fit

import (
	"slices"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/postings"
)

// trial is the filters that depend on other pods, for one node on which pods can be added and
// removed on paper. Explanations, preemption and nominated pods need that, and sets cannot give it.
type trial struct {
	q    *query
	node *nodeRecord

	pods, portClashes int
	accounts          []account // by position in the pod's demand

	// What each rule counts in this node's domain.
	spreads, attracts, avoids []inDomain
	repellers                 int
	attracted                 int // over the whole cluster
}

type inDomain struct {
	domain *postings.Value // nil if the node lacks the key
	count  int
}

func (q *query) try(n *nodeRecord) *trial {
	t := &trial{q: q, node: n, pods: len(n.pods), accounts: make([]account, q.demand.Len())}
	for i := range t.accounts {
		t.accounts[i] = n.account(&q.demand, i)
	}
	if len(q.ports) > 0 {
		t.portClashes = n.portClashes(q.ports)
	}
	if q.mover != nil && q.mover.node == n {
		t.changeLoad(q.mover, -1) // the topology never counted it
	}
	if q.topology == nil {
		return t
	}
	here := func(d domainCounts) inDomain {
		domain := q.nodes.domain(n, d.key)
		return inDomain{domain, d.counts[domain]}
	}
	for _, s := range q.topology.spreads {
		t.spreads = append(t.spreads, here(s.domainCounts))
	}
	for _, c := range q.topology.attracts {
		t.attracts = append(t.attracts, here(c.domainCounts))
	}
	for _, c := range q.topology.avoids {
		t.avoids = append(t.avoids, here(c.domainCounts))
	}
	for _, d := range q.topology.repellers {
		t.repellers += here(d).count
	}
	t.attracted = q.topology.attracted
	return t
}

// change adds a pod to the node for a sign of 1, and removes it for -1.
func (t *trial) change(p *podRecord, sign int) {
	t.changeLoad(p, sign)
	q, top := t.q, t.q.topology
	if top == nil {
		return
	}
	for i, s := range top.spreads {
		// Here the scheduler asks only the selector: terminating pods and empty selectors count.
		if s.eligible.Has(t.node.slot) && p.key().Namespace == q.namespace && q.cluster.pods.row(p).Matches(constraint.Of(s.Selector)) {
			t.spreads[i].count += sign
		}
	}
	if !top.filtersByPods() {
		return
	}
	if len(top.attracts) > 0 && q.selectedByAll(top.attracts, p) {
		for i := range t.attracts {
			if t.attracts[i].domain != nil {
				t.attracts[i].count += sign
				t.attracted += sign
			}
		}
	}
	for i, c := range top.avoids {
		if t.avoids[i].domain != nil && q.selects(c.term, p) {
			t.avoids[i].count += sign
		}
	}
	for _, held := range q.held {
		if held.repels && held.set == p.rules.terms && q.nodes.domain(t.node, q.nodes.table.Key(held.TopologyKey())) != nil {
			t.repellers += sign
		}
	}
}

func (t *trial) changeLoad(p *podRecord, sign int) {
	t.pods += sign
	for i := range t.accounts {
		name, _ := t.q.demand.At(i)
		t.accounts[i].requested.change(p.demand.Of(name), sign)
	}
	if hostport.Clash(t.q.ports, p.ports) {
		t.portClashes += sign
	}
}

// changeNominees adds or removes the nominated pods that this pod must leave room for, and reports
// whether there are any.
func (t *trial) changeNominees(sign int) (some bool) {
	for _, p := range t.node.nominees {
		if p.priority >= priorityOf(t.q.pod) && p.key() != podKey(t.q.namespace, t.q.pod.Name) {
			t.change(p, sign)
			some = true
		}
	}
	return some
}

// faults returns every rule that fails as the node stands, in the order of the filters.
func (t *trial) faults() []fault {
	var faults []fault
	note := func(fails bool, c cause, index int) {
		if fails {
			faults = append(faults, fault{c, index})
		}
	}
	note(t.portClashes > 0, portTaken, 0)
	note(int64(t.pods) >= t.node.maxPods, tooManyPods, 0)
	for i := range t.accounts {
		_, want := t.q.demand.At(i)
		note(want > t.accounts[i].free(), insufficient, i)
	}
	for i, here := range t.spreads {
		s := t.q.topology.spreads[i]
		note(here.domain == nil, spreadKeyMissing, i)
		note(here.domain != nil && s.skew(here.domain, here.count) > s.MaxSkew, spreadSkewed, i)
	}
	for i, here := range t.attracts {
		firstOfGroup := t.attracted == 0 && t.q.topology.attractsItself
		note(here.domain == nil || here.count <= 0 && !firstOfGroup, affinityUnmet, i)
	}
	for i, here := range t.avoids {
		note(here.count > 0, antiAffinityBroken, i)
	}
	note(t.repellers > 0, repelled, 0)
	return faults
}

// verdict returns the faults with the nominees on the node or, if there are none, without them. The
// pod must fit both ways, as they may never arrive.
func (t *trial) verdict() []fault {
	if t.changeNominees(1) {
		faults := t.faults()
		if t.changeNominees(-1); len(faults) > 0 {
			return faults
		}
	}
	return t.faults()
}

// firstFaults returns what the scheduler reports: the first fault, or all those of the resource
// filter if that fails first.
func (t *trial) firstFaults() []fault {
	faults := t.verdict()
	ofResources := func(f fault) bool { return f.cause == tooManyPods || f.cause == insufficient }
	if len(faults) > 0 && ofResources(faults[0]) {
		return slices.DeleteFunc(faults, func(f fault) bool { return !ofResources(f) })
	}
	return faults[:min(len(faults), 1)]
}
