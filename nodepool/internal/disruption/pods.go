package disruption

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/taint"
)

const (
	doNotDisruptAnnotation = provision.Group + "/do-not-disrupt"
	costAnnotation         = provision.Group + "/disruption-cost"
	// These taints are on a node that Karpenter is draining, and on one that it is rebooting.
	disruptedTaintKey = provision.Group + "/disrupted"
	rebootingTaintKey = provision.Group + "/rebooting"
)

func podText(pod *corev1.Pod) string { return object.Name(pod.Namespace, pod.Name).String() }

func hasOwner(pod *corev1.Pod, apiVersion, kind string) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.APIVersion == apiVersion && o.Kind == kind })
}

func ofDaemonSet(pod *corev1.Pod) bool { return provision.DaemonSetOf(pod) != "" }

func isMirror(pod *corev1.Pod) bool { return hasOwner(pod, "v1", "Node") }

func isActive(pod *corev1.Pod) bool { return !podspec.Finished(pod) && pod.DeletionTimestamp == nil }

// needsNewPlace reports whether a pod comes back elsewhere when its node goes. A StatefulSet replaces
// a terminating pod only once it is gone, so that one is still to come.
func needsNewPlace(pod *corev1.Pod) bool {
	returns := isActive(pod) || pod.DeletionTimestamp != nil && hasOwner(pod, "apps/v1", "StatefulSet")
	return returns && !ofDaemonSet(pod) && !isMirror(pod)
}

// evictionCost is Karpenter's cost of evicting a pod: 1, moved by its priority and by its disruption
// cost, or else its deletion cost.
func evictionCost(pod *corev1.Pod) float64 {
	const annotationUnit, priorityUnit, most = 1 << 27, 1 << 25, 10
	disruptionCost := 1.0
	text, set := pod.Annotations[costAnnotation]
	if !set {
		text = cmp.Or(pod.Annotations[corev1.PodDeletionCost], "0")
	}
	if cost, err := strconv.ParseInt(text, 10, 32); err == nil {
		disruptionCost += float64(cost) / annotationUnit
	}
	disruptionCost += float64(podspec.Priority(pod)) / priorityUnit
	return min(max(disruptionCost, -most), most)
}

// lastEventOf returns when a pod was last bound, asked to stop, or finished, as far as it shows.
func lastEventOf(pod *corev1.Pod) time.Time {
	times := []time.Time{pod.CreationTimestamp.Time}
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled }); i >= 0 {
		times = append(times, pod.Status.Conditions[i].LastTransitionTime.Time)
	} else if pod.Status.StartTime != nil {
		times = append(times, pod.Status.StartTime.Time)
	}
	if deadline := pod.DeletionTimestamp; deadline != nil {
		grace := *cmp.Or(pod.DeletionGracePeriodSeconds, new(int64))
		times = append(times, time.Unix(deadline.Unix()-grace, 0))
	}
	for i := range pod.Status.ContainerStatuses {
		if end := pod.Status.ContainerStatuses[i].State.Terminated; end != nil && podspec.Finished(pod) {
			times = append(times, end.FinishedAt.Time)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// isProtected reads do-not-disrupt, which is "true" or a duration from the pod's start.
func isProtected(pod *corev1.Pod, now time.Time) bool {
	value, set := pod.Annotations[doNotDisruptAnnotation]
	if !set || value == "true" {
		return set
	}
	period, err := time.ParseDuration(value)
	return err == nil && period > 0 && (pod.Status.StartTime == nil || now.Sub(pod.Status.StartTime.Time) < period)
}

// evictionLimits says which pods may not be evicted.
type evictionLimits struct {
	now     time.Time
	budgets []policyv1.PodDisruptionBudget
	index   *selector.ReverseIndex[int]
}

func newEvictionLimits(ctx context.Context, budgets []policyv1.PodDisruptionBudget, now time.Time) (*evictionLimits, error) {
	l := &evictionLimits{now, budgets, selector.NewReverseIndex[int]()}
	for i := range untilDone(ctx, budgets) {
		name := object.Name(budgets[i].Namespace, budgets[i].Name)
		s, err := selector.FromLabelSelector(budgets[i].Spec.Selector)
		if err != nil {
			return nil, fmt.Errorf("PodDisruptionBudget %q: spec.selector: %w", name, err)
		}
		l.index.Set(i, name.Namespace, s)
	}
	return l, nil
}

// blocker returns why a pod keeps its node from going, or nil.
func (l *evictionLimits) blocker(pod *corev1.Pod) *reason.Reason {
	if !isActive(pod) {
		return nil
	}
	if isProtected(pod, l.now) {
		return &reason.Reason{
			Code: reason.DoNotDisrupt, Field: "metadata.annotations", Object: reason.KindPod + "/" + podText(pod),
			Subject: doNotDisruptAnnotation, Found: pod.Annotations[doNotDisruptAnnotation],
		}
	}
	// These go down with the node and are never evicted, so no budget is asked.
	if isMirror(pod) || taint.Tolerates(pod.Spec.Tolerations, corev1.Taint{Key: disruptedTaintKey, Effect: corev1.TaintEffectNoSchedule}) {
		return nil
	}
	switch matches := l.index.AppendMatches(nil, object.Namespace(pod.Namespace), pod.Labels); len(matches) {
	case 0:
		return nil
	case 1:
		return budgetBlocker(&l.budgets[matches[0]], pod)
	default:
		names := make([]string, len(matches))
		for i, match := range matches {
			names[i] = l.budgets[match].Name
		}
		slices.Sort(names)
		return &reason.Reason{Code: reason.SeveralDisruptionBudgets, Object: reason.KindPod + "/" + podText(pod), Found: machines.Some(names)}
	}
}

func budgetBlocker(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) *reason.Reason {
	unhealthy := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionFalse
	})
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	if budget.Status.DisruptionsAllowed > 0 || unhealthy && policy != nil && *policy == policyv1.AlwaysAllow {
		return nil
	}
	blocker := &reason.Reason{
		Code: reason.EvictionBlocked, Field: "status.disruptionsAllowed",
		Object: "PodDisruptionBudget/" + object.Name(budget.Namespace, budget.Name).String(), Found: podText(pod),
	}
	if budget.Status.ObservedGeneration == 0 && budget.Status.ExpectedPods == 0 {
		blocker.Source = "the budget has no status, which a cluster would fill in"
	}
	return blocker
}
