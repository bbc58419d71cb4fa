package provision

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/taint"
)

// Settings is what all pools have in common.
type Settings struct {
	Daemons     []*Daemon
	TaintOption taint.Option
}

// Provisioner is the pools of a cluster. It is immutable.
type Provisioner struct {
	Settings
	// Pools are in the order in which they are tried.
	Pools []*Pool
}

// Pool returns the pool of that name, or nil.
func (p *Provisioner) Pool(name string) *Pool {
	i := slices.IndexFunc(p.Pools, func(pool *Pool) bool { return pool.Name == name })
	if i < 0 {
		return nil
	}
	return p.Pools[i]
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

// Node returns the node that one of the option's offers becomes.
func (o *Option) Node(name string, offer *machines.Offer) *corev1.Node {
	return o.Pool.Node(name, offer.Type, &offer.Offering, o.Requirements)
}

// Options yields what the pools can launch for a pod of any size, in the order in which Karpenter
// tries it: all pools for each relaxation.
func (p *Provisioner) Options(pod *PodData) iter.Seq[Option] {
	return func(yield func(Option) bool) {
		for request := range pod.Relaxations() {
			for _, pool := range p.Pools {
				// A pool that needs no leniency has been tried with the same requirements.
				if pool.Skipped != nil || request.Lenient && pool.tolerated(pod.Tolerations, false) {
					continue
				}
				o := pool.NewOption()
				passed := o.Filter(request)
				if passed && !yield(o) {
					return
				}
			}
		}
	}
}

// Place returns the first option that has a node for the pod alone.
func (p *Provisioner) Place(pod *PodData, requests Resources) (Option, bool) {
	for o := range p.Options(pod) {
		if o.Filter(Request{Resources: requests, Remaining: &o.Pool.Remaining}) {
			return o, true
		}
	}
	return Option{}, false
}
