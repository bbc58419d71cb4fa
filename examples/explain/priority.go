package main

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/podspec"
	"github.com/kubematch/kubematch/selector"
)

func (w *world) addClasses(classes []*schedulingv1.PriorityClass) {
	for _, class := range classes {
		w.classes = append(w.classes, *class)
	}
}

// learnClasses adds the classes that stored pods attest, since a dump seldom holds the objects.
func (w *world) learnClasses(pods []*corev1.Pod) {
	known := map[string]bool{"": true}
	for _, class := range w.classes {
		known[class.Name] = true
	}
	for _, pod := range pods {
		if spec := &pod.Spec; isStored(pod) && spec.Priority != nil && !known[spec.PriorityClassName] {
			class := schedulingv1.PriorityClass{Value: *spec.Priority, PreemptionPolicy: spec.PreemptionPolicy}
			class.Name, known[spec.PriorityClassName] = spec.PriorityClassName, true
			w.classes = append(w.classes, class)
		}
	}
}

// setPriority completes a stored pod from which the number was cut.
func (w *world) setPriority(pod *corev1.Pod) {
	if pod.Spec.Priority != nil || pod.Spec.PriorityClassName == "" {
		return
	}
	if resolved, err := fit.ResolvePriority(pod, w.classes); err == nil {
		*pod = *resolved
	}
}

// addBudgets does the disruption controller's work for those that have no status yet.
func (w *world) addBudgets(budgets []*policyv1.PodDisruptionBudget) {
	var running *selector.Index[*corev1.Pod]
	for _, b := range budgets {
		pods, err := selector.FromLabelSelector(b.Spec.Selector)
		if s := b.Status; err == nil && s.ObservedGeneration == 0 && s.ExpectedPods == 0 && s.DisruptionsAllowed == 0 {
			if running == nil {
				running = w.indexRunningPods()
			}
			b.Status.DisruptionsAllowed, err = disruptionsAllowed(&b.Spec, running.Count(b.Namespace, pods))
		}
		if err != nil {
			w.warn(objectRef{"PodDisruptionBudget", b.Namespace, b.Name}, "left out, as the server would refuse it: %v", err)
			continue
		}
		w.budgets = append(w.budgets, *b)
	}
}

func (w *world) indexRunningPods() *selector.Index[*corev1.Pod] {
	index := selector.NewIndex[*corev1.Pod]()
	for _, pod := range w.pods {
		if pod.Spec.NodeName != "" && !podspec.Finished(pod) && pod.DeletionTimestamp == nil {
			index.Set(pod, pod.Namespace, pod.Labels)
		}
	}
	return index
}

// disruptionsAllowed takes the running pods to be healthy, and to be all that are expected.
func disruptionsAllowed(spec *policyv1.PodDisruptionBudgetSpec, running int) (allowed int32, err error) {
	var n int
	switch {
	case spec.MaxUnavailable != nil:
		n, err = intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, running, true)
	case spec.MinAvailable != nil:
		n, err = intstr.GetScaledValueFromIntOrPercent(spec.MinAvailable, running, true)
		n = running - n
	}
	return int32(max(0, min(n, running))), err
}
