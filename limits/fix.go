package limits

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Fix returns what [Ranges.Repair] changes, as a sentence and a JSON patch of the pod as given. If the
// pod has [Slips], it corrects those first, so cpu: 500 under a max of 2 becomes 500m. The fix has no
// edits if the pod is admitted as it is. The errors are those of Repair.
//
// A fix that lowers a request has the kind [reason.SmallerRequest]. If the ranges leave the pod less
// than half of a request, or fewer devices, the fix states that as what it assumes, and
// admission.Chain.Fixes offers a wider range in its place.
func (r Ranges) Fix(pod *corev1.Pod) (reason.Fix, error) {
	d, err := r.draftOf(pod)
	if err != nil || d.verdict("") == nil {
		return reason.Fix{}, err
	}
	corrected, _ := advice.WithoutSlips(pod)
	meant := cmp.Or(corrected, pod)
	repaired, err := r.Repair(meant)
	if err != nil {
		return reason.Fix{}, err
	}
	edit, err := advice.PodEdit(pod, repaired, summarize(&pod.Spec, &repaired.Spec))
	if err != nil {
		return reason.Fix{}, err
	}
	fix := reason.Fix{Edits: []reason.Edit{edit}}
	fix.Kind, fix.Assumes = d.again(&meant.Spec).lossIn(d.again(&repaired.Spec))
	return fix, nil
}

// lossIn judges the requests that are lower in the repaired draft. Those that a range gave are not the
// author's to lose.
func (d *draft) lossIn(repaired *draft) (kind reason.FixKind, assumes string) {
	var starved []string
	for i, h := range d.holders {
		for _, e := range h.entries {
			was, now := amount.Of(e.name, e.request.quantity), amount.Of(e.name, repaired.holders[i].entry(e.name).request.quantity)
			if now >= was || e.request.rank() > 0 {
				continue
			}
			kind = reason.SmallerRequest
			// A max of 500Mi passes for half of 1Gi.
			if amount.Add(now, now/40) < advice.LeastKept(e.name, was) {
				starved = append(starved, string(e.name))
			}
		}
	}
	if starved == nil {
		return kind, ""
	}
	slices.Sort(starved)
	return kind, "the pod can work with so much less " + joinWithAnd(slices.Compact(starved))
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
