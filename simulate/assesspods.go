package simulate

import (
	"cmp"
	"slices"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/trial"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// pendingPods answers for the pods of controllers that wait for a node, and that no rollout replaces.
func (as *assessor) pendingPods() (assessments []Assessment) {
	type likeness struct {
		owner         workload.ID
		revision, key string
		waits         bool
	}
	first, advised := map[likeness]int{}, map[workload.ID]bool{}
	rules := framework.Open(as.start.Cluster.Clone()).Snapshot()
	pods := slices.DeleteFunc(as.start.Pods.Pending(), func(p *store.Pod) bool { return p.Owner.GroupKind == kinds.Pod || !as.end.Pods.Holds(p) })
	slices.SortStableFunc(pods, func(a, b *store.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, p := range pods {
		if as.ctx.Err() != nil {
			break
		}
		a := as.ofPod(p)
		like := likeness{p.Owner, p.Revision, string(rules.AppendKey(nil, p.Object())), as.end.Pods.Get(p.NamespacedName).Node == ""}
		if i, seen := first[like]; seen {
			sibling := &assessments[i]
			a.Verdict, a.Result, a.SameAs, a.Preemption = sibling.Verdict, sibling.Result, sibling.Name, sibling.Preemption
		} else {
			first[like] = len(assessments)
			as.pendingPod(&a, p)
		}
		// The owner has the shortfall and the fixes, if it has an assessment.
		if like.waits && a.Owner == nil && !advised[p.Owner] {
			advised[p.Owner], a.Unplaced, a.Fixes = true, as.run.shortfall(p.Owner), as.run.fixes(as.ctx, trial.Stall{ID: p.Owner})
		}
		assessments = append(assessments, a)
	}
	return assessments
}

func (as *assessor) ofPod(p *store.Pod) Assessment {
	a := Assessment{Ref: Ref{kinds.Pod.Kind, p.Namespace, p.Name}, Replicas: 1, Applied: has(as.run.workloads, p.Owner), Displaced: has(as.run.worse, p.Owner)}
	if owner := as.start.Workloads.Get(p.Owner); owner != nil && !owner.IsImplied() {
		ref := refOf(owner)
		a.Owner = &ref
	}
	return a
}

func (as *assessor) pendingPod(a *Assessment, p *store.Pod) {
	var j judgement
	ended := as.end.Pods.Get(p.NamespacedName)
	if ended.Ready {
		j.doubt(as.end.Workloads.Get(p.Owner).PodsNotChecked...)
	} else {
		j.fail(as.run.cause(p.Owner).doubts)
	}
	a.Result, a.NotChecked = j.close(as.end.Release)
	a.Warnings = lint(p.Admitted)
	a.place(as.start, p)
	if !a.hasPlace() && ended.Node != "" {
		a.place(as.end, p)
	}
	as.notePurchase(a, p.Owner)
}

// unlisted answers for what does not run, and has no other assessment: the pods that fail and whose
// controller was not given, one for each controller, and such controllers that the manifests displace.
func (as *assessor) unlisted() (assessments []Assessment) {
	seen := map[workload.ID]bool{}
	for _, id := range as.run.worse {
		if w := as.end.Workloads.Get(id); w.IsImplied() {
			a := Assessment{Ref: refOf(w), Verdict: Pending, Replicas: w.Desired, Bound: w.Bound, Unplaced: as.run.shortfall(id)}
			as.judge(&a, id)
			seen[id], assessments = true, append(assessments, a)
		}
	}
	for _, p := range as.end.Pods.Failing() {
		owner := as.end.Workloads.Get(p.Owner)
		if p.Terminating || seen[p.Owner] || owner != nil && !owner.IsImplied() {
			continue
		}
		c, a := whyUnready(as.end, p), as.ofPod(p)
		var j judgement
		j.fail(c.doubts)
		a.Verdict, a.Bound, a.NotReady = Fits, 1, c.reasons
		a.Result, a.NotChecked = j.close(as.end.Release)
		seen[p.Owner], assessments = owner != nil, append(assessments, a)
	}
	return assessments
}
