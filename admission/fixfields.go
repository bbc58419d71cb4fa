package admission

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/internal/server/validate"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// correctName mends a typo in the name of the pod's class or account.
func (d *fixDraft) correctName(refusal *limits.Refusal) {
	edited, what := d.pod.DeepCopy(), "class"
	var name *string
	var known []string
	switch {
	case hasCode(refusal, reason.PriorityClassMissing):
		name, known = &edited.Spec.PriorityClassName, sortedNames(&d.chain.priorityClasses)
	case hasCode(refusal, reason.RuntimeClassMissing):
		name, known = edited.Spec.RuntimeClassName, sortedNames(&d.chain.runtimeClasses)
	case hasCode(refusal, reason.ServiceAccountMissing):
		name, what = &edited.Spec.ServiceAccountName, "ServiceAccount"
		for account := range d.chain.accounts.All() {
			if account.Namespace == namespaceOf(edited) {
				known = append(known, account.Name)
			}
		}
		slices.Sort(known)
	default:
		return
	}
	if i := slices.IndexFunc(known, func(meant string) bool { return advice.MeantValue("", *name, meant) }); i >= 0 {
		step := advice.Step{Text: fmt.Sprintf("correct the %s %s to %s", what, *name, known[i])}
		*name = known[i]
		d.editPod(edited, step)
	}
}

func (d *fixDraft) correctFields(*limits.Refusal) {
	var report validate.Report
	_, _ = d.chain.podBeforeQuota(d.pod, &report) // The report has the faults.
	edited := &corev1.Pod{}
	if edit, ok := editOf(report.Corrections); ok && patch.Replay(d.pod, edit.Patch, edited) == nil {
		d.editPod(edited, advice.Step{Text: edit.Summary})
	}
}

// editOf joins some corrections, if they are few enough for one fix.
func editOf(corrections []reason.Edit) (edit reason.Edit, ok bool) {
	var summaries []string
	for _, c := range corrections {
		if len(summaries) <= advice.MostSteps && !slices.Contains(summaries, c.Summary) {
			summaries, edit.Patch = append(summaries, c.Summary), append(edit.Patch, c.Patch...)
		}
	}
	edit.Summary = strings.Join(summaries, ", and ")
	return edit, len(summaries) > 0 && len(summaries) <= advice.MostSteps
}

// fixesFor returns the search for the fixes of an object that was refused. It keeps its own copies.
func (c *Chain) fixesFor(s *submission) func() []reason.Fix {
	if pod, isPod := s.object.(*corev1.Pod); isPod && s.old == nil && len(s.unknown) == 0 {
		pod = pod.DeepCopy()
		return func() []reason.Fix { return c.Fixes(pod, 1) }
	}
	edit, ok := editOf(s.Corrections)
	edited := &unstructured.Unstructured{}
	if !ok || patch.Replay(s.content, edit.Patch, &edited.Object) != nil {
		return nil
	}
	edited.SetGroupVersionKind(s.kind)
	edit.Kind, edit.Namespace, edit.Name = s.kind.Kind, s.object.GetNamespace(), s.object.GetName()
	old := withDefaults(s.old)
	return func() []reason.Fix {
		again, err := c.read(edited, old)
		if err != nil || c.admit(again) != nil {
			return nil
		}
		own := edit
		own.Patch = slices.Clone(edit.Patch)
		return []reason.Fix{{Edits: []reason.Edit{own}, Kind: reason.Correction}}
	}
}
