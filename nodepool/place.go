package nodepool

import (
	"errors"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/reason"
)

// Placement is the node that would be launched for one pod.
type Placement struct {
	Pool string `json:"pool"`
	// Candidates is every type that would serve. The cloud provider launches the cheapest that it can get.
	Candidates instancetype.Candidates `json:"candidates"`
	// Requirements and Requests are those of the NodeClaim, less its list of types. Requests
	// includes the least that daemons take of any candidate.
	Requirements []Requirement       `json:"requirements"`
	Requests     corev1.ResourceList `json:"requests"`
	// NotChecked lists what the answer leaves out, such as volumes or rules about other pods.
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
}

// Place chooses as Karpenter would for a pod on an empty cluster: the heaviest pool that has any
// type for it, whatever the price, after giving up as few preferences as it must. The pod is as
// stored, or as limits.Admit returns it. For any pod but nil, the error is a [*Refusal].
func (p *Planner) Place(pod *corev1.Pod) (Placement, error) {
	if pod == nil {
		return Placement{}, errors.New("the pod is nil")
	}
	p = p.orEmpty()
	w, u := wishesOf(&pod.Spec), usageOf(pod)
	for o := range p.options(w) {
		if o.pool.keepServing(o.selection, u, o.pool.budget) {
			return Placement{
				Pool:         o.pool.Name,
				Candidates:   machines.Wrap[instancetype.Candidates](o.selection),
				Requirements: o.pool.requirements(o.rules),
				Requests:     o.pool.leastOverhead(o.selection.Types()).add(u).list(),
				NotChecked:   slices.Concat(uncheckedFields(&pod.Spec), uncheckedNeighbours(&pod.Spec), o.pool.uncheckedLabels(o.rules)),
			}, nil
		}
	}
	return Placement{}, &Refusal{pools: p.pools, wishes: w, usage: u}
}

// option is a pool that meets one attempt's rules, and what it can launch for them at any size.
type option struct {
	pool      *pool
	rules     []rule
	selection machines.Selection
}

// options yields, in the order in which they are tried, the options of a pod. Each has a new selection.
func (p *Planner) options(w *wishes) iter.Seq[option] {
	return func(yield func(option) bool) {
		for a := range w.attempts() {
			for _, pool := range p.pools {
				// A pool that needs no leniency has been tried with the same rules.
				if pool.skipped != nil || !pool.tolerated(w.tolerations, a.lenient) || a.lenient && pool.tolerated(w.tolerations, false) {
					continue
				}
				s := pool.allowed.Clone()
				pool.keepFreePorts(s.Types(), w.ports)
				if pool.narrow(s, a.rules) && !yield(option{pool, a.rules, s}) {
					return
				}
			}
		}
	}
}

// keepServing leaves the types that hold the usage within the budget, and reports whether they are enough.
func (p *pool) keepServing(s machines.Selection, u usage, b budget) bool {
	s.Types().And(b.affordable)
	p.keepLargeEnough(s.Types(), u)
	return !s.Empty() && p.unmetMinValues(s) == nil
}
