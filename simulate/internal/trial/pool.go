package trial

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/fix/pooledit"
	"github.com/kubematch/kubematch/internal/pod/quota"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
)

// raiseLimits raises each limit of a pool that is in the way, by what the pool would buy without any.
func (a *adviser) raiseLimits(name string) {
	given := a.base.Objects.Get(object.Key{GroupKind: kinds.NodePool, Name: name})
	before, err := nodepool.From(given)
	if err != nil {
		return
	}
	before.SetGroupVersionKind(given.GetObjectKind().GroupVersionKind())
	unlimited := a.runWithLimits(before, nil)
	if unlimited.manager == nil {
		return
	}
	bought, left := capacityOf(unlimited.manager.Launched, name), a.base.Pools.Planner().Remaining(name)
	pool, raised := before.DeepCopy(), map[corev1.ResourceName]string{}
	for t := a.runWithLimits(pool, pool.Spec.Limits); t.manager != nil; t = a.runWithLimits(pool, pool.Spec.Limits) {
		limit := limitInTheWay(t.manager.Workloads.Get(a.ID).NoNewNode, name)
		if !t.done && limit != "" && raised[limit] == "" {
			used := amount.Of(limit, before.Spec.Limits[limit]) - amount.Of(limit, left[limit])
			raised[limit] = pooledit.RaiseLimit(corev1.ResourceList(pool.Spec.Limits), limit, amount.Add(max(used, 0), amount.Of(limit, bought[limit])))
			continue
		}
		summary := fmt.Sprintf("in NodePool %q, %s", name, strings.Join(slices.Sorted(maps.Values(raised)), " and "))
		if edit, err := editOf(before, pool, summary); err == nil {
			a.offer(Fix{Fix: reason.Fix{Kind: reason.MoreCapacity, Edits: []reason.Edit{edit}}}, t)
		}
		return
	}
}

func (a *adviser) runWithLimits(pool *nodepool.NodePool, limits nodepool.Limits) attempt {
	s, edited := a.base.Fork(), pool.DeepCopy()
	edited.Spec.Limits = maps.Clone(limits)
	if s.Replace(edited) != nil {
		return attempt{}
	}
	return a.run(s)
}

func capacityOf(launched []controller.Launch, pool string) corev1.ResourceList {
	var lists []corev1.ResourceList
	for _, l := range launched {
		if l.Pool == pool {
			lists = append(lists, l.Node.Status.Capacity, corev1.ResourceList{nodepool.ResourceNodes: quota.Count(1)})
		}
	}
	return resources.Plus(lists...)
}

// limitInTheWay returns the name of one, or "".
func limitInTheWay(refusal *nodepool.Refusal, pool string) corev1.ResourceName {
	for _, p := range refusal.Pools() {
		for _, r := range p.Reasons {
			if p.Pool == pool && r.Code == reason.OverPoolLimit {
				return corev1.ResourceName(r.Subject)
			}
		}
	}
	return ""
}
