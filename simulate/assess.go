package simulate

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

func (r *reviewer) assessWorkload(ctx context.Context, id workload.ID) Assessment {
	before, after := r.start.Set(id), r.Set(id)
	w := before.Subject()
	written := &corev1.Pod{ObjectMeta: w.Template.ObjectMeta, Spec: w.Template.Spec}
	a := Assessment{
		Ref: refOf(before), Group: id.Part, Verdict: Fits, Replicas: before.Desired, Bound: before.Bound,
		Healthy: r.isHealthy(before, after), Unplaced: r.shortfall(id), Warnings: lint(written),
	}
	if id.GroupKind == workload.CronJob {
		a.Replicas = w.Replicas
	}
	// What was scaled to zero in the cluster, or has finished, will make no pod.
	idle := a.Replicas == 0 && id.GroupKind != workload.DaemonSet
	switch {
	case before.Rejected != nil:
		a.Verdict, a.Admission = Refused, &Admission{Refusal: before.Rejected.Err.Error(), Reasons: reason.Of(before.Rejected.Err)}
	case a.Healthy && (idle || !r.Thorough):
		return a
	case before.Outdated > 0:
		r.assessRollout(&a, id)
	default:
		r.assessReplica(&a, id)
	}
	r.notePurchase(&a, id)
	runsNowhere := id.GroupKind == workload.DaemonSet && !a.Runs()
	if a.Unplaced != nil || before.Rejected != nil || runsNowhere || a.Rollout != nil && !after.IsComplete() {
		a.Fixes = r.fixes(ctx, id, nil)
	}
	a.NotChecked = store.AppendNew(a.NotChecked, after.NotChecked...)
	return a
}

func (r *reviewer) isHealthy(before, after *store.Set) bool {
	// A manifest that has made no pod yet is still to be judged, unless it is a Job that has finished.
	untried := before.Applied && (before.Len() == 0 && before.GroupKind != workload.Job || before.GroupKind == workload.CronJob)
	return before.Rejected == nil && before.IsComplete() && after.IsComplete() && !untried && !r.moved[before.ID]
}

// assessRollout judges the pod that is stuck, or else a new pod once the old ones have gone.
func (r *reviewer) assessRollout(a *Assessment, id workload.ID) {
	set := r.Set(id)
	a.Rollout = &Rollout{Completes: verdict(false, set.NotChecked), Desired: set.Desired, Running: set.Running, Updated: set.Updated}
	if !set.IsRolledOut() {
		c := r.cause(id)
		a.Rollout.Completes, a.Rollout.Pod, a.Rollout.Holds = verdict(len(c.doubts) == 0, c.doubts), c.pod, holds(r.Store, set)
		a.NotChecked = slices.Clone(c.doubts)
	}
	if a.Unplaced != nil {
		a.probe(r.WithoutLaunched(set.Stuck()), id)
	} else {
		r.assessReplica(a, id)
	}
}

// assessReplica judges one more pod in the cluster as it was given.
func (r *reviewer) assessReplica(a *Assessment, id workload.ID) {
	s, set := r.start.Fork(), r.start.Set(id)
	// A new pod would only ever replace these.
	for i, p := range set.Pods() {
		if p.Revision != set.Current || i == 0 && set.Bound >= set.Desired {
			s.Delete(p)
		}
	}
	a.probe(s, id)
	if a.Runs() || a.Healthy || a.Unplaced != nil || set.Desired == 0 {
		return
	}
	// It does run, thanks to what the other workloads add or give up.
	s = r.Fork()
	for _, p := range r.Set(id).Pods() {
		s.Delete(p)
	}
	a.probe(s, id)
}

// assessPod judges a dumped pod that waits.
func (r *reviewer) assessPod(a *Assessment, p *store.Pod) {
	a.Warnings = lint(p.Admitted)
	if a.place(r.start, p); !a.Runs() && r.Pod(p.NamespacedName).Node != "" {
		a.place(r.Store, p)
	}
	r.notePurchase(a, p.Owner)
}

// notePurchase corrects what a pool says of one pod alone by what happened among the others.
func (r *reviewer) notePurchase(a *Assessment, id workload.ID) {
	if a.NewNode == nil {
		return
	}
	a.NewNode.InFlight = r.inFlight[id]
	// A limit may have gone to other workloads. Any other refusal, as for pod affinity, is the pod's own.
	if set := r.Set(id); set.Bound == 0 && set.NoNewNode != nil &&
		!slices.ContainsFunc(set.NoNewNode.Reasons(), func(r reason.Reason) bool { return r.Code == reason.OverPoolLimit }) {
		a.Verdict, a.NewNode, a.NoNewNode = Pending, nil, set.NoNewNode
	}
}

func lint(pod *corev1.Pod) []reason.Reason {
	return firstOfEach(slices.Concat(affinity.Lint(pod), limits.Slips(pod)))
}

// firstOfEach keeps a few warnings of each code, as there may be one for each pair of terms or workloads.
func firstOfEach(warnings []reason.Reason) (kept []reason.Reason) {
	counts := map[reason.Code]int{}
	for _, w := range warnings {
		if counts[w.Code]++; counts[w.Code] <= likeWarnings {
			kept = append(kept, w)
		}
	}
	return kept
}

// probe judges a workload's next pod in a store that it may change: one that waits, or else a new one.
func (a *Assessment) probe(s *store.Store, id workload.ID) {
	set := s.Set(id)
	written, p := set.NewPod(set.Template, set.Current), set.Stuck()
	var err error
	if p == nil || p.Revision != set.Current {
		p = &store.Pod{Owner: id}
		if p.Admitted, err = controller.NextPod(s, id); err == nil {
			p.Namespace, p.Name = p.Admitted.Namespace, p.Admitted.Name
		}
	}
	if err != nil {
		a.Verdict, a.Admission = Refused, &Admission{Refusal: err.Error(), Reasons: reason.Of(err)}
		a.Nodes, a.Preemption, a.NewNode, a.NoNewNode = nil, nil, nil, nil
	} else {
		a.place(s, p)
	}
	if !p.Dumped {
		a.NotChecked = store.AppendNew(a.NotChecked, s.Chain.NotChecked(written)...)
		a.Admission.Defaults = slices.DeleteFunc(s.Chain.Ranges(id.Namespace).Trace(written), func(v limits.Value) bool {
			return v.Source.Origin == limits.FromAuthor
		})
	}
}
