package admission

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apilabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// applyRuntimeClass gives the pod the overhead, node selector and tolerations of its class.
func (c *Chain) applyRuntimeClass(pod *corev1.Pod) error {
	name := pod.Spec.RuntimeClassName
	if name == nil {
		return nil
	}
	class := c.runtimeClasses.Get(*name)
	switch {
	case class == nil && c.complete(kinds.RuntimeClass):
		return forbid(kinds.Pod, pod, fmt.Errorf("pod rejected: RuntimeClass %q not found", *name),
			reason.Reason{Code: reason.RuntimeClassMissing, Field: "spec.runtimeClassName", Subject: *name})
	case class == nil:
		return nil
	}
	if class.Overhead != nil {
		own, given := describe(pod.Spec.Overhead), describe(class.Overhead.PodFixed)
		if len(pod.Spec.Overhead) > 0 && !maps.EqualFunc(pod.Spec.Overhead, class.Overhead.PodFixed, sameWhenStored) {
			return forbid(kinds.Pod, pod, errors.New("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"), overheadConflict(own, given))
		}
		pod.Spec.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling == nil {
		return nil
	}
	pod.Spec.Tolerations = taint.Merge(pod.Spec.Tolerations, class.Scheduling.Tolerations)
	return mergeNodeSelector(pod, class.Scheduling.NodeSelector)
}

func mergeNodeSelector(pod *corev1.Pod, given map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if own, set := pod.Spec.NodeSelector[key]; set && own != given[key] {
			words := fmt.Errorf("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%[1]s] = %[3]s", key, given[key], own)
			return forbid(kinds.Pod, pod, words, reason.Reason{
				Code: reason.RuntimeClassConflict, Field: "spec.nodeSelector[" + key + "]", Subject: "selector for " + key, Want: given[key], Found: own,
			})
		}
	}
	if len(given) > 0 {
		pod.Spec.NodeSelector = apilabels.Merge(given, pod.Spec.NodeSelector)
	}
	return nil
}

// validateOverhead refuses an overhead that no class gave.
func (c *Chain) validateOverhead(pod *corev1.Pod) error {
	if name := pod.Spec.RuntimeClassName; name != nil {
		if class := c.runtimeClasses.Get(*name); class == nil || class.Overhead != nil {
			return nil
		}
	}
	if len(pod.Spec.Overhead) == 0 {
		return nil
	}
	return forbid(kinds.Pod, pod, errors.New("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"), overheadConflict(describe(pod.Spec.Overhead), ""))
}

func overheadConflict(own, given string) reason.Reason {
	return reason.Reason{Code: reason.RuntimeClassConflict, Field: "spec.overhead", Subject: "overhead", Want: cmp.Or(given, "none"), Found: own}
}

func sameWhenStored(a, b resource.Quantity) bool {
	return amount.Compare(amount.Rounded(a), amount.Rounded(b)) == 0
}

func describe(list corev1.ResourceList) string {
	var pairs []string
	for _, name := range resources.Names(list) {
		pairs = append(pairs, string(name)+"="+amount.Text(amount.Rounded(list[name])))
	}
	return strings.Join(pairs, ",")
}
