package nodepool

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/internal/postings"
)

// budget is what is left under a pool's limits. It is immutable.
type budget struct {
	allowances []allowance
	// affordable is the types of which one more node stays within all of them.
	affordable postings.Bits
}

// allowance is what is left of one limit. It is negative once the limit is overdrawn.
type allowance struct {
	name   corev1.ResourceName
	column *machines.Column
	left   int64
}

// cost returns how much of the limit one node of the type uses.
func (a *allowance) cost(t int) int64 {
	if a.name == ResourceNodes {
		return 1
	}
	return a.column.CapacityOf(t)
}

func (a *allowance) keepAffordable(types postings.Bits) {
	for t := range types.All() {
		if a.cost(t) > a.left {
			types.Remove(t)
		}
	}
}

func budgetOf(p *pool) budget {
	var allowances []allowance
	for _, name := range slices.Sorted(maps.Keys(p.Spec.Limits)) {
		limit, used := p.Spec.Limits[name], amount.Of(name, p.Status.Resources[name])
		if name == ResourceNodes && p.Status.Nodes != nil {
			used = max(used, *p.Status.Nodes)
		}
		a := allowance{name, p.index.Column(name), amount.Of(name, limit) - used}
		if limit.Sign() < 0 {
			a.left = -1
		}
		allowances = append(allowances, a)
	}
	return newBudget(allowances, p.allowed.Types())
}

func newBudget(allowances []allowance, types postings.Bits) budget {
	b := budget{allowances, slices.Clone(types)}
	for i := range allowances {
		allowances[i].keepAffordable(b.affordable)
	}
	return b
}

// less returns the budget after buying a node of the type.
func (b budget) less(t int) budget {
	if len(b.allowances) == 0 {
		return b
	}
	allowances := slices.Clone(b.allowances)
	for i := range allowances {
		allowances[i].left = max(-1, max(-1, allowances[i].left)-allowances[i].cost(t))
	}
	return newBudget(allowances, b.affordable)
}
