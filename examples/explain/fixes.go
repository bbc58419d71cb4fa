package main

import (
	"math"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/patch"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// fixesOfAKind is how many fixes are shown for the nodes, and how many for the pools.
const fixesOfAKind = 3

// fix is a [reason.Fix] whose edits are of the objects as written.
type fix struct {
	Summary string `json:"summary"`
	reason.Fix
	Commands []string `json:"commands"`
	Note     string   `json:"note,omitempty"`
}

func (w *world) admissionFixes(s *subject) []fix {
	repair, err := limits.Fix(s.written, w.ranges[s.GetNamespace()])
	if err != nil || len(repair.Edits) == 0 {
		return nil
	}
	return w.asWritten(s, []reason.Fix{repair})
}

func (w *world) placementFixes(s *subject, pod *corev1.Pod) []fix {
	// The fixes of its owner's template are the ones that last, but a DaemonSet's says nothing of one node.
	if s.owner != nil && !s.isDaemon() {
		return nil
	}
	fixes := w.asWritten(s, nil)
	slices.SortStableFunc(fixes, func(a, b fix) int { return cost(a) - cost(b) })
	return fixes
}

// cost merges two lists that are each in order. What lowers a request comes last.
func cost(f fix) (total int) {
	for _, e := range f.Edits {
		total++
		for _, op := range e.Patch {
			if strings.Contains(op.Path, "/resources") {
				return math.MaxInt16
			}
		}
	}
	return total
}

func (w *world) asWritten(s *subject, fixes []reason.Fix) []fix {
	var kept []fix
	for _, f := range fixes {
		if rebased, ok := w.rebase(s, f); ok && len(kept) < fixesOfAKind {
			kept = append(kept, rebased)
		}
	}
	return kept
}

// rebase moves a fix from the admitted pod to the subject. The library checked it against nodes or
// pools alone, so it is dropped if admission would now refuse the pod.
func (w *world) rebase(s *subject, original reason.Fix) (f fix, ok bool) {
	f = fix{Summary: original.String(), Fix: reason.Fix{Outcome: original.Outcome}, Commands: []string{}}
	for _, e := range original.Edits {
		if e.Kind == reason.KindPod {
			edited, err := replay(s.written, e.Patch)
			if err != nil || !w.accepts(s, edited) || unpins(s.written, edited) {
				return f, false
			}
			if e.Patch, err = patch.Diff(s.written, edited); err != nil || len(e.Patch) == 0 {
				return f, false
			}
			for i := range e.Patch {
				e.Patch[i].Path = s.TemplatePath + e.Patch[i].Path
			}
			e.Kind, e.Namespace, e.Name, f.Note = s.Kind, s.GetNamespace(), s.GetName(), s.patchNote()
		}
		f.Edits = append(f.Edits, e)
		if command := patchCommand(e); command != "" {
			f.Commands = append(f.Commands, command)
		}
	}
	return f, true
}

func (w *world) accepts(s *subject, edited *corev1.Pod) bool {
	admit := func(pod *corev1.Pod) (*corev1.Pod, error) { return w.admit(s, pod) }
	if isStored(edited) {
		admit = w.create
	}
	_, err := admit(edited)
	return err == nil
}

// unpins reports whether an edit would move a DaemonSet's pod from the node that it was made for.
func unpins(written, edited *corev1.Pod) bool {
	return daemonSetOf(written) != "" && !reflect.DeepEqual(written.Spec.Affinity, edited.Spec.Affinity)
}

// patchNote warns where the server would refuse the patch of a live object.
func (s *subject) patchNote() string {
	switch owner := metav1.GetControllerOfNoCopy(s.written); {
	case owner != nil:
		return "A live pod takes only new tolerations, and its successor will lack them: change the template behind " + owner.Kind + " " + owner.Name + "."
	case s.Kind == "Pod":
		return "A live pod takes only new tolerations; for anything else, change its manifest and create it again."
	case s.Kind == "Job":
		return "A live Job's template is fixed; change its manifest and create it again."
	}
	return ""
}
