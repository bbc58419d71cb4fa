package trial

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// addReplica gives a budget a pod to spare, unless the replicas would share a disk, or may fail.
func (a *adviser) addReplica() {
	w := a.workload
	if w == nil || a.Blocked[0].Terminating || w.Revision(w.Current).Failure != nil {
		return
	}
	if _, disk := a.End.Claims.Holder(a.Blocked[0]); disk != nil && w.GroupKind != kinds.StatefulSet {
		return
	}
	more, fix := int32(w.Desired+1), reason.Fix{Kind: reason.MoreCapacity}
	if w.Desired == 1 && w.GroupKind == kinds.StatefulSet {
		fix.Assumes = "the application can run as several"
	}
	// An autoscaler would undo a change of the workload's own replicas.
	if key, scaled := a.End.Workloads.Autoscaler(a.ID); scaled {
		hpa := store.Typed[autoscalingv2.HorizontalPodAutoscaler](&a.End.Objects, key)
		edited := hpa.DeepCopy()
		edited.Spec.MinReplicas, edited.Spec.MaxReplicas = &more, max(hpa.Spec.MaxReplicas, more)
		a.tryEdit(hpa, edited, fix, fmt.Sprintf("set minReplicas: %d in HorizontalPodAutoscaler %s, so that the budget has one to spare", more, hpa.Name))
		return
	}
	summary := fmt.Sprintf("run %d replicas, so that the budget has one to spare", more)
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		edited := o.DeepCopy()
		edited.Spec.Replicas = &more
		a.tryWorkload(edited, fix, summary)
	case *appsv1.StatefulSet:
		edited := o.DeepCopy()
		edited.Spec.Replicas = &more
		a.tryWorkload(edited, fix, summary)
	}
}

// blockingBudget returns the one budget that keeps the first pod, or nil.
func (a *adviser) blockingBudget() (*policyv1.PodDisruptionBudget, store.BudgetStatus) {
	e := a.End.Budgets.CheckEviction(a.Blocked[0])
	if len(e.Budgets) != 1 {
		return nil, store.BudgetStatus{}
	}
	return store.Typed[policyv1.PodDisruptionBudget](&a.End.Objects, e.Budgets[0]), e.Status
}

// narrowBudget keeps a budget from selecting the pods whose owner has no scale.
func (a *adviser) narrowBudget() {
	pdb, status := a.blockingBudget()
	if status.Unscalable.IsZero() || status.Unscalable == a.ID || a.workload == nil {
		return
	}
	edited := pdb.DeepCopy()
	narrower := edited.Spec.Selector
	if own := a.workload.Selector; status.Unscalable.RunsToCompletion() {
		narrower.MatchExpressions = append(narrower.MatchExpressions, metav1.LabelSelectorRequirement{Key: jobNameLabel, Operator: metav1.LabelSelectorOpDoesNotExist})
	} else if own != nil {
		narrower.MatchLabels = labels.Merge(narrower.MatchLabels, own.MatchLabels)
	}
	summary := fmt.Sprintf("narrow the selector of PodDisruptionBudget %s, so that it leaves out the pods of %s %s", pdb.Name, status.Unscalable.Kind, status.Unscalable.Name)
	a.tryEdit(pdb, edited, reason.Fix{Kind: reason.Correction}, summary)
}

// loosenBudget lets the budget that blocks a drain spare one pod.
func (a *adviser) loosenBudget() {
	pdb, _ := a.blockingBudget()
	if pdb == nil {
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
	a.tryEdit(pdb, edited, fix, summary+" in PodDisruptionBudget "+pdb.Name)
}

// jobNameLabel is the older of a Job's two labels for its name, which its pods have in every release.
const jobNameLabel = "job-name"
