package admission

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/fix/advice"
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
	if len(limits.Slips(d.pod)) > 0 {
		return
	}
	for _, before := range d.chain.namespace(d.pod.Namespace).limitRanges {
		// The stored range has its defaults written out, so they do not rise with its max.
		stored := limits.DefaultRange(before)
		after := before.DeepCopy()
		var changes []string
		for i, item := range stored.Spec.Limits {
			for _, name := range resources.Names(item.Max) {
				needed, exceeded := highestAbove(refusal, "LimitRange/"+before.Namespace+"/"+before.Name, item.Type, name)
				if exceeded {
					raised := &after.Spec.Limits[i]
					raised.Max[name], raised.Default, raised.DefaultRequest = needed, item.Default, item.DefaultRequest
					changes = append(changes, fmt.Sprintf("raise the %s max of %s from %s to %s", item.Type, name, amount.Text(item.Max[name]), amount.Text(needed)))
				}
			}
		}
		editPolicy(d, reason.KindLimitRange, before, after, changes)
	}
}

// highestAbove returns the largest amount that the refusal found above one max of a range.
func highestAbove(refusal *limits.Refusal, object string, of corev1.LimitType, name corev1.ResourceName) (highest resource.Quantity, found bool) {
	for _, v := range refusal.Violations {
		broken := corev1.LimitTypePod
		if strings.HasPrefix(v.Field, "spec.containers[") || strings.HasPrefix(v.Field, "spec.initContainers[") {
			broken = corev1.LimitTypeContainer
		}
		q, err := amount.Parse(v.Found)
		above := v.Code == reason.LimitAboveMaximum || v.Code == reason.RequestAboveMaximum
		if above && err == nil && v.Object == object && v.Subject == string(name) && broken == of && amount.Compare(q, highest) > 0 {
			highest, found = q, true
		}
	}
	return highest, found
}
