package simulate

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/trial"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// assessor reads a run for the assessments.
type assessor struct {
	ctx      context.Context
	run      *run
	thorough bool
	// start and end are the run's.
	start, end *store.Store
	// moved holds the workloads of which a pod was placed.
	moved map[workload.ID]bool
	// inFlight holds, for a workload, the first of the nodes that were starting and took its pods.
	inFlight map[workload.ID]string
}

func newAssessor(ctx context.Context, r *run, thorough bool) *assessor {
	as := &assessor{ctx, r, thorough, r.start, r.end, map[workload.ID]bool{}, map[workload.ID]string{}}
	starting := map[string]bool{}
	for _, node := range r.start.Pools.Planner().InFlight() {
		starting[node.Name] = true
	}
	for _, p := range r.record.Placed {
		as.moved[p.Owner] = as.moved[p.Owner] || p.Pin == "" || !r.record.NewNodes[p.Node]
		if starting[p.Node] {
			as.inFlight[p.Owner] = min(cmp.Or(as.inFlight[p.Owner], p.Node), p.Node)
		}
	}
	return as
}

func (as *assessor) all() []Assessment {
	ids := slices.DeleteFunc(as.start.Workloads.IDs(), func(id workload.ID) bool { return as.start.Workloads.Get(id).IsImplied() })
	overlaps := lintSelectors(as.start, ids)
	assessments := make([]Assessment, 0, len(ids))
	// Those that were asked about come first, as only so many get fixes.
	for _, asked := range []bool{true, false} {
		for _, id := range ids {
			if as.ctx.Err() == nil && as.isAsked(id) == asked {
				a := as.workload(id)
				a.Warnings = append(a.Warnings, overlaps[id]...)
				assessments = append(assessments, a)
			}
		}
	}
	assessments = append(assessments, slices.Concat(as.pendingPods(), as.unlisted())...)
	slices.SortStableFunc(assessments, func(a, b Assessment) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return assessments
}

func (as *assessor) isAsked(id workload.ID) bool {
	return has(as.run.workloads, id) || has(as.run.worse, id)
}

func (as *assessor) workload(id workload.ID) Assessment {
	before, after := as.start.Workloads.Get(id), as.end.Workloads.Get(id)
	spec := before.Subject()
	a := Assessment{
		Ref: refOf(before), Group: id.Part, Verdict: Fits, Replicas: before.Desired, Bound: before.Bound, Healthy: as.isHealthy(before, after),
		Unplaced: as.run.shortfall(id), Warnings: lint(&corev1.Pod{ObjectMeta: spec.Template.ObjectMeta, Spec: spec.Template.Spec}),
	}
	if id.GroupKind == kinds.CronJob {
		a.Replicas = spec.Replicas
	}
	as.judge(&a, id)
	// What was scaled to zero in the cluster, or has finished, will make no pod.
	idle := a.Replicas == 0 && id.GroupKind != kinds.DaemonSet
	switch {
	case before.Rejected != nil:
		a.refuse(&before.Rejected.Refusal)
	case a.Healthy && (idle || !as.thorough):
		return a
	case before.Outdated > 0:
		as.rollout(&a, id)
	default:
		as.replica(&a, id)
	}
	as.notePurchase(&a, id)
	if before.Reply.Recorded {
		a.RecordedMessage = before.Reply.Refusal.Error()
	}
	wantsNoPod := before.Daemon != nil && before.Desired == 0 && a.Verdict == Pending
	if wantsNoPod {
		a.Verdict = Fits
	}
	a.Warnings = append(a.Warnings, taintsInTheWay(as.start, before)...)
	if wantsNoPod || !after.IsRolledOut() {
		a.Fixes = as.run.fixes(as.ctx, trial.Stall{ID: id})
	}
	return a
}

// judge sets whether a workload runs, with what that depends on.
func (as *assessor) judge(a *Assessment, id workload.ID) {
	var j judgement
	fails := func(r *run) bool { return !r.end.Workloads.Get(id).IsRolledOut() }
	if fails(as.run) {
		c := as.run.cause(id)
		j.fail(c.doubts)
		if c.onNode {
			a.NotReady = c.reasons
		}
	} else {
		j.doubt(as.run.doubtsOf(id)...)
	}
	j.unsettle(as.run.chance(fails))
	a.Result, a.NotChecked = j.close(as.end.Release)
	a.Applied, a.Displaced = has(as.run.workloads, id), has(as.run.worse, id)
}

func (as *assessor) isHealthy(before, after *store.Workload) bool {
	// A manifest that has made no pod yet is still to be judged, unless it is a Job that has finished.
	untried := before.Applied && (before.Len() == 0 && before.GroupKind != kinds.Job || before.GroupKind == kinds.CronJob)
	waits := before.Deferred || len(before.Uncertain) > 0
	return before.IsRolledOut() && after.IsRolledOut() && !untried && !waits && !as.moved[before.ID]
}

// rollout judges the pod that is stuck, or else a new pod once the old ones have gone.
func (as *assessor) rollout(a *Assessment, id workload.ID) {
	w := as.end.Workloads.Get(id)
	a.Rollout = &Rollout{Completes: a.Result, Desired: w.Desired, Running: w.Running, Updated: w.Updated}
	if !w.IsRolledOut() {
		a.Rollout.Pod, a.Rollout.Holds = as.run.cause(id).pod, holds(as.end, w)
	}
	if a.Unplaced != nil {
		as.probe(a, as.end.Pools.WithoutLaunched(w.Stuck()), id)
	} else {
		as.replica(a, id)
	}
}

// replica judges one more pod in the cluster as it was given.
func (as *assessor) replica(a *Assessment, id workload.ID) {
	s, w := as.start.Fork(), as.start.Workloads.Get(id)
	// A new pod would only ever replace these.
	replaced := 0
	for i, p := range w.Pods() {
		if p.Revision == w.Current && i == 0 && w.Bound >= w.Desired {
			replaced++
		} else if p.Revision == w.Current {
			continue
		}
		s.Delete(p)
	}
	as.probe(a, s, id)
	if a.Nodes != nil && w.Daemon == nil {
		a.Nodes.Room = max(a.Nodes.Room-replaced, 0)
	}
	if a.hasPlace() || a.Healthy || a.Unplaced != nil || w.Desired == 0 {
		return
	}
	// It does run, thanks to what the other workloads add or give up.
	s = as.end.Fork()
	for _, p := range as.end.Workloads.Get(id).Pods() {
		s.Delete(p)
	}
	as.probe(a, s, id)
}

// probe judges a workload's next pod in a store that it may change: one that waits, or else a new one.
func (as *assessor) probe(a *Assessment, s *store.Store, id workload.ID) {
	w := s.Workloads.Get(id)
	written, p := w.NewPod(w.Template, w.Current), w.Stuck()
	var refusal *store.Refusal
	if p == nil || p.Revision != w.Current {
		s.Changes = as.start.Fork().Changes // The pods that were deleted for the probe free nothing.
		p, refusal = controller.New(as.ctx, s, controller.Options{Focused: true, Server: as.run.server}).NextPod(id)
	}
	if refusal != nil {
		a.refuse(refusal)
	} else {
		a.place(s, p)
	}
	if !p.Dumped {
		a.NotChecked = distinct.Append(a.NotChecked, s.Workloads.Get(id).PodsNotChecked...)
		a.Admission.Defaults = slices.DeleteFunc(s.Chain.Ranges(id.Namespace).Trace(written), func(v limits.Value) bool {
			return v.Source.Origin == limits.FromAuthor
		})
	}
}

// notePurchase corrects what a pool says of one pod alone by what happened among the others.
func (as *assessor) notePurchase(a *Assessment, id workload.ID) {
	if a.NewNode == nil {
		return
	}
	a.NewNode.InFlight = as.inFlight[id]
	// A limit may have gone to other workloads. Any other refusal, as for pod affinity, is the pod's own.
	if w := as.end.Workloads.Get(id); w.Bound == 0 && w.NoNewNode != nil &&
		!slices.ContainsFunc(w.NoNewNode.Reasons(), func(r reason.Reason) bool { return r.Code == reason.OverPoolLimit }) {
		a.Verdict, a.NewNode, a.NoNewNode = Pending, nil, w.NoNewNode
	}
}
