package limits

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/patch"
	"github.com/kubematch/kubematch/reason"
)

// Fix returns what [Repair] changes, as a sentence and a JSON patch of the pod as given. The fix has
// no edits if the pod is admitted as it is. The errors are those of Repair.
func Fix(pod *corev1.Pod, ranges []corev1.LimitRange) (reason.Fix, error) {
	repaired, err := Repair(pod, ranges)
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

func summarize(written, repaired *corev1.PodSpec) string {
	var parts []string
	for _, h := range holdersOf(repaired) {
		var steps []string
		for _, name := range namesIn(h.list(Request), h.list(Limit)) {
			for _, side := range bothSides() {
				if step := describeChange(side, name, *side.in(h.in(written)), h.list(side)); step != "" {
					steps = append(steps, step)
				}
			}
		}
		if len(steps) > 0 {
			parts = append(parts, "in "+h.String()+", "+joinWithAnd(steps))
		}
	}
	return strings.Join(parts, "; ")
}

func describeChange(side Side, name corev1.ResourceName, before, after corev1.ResourceList) string {
	if !has(after, name) {
		return ""
	}
	was, now := rounded(before[name]), rounded(after[name])
	switch {
	case !has(before, name):
		return fmt.Sprintf("set the %s %s to %s", name, side, text(now))
	case compare(now, was) > 0:
		return fmt.Sprintf("raise the %s %s from %s to %s", name, side, text(was), text(now))
	case compare(now, was) < 0:
		return fmt.Sprintf("lower the %s %s from %s to %s", name, side, text(was), text(now))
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
