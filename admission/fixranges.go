package admission

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// repair takes the fix of the ranges, unless that would starve the pod.
func (d *fixDraft) repair(*limits.Refusal) {
	ranges, pod := d.chain.Ranges(d.pod.Namespace), d.pod
	if len(limits.Slips(pod)) > 0 {
		return // Repair would mend them where Fix corrects them.
	}
	fix, err := ranges.Fix(pod)
	if err != nil || len(fix.Edits) == 0 || fix.Assumes != "" {
		return
	}
	repaired, err := ranges.Repair(pod)
	if err == nil {
		d.editPod(repaired, advice.Step{Text: fix.Edits[0].Summary, Risk: advice.Risk{Kind: fix.Kind}})
	}
}

// raiseRanges lifts each max that the pod exceeds to what the pod has.
func (d *fixDraft) raiseRanges(refusal *limits.Refusal) {
	if len(limits.Slips(d.pod)) > 0 || !hasCode(refusal, reason.LimitAboveMaximum, reason.RequestAboveMaximum) {
		return
	}
	ranges := d.chain.namespace(d.pod.Namespace).limitRanges
	values := make([]corev1.LimitRange, len(ranges))
	for i, r := range ranges {
		values[i] = *r
	}
	highest := highestOf(limits.Default(&d.pod.Spec, values))
	for _, before := range ranges {
		after := before.DeepCopy()
		var changes []string
		// The stored range has its defaults written out, so they do not rise with its max.
		for i, item := range limits.DefaultRange(before).Spec.Limits {
			for _, name := range resources.Names(item.Max) {
				if needed := highest[item.Type][name]; amount.Compare(needed, item.Max[name]) > 0 {
					raised := &after.Spec.Limits[i]
					raised.Max[name], raised.Default, raised.DefaultRequest = needed, item.Default, item.DefaultRequest
					changes = append(changes, fmt.Sprintf("raise the %s max of %s from %s to %s", item.Type, name, amount.Text(item.Max[name]), amount.Text(needed)))
				}
			}
		}
		if operations, err := patch.Diff(before, after); err == nil {
			summary := fmt.Sprintf("in LimitRange %q, %s", after.Name, strings.Join(changes, " and "))
			d.editPolicy(after, reason.Edit{Kind: reason.KindLimitRange, Namespace: after.Namespace, Name: after.Name, Summary: summary, Patch: operations})
		}
	}
}

// highestOf returns the largest amounts that a range's max is compared with.
func highestOf(spec *corev1.PodSpec) map[corev1.LimitType]corev1.ResourceList {
	var ofContainers corev1.ResourceList
	for c := range resources.Containers(spec) {
		ofContainers = limits.Max(ofContainers, limits.Max(c.Resources.Requests, c.Resources.Limits))
	}
	pod, totals := &corev1.Pod{Spec: *spec}, resources.Totals{SkipOverhead: true}
	ofPod := limits.Max(totals.Of(pod, resources.Request), totals.Of(pod, resources.Limit))
	return map[corev1.LimitType]corev1.ResourceList{corev1.LimitTypeContainer: ofContainers, corev1.LimitTypePod: ofPod}
}
