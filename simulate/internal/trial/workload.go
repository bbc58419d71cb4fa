package trial

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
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
			a.editWorkload(edited, reason.LooserRule, "resume the rollout")
		} else if strategy.Type == workload.RollingUpdate {
			_, unavailable := controller.Fenceposts(strategy, a.set.Desired)
			more := intstr.FromInt32(int32(unavailable) + 1)
			if edited.Spec.Strategy.RollingUpdate == nil {
				edited.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{}
			}
			edited.Spec.Strategy.RollingUpdate.MaxUnavailable = &more
			a.editWorkload(edited, reason.LooserRule, "set maxUnavailable: "+more.String()+", so that an old pod goes first")
		}
	case *appsv1.DaemonSet:
		if surge, _ := controller.DaemonBudget(strategy, a.set.Desired); surge > 0 && strategy.Type == workload.RollingUpdate {
			edited := o.DeepCopy()
			edited.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: &zero, MaxUnavailable: &one}
			a.editWorkload(edited, reason.LooserRule, "set maxSurge: 0 and maxUnavailable: 1, so that a node's old pod goes first")
		}
	case *appsv1.StatefulSet:
		if strategy.Partition > 0 {
			edited := o.DeepCopy()
			*edited.Spec.UpdateStrategy.RollingUpdate.Partition = 0
			a.editWorkload(edited, reason.LooserRule, "set partition: 0")
		}
	}
}

// addReplica gives a budget a pod to spare.
func (a *adviser) addReplica() {
	if a.set == nil {
		return
	}
	more := int32(a.set.Desired + 1)
	summary := fmt.Sprintf("run %d replicas, so that the budget has one to spare", more)
	switch o := a.set.Object.(type) {
	case *appsv1.Deployment:
		edited := o.DeepCopy()
		edited.Spec.Replicas = &more
		a.editWorkload(edited, reason.MoreCapacity, summary)
	case *appsv1.StatefulSet:
		edited := o.DeepCopy()
		edited.Spec.Replicas = &more
		a.editWorkload(edited, reason.MoreCapacity, summary)
	}
}

// editWorkload offers a change to the workload's own settings, if that gets it to its end. To give
// up availability and still stall would be worse than to do nothing.
func (a *adviser) editWorkload(edited api.Object, kind reason.FixKind, summary string) {
	w, err := workload.ReadBuiltin(edited)
	if err != nil || a.base.Validate(w) != nil {
		return
	}
	s := a.base.Fork()
	s.Update(w)
	if x, ok := a.run(s); ok && x.done {
		a.offerEdit(a.set.Object, edited, Fix{Fix: reason.Fix{Kind: kind}, Live: a.isLive()}, summary, x)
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
	edited, summary := pdb.DeepCopy(), "set maxUnavailable: 1"
	if a.Blocked[0].Ready {
		one := intstr.FromInt32(1)
		edited.Spec.MinAvailable, edited.Spec.MaxUnavailable = nil, &one
	} else {
		always := policyv1.AlwaysAllow
		edited.Spec.UnhealthyPodEvictionPolicy, summary = &always, "set unhealthyPodEvictionPolicy: AlwaysAllow"
	}
	s := a.base.Fork()
	if s.Replace(edited) != nil {
		return
	}
	if x, ok := a.run(s); ok {
		a.offerEdit(pdb, edited, Fix{Fix: reason.Fix{Kind: reason.LooserRule}, Live: api.IsStored(pdb)}, summary+" in PodDisruptionBudget "+pdb.Name, x)
	}
}

func (a *adviser) offerEdit(before, after api.Object, f Fix, summary string, x score) {
	if edit, err := editOf(before, after, summary); err == nil {
		f.Edits = []reason.Edit{edit}
		a.offer(f, x)
	}
}

func editOf(before, after api.Object, summary string) (reason.Edit, error) {
	key := api.KeyOf(before)
	operations, err := patch.Diff(before, after)
	return reason.Edit{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Summary: summary, Patch: operations}, err
}
