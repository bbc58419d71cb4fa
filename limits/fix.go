package limits

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/patch"
	"github.com/kubematch/kubematch/internal/resources"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Fix returns what [Ranges.Repair] changes, as a sentence and a JSON patch of the pod as given. The fix has
// no edits if the pod is admitted as it is. The errors are those of Repair.
func (r Ranges) Fix(pod *corev1.Pod) (reason.Fix, error) {
	repaired, err := r.Repair(pod)
	if err != nil {
		return reason.Fix{}, err
	}
	operations, err := patch.Diff(pod, repaired)
	if err != nil || len(operations) == 0 {
		return reason.Fix{}, err
	}
	summary := summarize(&pod.Spec, &repaired.Spec)
	return reason.Fix{Edits: []reason.Edit{{Kind: reason.KindPod, Namespace: pod.Namespace, Name: pod.Name, Summary: summary, Patch: operations}}}, nil
}

// Fix is [Ranges.Fix] for one use of the ranges.
func Fix(pod *corev1.Pod, ranges []corev1.LimitRange) (reason.Fix, error) {
	return compileFor(namespaceOf(pod), ranges).Fix(pod)
}

func summarize(written, repaired *corev1.PodSpec) string {
	var parts []string
	for _, h := range newDraft(repaired, noRanges, release.Release{}).holders {
		var steps []string
		for _, name := range h.names(Request, Limit) {
			for _, side := range bothSides {
				if step := describeChange(side, name, side.of(h.in(written)), side.of(h.in(repaired))); step != "" {
					steps = append(steps, step)
				}
			}
		}
		if len(steps) > 0 {
			parts = append(parts, "in "+h.kind()+h.name+", "+joinWithAnd(steps))
		}
	}
	return strings.Join(parts, "; ")
}

func describeChange(side Side, name corev1.ResourceName, before, after corev1.ResourceList) string {
	if !resources.Has(after, name) {
		return ""
	}
	was, now := amount.Rounded(before[name]), amount.Rounded(after[name])
	switch {
	case !resources.Has(before, name):
		return fmt.Sprintf("set the %s %s to %s", name, side, amount.Text(now))
	case amount.Compare(now, was) > 0:
		return fmt.Sprintf("raise the %s %s from %s to %s", name, side, amount.Text(was), amount.Text(now))
	case amount.Compare(now, was) < 0:
		return fmt.Sprintf("lower the %s %s from %s to %s", name, side, amount.Text(was), amount.Text(now))
	}
	return ""
}

func joinWithAnd(items []string) string {
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}
