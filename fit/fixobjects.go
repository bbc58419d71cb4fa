package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// objectFixes tries the changes that the rules propose to objects other than the pod and the nodes.
func objectFixes(cycle *framework.Cycle, pod *corev1.Pod) (candidates []advice.Candidate) {
	for _, proposed := range cycle.ObjectFixes() {
		changed := cycle.Fork()
		refused := func(o runtime.Object) bool {
			kind, _, err := object.Identify(o)
			return err != nil || changed.SetObject(kind, o) != nil
		}
		if slices.ContainsFunc(proposed.Objects, refused) {
			continue
		}
		after := changed.Start(pod)
		after.Run()
		if after.Count > 0 {
			fix := reason.Fix{Edits: proposed.Edits, Outcome: reason.Outcome{Nodes: after.Count}, NotChecked: slices.Clone(after.Unchecked)}
			candidates = append(candidates, advice.Candidate{Fix: fix, Risk: proposed.Risk})
		}
		after.Done()
	}
	return candidates
}
