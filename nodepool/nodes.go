package nodepool

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
)

func (p *Planner) setMachines(all []*state.Machine) {
	p.machines = new(cow.Map[string, *state.Machine])
	for _, m := range all {
		p.machines.Set(m.Name, m)
	}
	used := map[string]provision.Resources{}
	for _, m := range p.machines.All() {
		used[m.Pool] = used[m.Pool].Add(m.Capacity)
	}
	p.provisioner = p.provisioner.UsingAtLeast(used)
}

// countClusterNodes counts the cluster's nodes against the limits, unless the planner has been given nodes
// of its own: those show their whole capacity, and which are leaving.
func (p *Planner) countClusterNodes() {
	if p.machines.Len() == 0 && p.provisioner.HasLimits() {
		cluster := p.provisioner.Cluster()
		p.provisioner = p.provisioner.UsingAtLeast(p.provisioner.UsedBy(convert(cluster.Nodes(), cluster.Node)))
	}
}

// WithNodes returns the planner for a cluster that has gained and lost some nodes since [New]. They
// count against their pools' limits and their reservations. An added node is ready, and replaces any
// of its name. Nodes of no known pool, and nil ones, change nothing.
func (p *Planner) WithNodes(added, removed []*corev1.Node) *Planner {
	next := *p.orEmpty()
	known := next.machines.Fork()
	used, reservations := map[string]provision.Resources{}, next.provisioner.Reservations
	for _, pool := range next.provisioner.Pools {
		used[pool.Name] = pool.Used
	}
	for i, node := range slices.Concat(removed, added) {
		if node == nil || next.provisioner.Pool(node.Labels[PoolLabel]) == nil {
			continue
		}
		pool := next.provisioner.Pool(node.Labels[PoolLabel])
		m, reservation := &state.Machine{Name: node.Name, Pool: pool.Name, Capacity: pool.CapacityOf(node)}, node.Labels[pool.Index.ReservationLabel()]
		old := known.Get(node.Name)
		if old == nil && i < len(removed) { // the pool's status has counted it
			old = m
		}
		if old != nil {
			used[old.Pool], reservations = used[old.Pool].Less(old.Capacity), reservations.Add(reservation, 1)
			known.Delete(node.Name)
		}
		if i >= len(removed) {
			used[m.Pool], reservations = slices.Clone(used[m.Pool]).Add(m.Capacity), reservations.Add(reservation, -1)
			known.Set(node.Name, m)
		}
	}
	next.machines, next.provisioner = &known, next.provisioner.With(used, reservations)
	return &next
}

// WithDomainDown returns the planner for a cluster that has lost a topology domain, such as a zone: it
// launches no node that has this value for the label, and counts on none that is starting there. A pod
// that could go nowhere else is refused with DomainDown.
func (p *Planner) WithDomainDown(key, value string) *Planner {
	next := *p.orEmpty()
	next.provisioner.Down = distinct.Append(slices.Clip(next.provisioner.Down), provision.Domain{Key: provision.StableKey(key), Value: value})
	return &next
}

// Remaining returns what is left under each of a pool's limits, which is negative if its nodes have
// more. It is nil for a pool that has no limits, or that the planner lacks.
func (p *Planner) Remaining(pool string) Limits {
	found := p.orEmpty().provisioner.Pool(pool)
	if found == nil || len(found.Limits) == 0 {
		return nil
	}
	left := Limits{}
	for _, l := range found.Remaining.Limits {
		left[l.Name] = *amount.Quantity(l.Name, l.Left)
	}
	return left
}

// InFlight returns, sorted by name, the NodeClaims and the starting nodes of [Config.Objects], as they
// will be once they are ready. [Planner.Pack] fills them before it buys.
func (p *Planner) InFlight() []*corev1.Node {
	return convert(p.orEmpty().starting(), func(m *state.Machine) *corev1.Node { return m.Ready.DeepCopy() })
}

func (p *Planner) starting() (starting []*state.Machine) {
	for _, m := range p.machines.All() {
		if m.Ready != nil && !slices.ContainsFunc(p.provisioner.Down, func(d provision.Domain) bool { return d.Has(m.Ready) }) {
			starting = append(starting, m)
		}
	}
	slices.SortFunc(starting, func(a, b *state.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return starting
}
