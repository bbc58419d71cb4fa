package provision

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/taint"
)

// Settings is what all pools have in common.
type Settings struct {
	Daemons     []*Daemon
	TaintOption taint.Option
	Release     release.Release
	// IgnorePreferences and BestEffortMinValues are Karpenter's two policies.
	IgnorePreferences, BestEffortMinValues bool
}

// Provisioner is the pools of a cluster. It is immutable.
type Provisioner struct {
	Settings
	// Pools are in the order in which they are tried.
	Pools []*Pool
	// Reservations holds the free slots of each capacity reservation, which all pools share.
	Reservations Reservations
	// Down holds the topology domains in which nothing can be launched.
	Down []Domain

	// cluster is the one whose configuration and objects it follows, and State is that cluster's, for reading.
	cluster *fit.Cluster
	State   *framework.State
	// storage is the cluster's, or else ownStorage, which holds the planner's objects.
	storage, ownStorage *storage.Store
}

// Pool returns the pool of that name, or nil.
func (p *Provisioner) Pool(name string) *Pool {
	i := slices.IndexFunc(p.Pools, func(pool *Pool) bool { return pool.Name == name })
	if i < 0 {
		return nil
	}
	return p.Pools[i]
}

// With returns the provisioner after the pools' nodes and the reservations have changed.
func (p Provisioner) With(used map[string]Resources, reservations Reservations) Provisioner {
	p.Pools, p.Reservations = slices.Clone(p.Pools), reservations
	for i, old := range p.Pools {
		pool := *old
		if now, changed := used[pool.Name]; changed {
			pool.Used, pool.Remaining = now, pool.RemainingAfter(now)
		}
		pool.Remaining = reservations.Apply(&pool, pool.Remaining)
		p.Pools[i] = &pool
	}
	return p
}

// HasLimits reports whether any pool has.
func (p *Provisioner) HasLimits() bool {
	return slices.ContainsFunc(p.Pools, func(pool *Pool) bool { return len(pool.Limits) > 0 })
}

// UsedBy returns, by pool, what some nodes use of the limits.
func (p *Provisioner) UsedBy(nodes []*corev1.Node) map[string]Resources {
	used := map[string]Resources{}
	for _, node := range nodes {
		if pool := p.Pool(node.Labels[PoolLabel]); pool != nil {
			used[pool.Name] = used[pool.Name].Add(pool.CapacityOf(node))
		}
	}
	return used
}

// UsingAtLeast returns the provisioner whose pools have used that much, or what they had if that is more.
// Each source, be it a pool's status or a list of nodes, may lag behind the others.
func (p Provisioner) UsingAtLeast(used map[string]Resources) Provisioner {
	most := map[string]Resources{}
	for name, seen := range used {
		most[name] = p.Pool(name).Used.Less(seen).Add(seen)
	}
	return p.With(most, p.Reservations)
}

// Option is what one new node may still be.
type Option struct {
	Pool *Pool
	// Requirements are those of its pods.
	Requirements []Requirement
	Types        machines.Selection
}

// NewOption returns all that the pool can launch.
func (p *Pool) NewOption() Option { return Option{Pool: p, Types: p.Allowed.Clone()} }

// Clone returns an option that can be narrowed without changing o.
func (o *Option) Clone() Option { return Option{o.Pool, o.Requirements, o.Types.Clone()} }

// HasPreferred reports whether a type is left that the pool's provider launches before the others.
func (o *Option) HasPreferred() bool { return machines.Overlap(o.Pool.Preferred, o.Types.Types()) }

// KeepPreferred leaves the types from which the provider would launch. It comes last, as a node that gets
// more pods may need the others.
func (o *Option) KeepPreferred() {
	if o.HasPreferred() {
		o.Types.Types().And(o.Pool.Preferred)
	}
}

// Node returns the node that one of the option's offers becomes.
func (o *Option) Node(name string, offer *machines.Offer) *corev1.Node {
	return o.Pool.Node(name, offer.Type, offer.Offering, o.Requirements)
}

// Options yields what the pools can launch for a pod of any size, in the order in which Karpenter
// tries it: all pools for each relaxation, and in each pool every place that the pod's volumes allow.
func (p *Provisioner) Options(pod *PodData) iter.Seq[Option] {
	return func(yield func(Option) bool) {
		for request := range pod.Relaxations() {
			required := request.Requirements
			for _, pool := range p.Pools {
				// A pool that needs no leniency has been tried with the same requirements.
				if pool.Skipped != nil || request.Lenient && pool.tolerated(pod.Tolerations, false) {
					continue
				}
				for _, volumes := range pod.Volumes {
					o := pool.NewOption()
					request.Requirements = append(slices.Clip(required), volumes...)
					if o.Filter(request) && !yield(o) {
						return
					}
				}
			}
		}
	}
}

// Place returns the first option that has a node for the pod alone.
func (p *Provisioner) Place(pod *PodData, requests Resources) (Option, bool) {
	for o := range p.Options(pod) {
		if o.Filter(Request{Resources: requests, Remaining: &o.Pool.Remaining, FirstPod: true}) {
			o.Reserve()
			if o.Pool.ClassGiven { // without it, the answer is the NodeClaim's list, as Karpenter's core gives it
				o.KeepPreferred()
			}
			return o, true
		}
	}
	return Option{}, false
}
