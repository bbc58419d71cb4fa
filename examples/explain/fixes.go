package main

import (
	"math"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/patch"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// Of an entry's fixes at least one is for the nodes and one for the pools, where both have any.
const (
	mostFixes    = 4
	fixesOfAKind = mostFixes - 1
)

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
	return w.asWritten(s, s.written, []reason.Fix{repair})
}

func (w *world) placementFixes(s *subject, pod *corev1.Pod) []fix {
	// The fixes of its owner's template are the ones that last, but a DaemonSet's says nothing of one node.
	if s.owner != nil && !s.isDaemon() {
		return nil
	}
	fixes := w.asWritten(s, pod, w.cluster.Fixes(pod))
	for _, f := range w.asWritten(s, pod, w.plannerFor(s).Fixes(pod)) {
		if !slices.ContainsFunc(fixes, f.repeats) {
			fixes = append(fixes, f)
		}
	}
	slices.SortStableFunc(fixes, func(a, b fix) int { return cost(a) - cost(b) })
	return fixes[:min(len(fixes), mostFixes)]
}

func (f fix) repeats(other fix) bool {
	return slices.EqualFunc(f.Edits, other.Edits, func(a, b reason.Edit) bool {
		return a.Kind == b.Kind && a.Name == b.Name && reflect.DeepEqual(a.Patch, b.Patch)
	})
}

// cost orders the fixes for nodes among those for pools. What lowers a request comes last.
func cost(f fix) (total int) {
	for _, e := range f.Edits {
		total += len(e.Patch)
		for _, op := range e.Patch {
			if strings.Contains(op.Path, "/resources") {
				return math.MaxInt16
			}
		}
	}
	return total
}

// asWritten turns the fixes that were found for a pod into those of its subject.
func (w *world) asWritten(s *subject, pod *corev1.Pod, fixes []reason.Fix) []fix {
	var kept []fix
	for _, f := range fixes {
		if rebased, ok := w.rebase(s, pod, f); ok && len(kept) < fixesOfAKind {
			kept = append(kept, rebased)
		}
	}
	return kept
}

func (w *world) rebase(s *subject, pod *corev1.Pod, original reason.Fix) (f fix, ok bool) {
	f = fix{Summary: original.String(), Fix: reason.Fix{Outcome: original.Outcome}, Commands: []string{}}
	for _, e := range original.Edits {
		if e.Kind == reason.KindPod {
			edited, err := replay(s.written, e.Patch)
			if err != nil || !s.mayBecome(edited) {
				return f, false
			}
			admitted, err := w.readmit(s, edited)
			if err != nil || pod != s.written && !asksAsChecked(admitted, pod, e.Patch) {
				return f, false
			}
			// No machine is bought for a pod that the edit lets onto a node.
			if nodes := w.cluster.Check(admitted).Count(); nodes > 0 && f.Outcome.Pool != "" {
				if f.Outcome = (reason.Outcome{Nodes: nodes}); len(original.Edits) > 1 {
					return f, false
				}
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

// readmit admits even a stored pod anew, since it is its successor that would have the edit.
func (w *world) readmit(s *subject, edited *corev1.Pod) (*corev1.Pod, error) {
	if isStored(edited) {
		return w.create(edited)
	}
	return w.admit(s, edited)
}

// asksAsChecked reports whether the edited pod, once admitted, asks for what the library checked.
// Defaults and matchLabelKeys can bring back what a fix took away.
func asksAsChecked(admitted, pod *corev1.Pod, fix []reason.Operation) bool {
	checked, err := replay(pod, fix)
	same := equality.Semantic.DeepEqual
	return err == nil && same(limits.PodRequests(admitted), limits.PodRequests(checked)) &&
		same(admitted.Spec.Affinity, checked.Spec.Affinity) && same(admitted.Spec.TopologySpreadConstraints, checked.Spec.TopologySpreadConstraints)
}

// mayBecome rules out a template that its selector would miss, and a DaemonSet's pod that would
// leave the node that it was made for.
func (s *subject) mayBecome(edited *corev1.Pod) bool {
	if own, err := selector.FromLabelSelector(s.Selector); err == nil && own.Matches(s.written.Labels) && !own.Matches(edited.Labels) {
		return false
	}
	return daemonSetOf(s.written) == "" || equality.Semantic.DeepEqual(s.written.Spec.Affinity, edited.Spec.Affinity)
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
