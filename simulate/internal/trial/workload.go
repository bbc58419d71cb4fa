package trial

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// loosenStrategy lets one more old pod go first, or lifts what halts a rollout on purpose.
func (a *adviser) loosenStrategy() {
	if a.set.Outdated == 0 || a.set.Rejected != nil {
		return
	}
	strategy, one, zero := a.set.Strategy, intstr.FromInt32(1), intstr.FromInt32(0)
	switch o := a.set.Object.(type) {
	case *appsv1.Deployment:
		edited := o.DeepCopy()
		if strategy.Paused {
			edited.Spec.Paused = false
			a.editWorkload(edited, reason.Fix{Kind: reason.LooserRule}, "resume the rollout")
		} else if strategy.Type == workload.RollingUpdate {
			_, unavailable := controller.Fenceposts(strategy, a.set.Desired)
			more := intstr.FromInt32(int32(unavailable) + 1)
			if edited.Spec.Strategy.RollingUpdate == nil {
				edited.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{}
			}
			edited.Spec.Strategy.RollingUpdate.MaxUnavailable = &more
			a.editWorkload(edited, a.takingDown(unavailable+1), "set maxUnavailable: "+more.String()+", so that an old pod goes first")
		}
	case *appsv1.DaemonSet:
		if surge, _ := controller.DaemonBudget(strategy, a.set.Desired); surge > 0 && strategy.Type == workload.RollingUpdate {
			edited := o.DeepCopy()
			edited.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: &zero, MaxUnavailable: &one}
			a.editWorkload(edited, reason.Fix{Kind: reason.LooserRule}, "set maxSurge: 0 and maxUnavailable: 1, so that a node's old pod goes first")
		}
	case *appsv1.StatefulSet:
		if strategy.Partition > 0 {
			edited := o.DeepCopy()
			*edited.Spec.UpdateStrategy.RollingUpdate.Partition = 0
			a.editWorkload(edited, reason.Fix{Kind: reason.LooserRule}, "set partition: 0")
		}
	}
}

// takingDown returns the start of a fix that lets so many of the workload's pods go at once.
func (a *adviser) takingDown(pods int) reason.Fix {
	if a.set != nil && pods < a.set.Desired {
		return reason.Fix{Kind: reason.LooserRule}
	}
	return reason.Fix{Kind: reason.LooserRule, Assumes: "it may be down for a moment"}
}

// addReplica gives a budget a pod to spare, unless the replicas would share a disk.
func (a *adviser) addReplica() {
	if a.set == nil || a.End.OneNodeClaim(a.Blocked[0]) != "" {
		return
	}
	more, fix := int32(a.set.Desired+1), reason.Fix{Kind: reason.MoreCapacity}
	summary := fmt.Sprintf("run %d replicas, so that the budget has one to spare", more)
	if a.set.Desired == 1 && a.ID.GroupKind == workload.StatefulSet {
		fix.Assumes = "the application can run as several"
	}
	if autoscaler := a.End.Autoscaler(a.ID); autoscaler != nil {
		a.raiseMinReplicas(autoscaler, more, fix)
		return
	}
	switch o := a.set.Object.(type) {
	case *appsv1.Deployment:
		edited := o.DeepCopy()
		edited.Spec.Replicas = &more
		a.editWorkload(edited, fix, summary)
	case *appsv1.StatefulSet:
		edited := o.DeepCopy()
		edited.Spec.Replicas = &more
		a.editWorkload(edited, fix, summary)
	}
}

// raiseMinReplicas edits the autoscaler, which would undo a change of the workload's own replicas.
func (a *adviser) raiseMinReplicas(autoscaler api.Object, least int32, fix reason.Fix) {
	hpa, err := api.As[autoscalingv2.HorizontalPodAutoscaler](autoscaler)
	if err != nil {
		return
	}
	edited := hpa.DeepCopy()
	edited.Spec.MinReplicas, edited.Spec.MaxReplicas = &least, max(hpa.Spec.MaxReplicas, least)
	a.editOther(hpa, edited, fix, fmt.Sprintf("set minReplicas: %d in HorizontalPodAutoscaler %s, so that the budget has one to spare", least, hpa.Name))
}

// editWorkload offers a change to the workload's own settings, if that gets it to its end. To give
// up availability and still stall would be worse than to do nothing.
func (a *adviser) editWorkload(edited api.Object, fix reason.Fix, summary string) {
	w, err := workload.ReadBuiltin(edited)
	if err != nil || a.base.Validate(w) != nil {
		return
	}
	s := a.base.Fork()
	s.Update(w)
	if x, ok := a.run(s); ok && x.done {
		a.offerEdit(a.set.Object, edited, Fix{Fix: fix, Live: a.isLive()}, summary, x)
	}
}

// isLive reports whether the workload is, as it was given, an object of the cluster.
func (a *adviser) isLive() bool { return a.set.Live && !a.set.Applied }

// loosenBudget lets the budget that blocks a drain spare one pod.
func (a *adviser) loosenBudget() {
	budgets := a.End.CheckEviction(a.Blocked[0]).Budgets
	if len(budgets) != 1 {
		return
	}
	pdb, err := api.As[policyv1.PodDisruptionBudget](a.End.Object(budgets[0]))
	if err != nil {
		return
	}
	edited, summary, fix := pdb.DeepCopy(), "set maxUnavailable: 1", reason.Fix{Kind: reason.LooserRule}
	if a.Blocked[0].Ready {
		one := intstr.FromInt32(1)
		edited.Spec.MinAvailable, edited.Spec.MaxUnavailable, fix = nil, &one, a.takingDown(1)
	} else {
		always := policyv1.AlwaysAllow
		edited.Spec.UnhealthyPodEvictionPolicy, summary = &always, "set unhealthyPodEvictionPolicy: AlwaysAllow"
	}
	a.editOther(pdb, edited, fix, summary+" in PodDisruptionBudget "+pdb.Name)
}

// editOther tries a change to an object that is no workload.
func (a *adviser) editOther(before, after api.Object, fix reason.Fix, summary string) {
	s := a.base.Fork()
	if s.Replace(after) != nil {
		return
	}
	if x, ok := a.run(s); ok {
		a.offerEdit(before, after, Fix{Fix: fix, Live: api.IsStored(before)}, summary, x)
	}
}

func (a *adviser) offerEdit(before, after api.Object, f Fix, summary string, x score) {
	if edit, err := editOf(before, after, summary); err == nil && len(edit.Patch) > 0 {
		f.Edits = []reason.Edit{edit}
		a.offer(f, x)
	}
}

func editOf(before, after api.Object, summary string) (reason.Edit, error) {
	key := api.KeyOf(before)
	operations, err := patch.Diff(before, after)
	return reason.Edit{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Summary: summary, Patch: operations}, err
}
