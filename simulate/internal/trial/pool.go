package trial

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// raiseLimits raises each limit of a pool that is in the way, by what the pool would buy without any.
func (a *adviser) raiseLimits(name string) {
	given := a.base.Object(api.Key{GroupKind: store.NodePool, Name: name})
	before, err := nodepool.From(given)
	if err != nil {
		return
	}
	before = before.DeepCopy()
	before.SetGroupVersionKind(given.GetObjectKind().GroupVersionKind())
	pool := before.DeepCopy()
	unlimited := a.runWithLimits(pool, nil)
	if unlimited == nil {
		return
	}
	bought, raised := capacityOf(unlimited.Launched, name), map[corev1.ResourceName]bool{}
	for m := a.runWithLimits(pool, pool.Spec.Limits); m != nil; m = a.runWithLimits(pool, pool.Spec.Limits) {
		x := a.score(m.Store)
		limit, left, found := limitInTheWay(m.Set(a.ID).NoNewNode, name)
		if x.done || !found || raised[limit] {
			a.offerEdit(before, pool, Fix{Fix: reason.Fix{Kind: reason.MoreCapacity}, Live: api.IsStored(given)}, describeLimits(before, pool), x)
			return
		}
		// What this run bought has come out of what was left.
		needed := amount.Of(limit, pool.Spec.Limits[limit]) - amount.Of(limit, left) - amount.Of(limit, capacityOf(m.Launched, name)[limit])
		needed = amount.Add(max(needed, 0), amount.Of(limit, bought[limit]))
		raised[limit], pool.Spec.Limits[limit] = true, roundedUp(limit, needed)
	}
}

// runWithLimits returns nil if the run fails.
func (a *adviser) runWithLimits(pool *nodepool.NodePool, limits nodepool.Limits) *controller.Manager {
	s, edited := a.base.Fork(), pool.DeepCopy()
	edited.Spec.Limits = maps.Clone(limits)
	if s.Replace(edited) != nil {
		return nil
	}
	s.Work.Sets = append(s.Work.Sets, a.ID)
	m := controller.NewFocused(s)
	if m.Run(a.ctx) != nil {
		return nil
	}
	return m
}

func capacityOf(launched []controller.Launch, pool string) corev1.ResourceList {
	sum := corev1.ResourceList{}
	for _, l := range launched {
		if l.Pool != pool {
			continue
		}
		resources.Add(sum, nodepool.ResourceNodes, *resource.NewQuantity(1, resource.DecimalSI))
		for name, q := range l.Node.Status.Capacity {
			resources.Add(sum, name, q)
		}
	}
	return sum
}

func limitInTheWay(refusal *nodepool.Refusal, pool string) (limit corev1.ResourceName, left resource.Quantity, found bool) {
	if refusal == nil {
		return limit, left, false
	}
	for _, p := range refusal.Pools() {
		for _, r := range p.Reasons {
			if q, err := amount.Parse(r.Found); p.Pool == pool && r.Code == reason.OverPoolLimit && err == nil {
				return corev1.ResourceName(r.Subject), q, true
			}
		}
	}
	return limit, left, false
}

// roundedUp gives whole cpus and gibibytes, as a person would write them.
func roundedUp(name corev1.ResourceName, units int64) resource.Quantity {
	step := int64(1)
	if name == corev1.ResourceCPU {
		step = 1000
	} else if amount.InBytes(name) {
		step = 1 << 30
	}
	return *amount.Quantity(name, amount.Add(units, step-1)/step*step)
}

func describeLimits(before, after *nodepool.NodePool) string {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(after.Spec.Limits)) {
		if from, to := before.Spec.Limits[name], after.Spec.Limits[name]; !from.Equal(to) {
			changes = append(changes, fmt.Sprintf("raise the %s limit from %s to %s", name, &from, &to))
		}
	}
	return fmt.Sprintf("in NodePool %q, %s", after.Name, strings.Join(changes, " and "))
}
