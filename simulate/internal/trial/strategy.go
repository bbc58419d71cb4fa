package trial

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// loosenStrategy lets one more old pod go first, or lifts what halts a rollout on purpose. If that is enough,
// nothing but the correction of a typo is a smaller change.
func (a *adviser) loosenStrategy() {
	if a.workload.Outdated == 0 {
		return
	}
	others, strategy, looser := len(a.found), a.workload.Strategy, reason.Fix{Kind: reason.LooserRule}
	switch o := a.workload.Object.(type) {
	case *appsv1.Deployment:
		a.loosenDeployment(o.DeepCopy())
	case *appsv1.DaemonSet:
		if surge, _ := controller.DaemonBudget(strategy, a.workload.Desired); surge > 0 && strategy.Type == workload.RollingUpdate {
			edited, one, zero := o.DeepCopy(), intstr.FromInt32(1), intstr.FromInt32(0)
			edited.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: &zero, MaxUnavailable: &one}
			a.tryWorkload(edited, looser, "set maxSurge: 0 and maxUnavailable: 1, so that a node's old pod goes first")
		}
	case *appsv1.StatefulSet:
		if strategy.Partition > 0 {
			edited := o.DeepCopy()
			*edited.Spec.UpdateStrategy.RollingUpdate.Partition = 0
			a.tryWorkload(edited, looser, "set partition: 0")
		}
	}
	for i := others; i < len(a.found); i++ {
		a.found[i].risk = advice.Risk{Kind: reason.Correction}
	}
}

func (a *adviser) loosenDeployment(edited *appsv1.Deployment) {
	_, disk := a.End.Claims.Holder(a.workload.Pods()[0])
	switch strategy := a.workload.Strategy; {
	case strategy.Paused:
		edited.Spec.Paused = false
		a.tryWorkload(edited, reason.Fix{Kind: reason.LooserRule}, "resume the rollout")
	case strategy.Type != workload.RollingUpdate:
	case disk != nil:
		edited.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
		a.tryWorkload(edited, a.takingDown(a.workload.Desired), "set the strategy to Recreate, so that the old pod lets go of the claim "+disk.Name+" first")
	default:
		_, unavailable := controller.Fenceposts(strategy, a.workload.Desired)
		more := intstr.FromInt32(int32(unavailable) + 1)
		edited.Spec.Strategy.RollingUpdate = cmp.Or(edited.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		edited.Spec.Strategy.RollingUpdate.MaxUnavailable = &more
		a.tryWorkload(edited, a.takingDown(unavailable+1), "set maxUnavailable: "+more.String()+", so that an old pod goes first")
	}
}

// takingDown returns the start of a fix that lets so many of the workload's pods go at once.
func (a *adviser) takingDown(pods int) reason.Fix {
	if a.workload != nil && pods < a.workload.Desired {
		return reason.Fix{Kind: reason.LooserRule}
	}
	return reason.Fix{Kind: reason.LooserRule, Assumes: "it may be down for a moment"}
}

// deleteStalePods is for a controller that never replaces an older template's pod that is not ready. It
// reports whether to delete those is enough.
func (a *adviser) deleteStalePods() (enough bool) {
	w := a.workload
	if w.IsImplied() || w.GroupKind != kinds.StatefulSet && w.Strategy.Type != workload.OnDelete {
		return false
	}
	s, f := a.base.Fork(), Fix{Fix: reason.Fix{Kind: reason.Correction}}
	for _, p := range w.Pods() {
		if p.Revision != w.Current && !p.Ready && !s.Nodes.IsUnreachable(p.Node) {
			s.Delete(p)
			f.Delete = append(f.Delete, p.Name)
		}
	}
	if f.Delete == nil {
		return false
	}
	f.Summary = "delete the pod " + strings.Join(f.Delete, " and ") + ", which has an older template and is not replaced until it is ready"
	t := a.run(s)
	if t.done {
		a.offer(f, t)
	}
	return t.done
}

// rollBack is for a template whose pods fail, while those of an earlier one are ready.
func (a *adviser) rollBack() {
	w := a.workload
	if w.IsImplied() || w.Revision(w.Current).Failure == nil {
		return
	}
	for _, r := range slices.Backward(w.Revisions) {
		if r.Name == w.Current || r.Template == nil || !r.HasReadyPod {
			continue
		}
		earlier := r.Template.DeepCopy()
		delete(earlier.Labels, workload.HashLabel(w.GroupKind))
		operations, err := patch.Diff(w.Template, earlier)
		edit := reason.Edit{Kind: reason.KindPod, Summary: "go back to the earlier template, whose pods are ready", Patch: operations}
		if err == nil {
			a.tryPodFix(reason.Fix{Kind: reason.Correction, Edits: []reason.Edit{edit}})
		}
		return
	}
}
