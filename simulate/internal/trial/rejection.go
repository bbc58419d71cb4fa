package trial

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// reapply applies a manifest to a store, and reports whether the server takes it.
func (a *adviser) reapply(s *store.Store, m object.Object) bool {
	applied, err := s.Apply(a.ctx, nil, m)
	return err == nil && len(applied.Rejected) == 0 && (a.workload == nil || s.Workloads.Get(a.ID).Rejected == nil)
}

// correctManifest offers admission's corrections of a manifest's fields. They are needed whatever else is.
func (a *adviser) correctManifest() {
	if a.Rejection.Fixes == nil {
		return
	}
	for _, fix := range a.Rejection.Fixes() {
		s, edited := a.base.Fork(), &unstructured.Unstructured{}
		edit := &fix.Edits[0]
		edit.Patch = onManifest(a.Rejection.Manifest, edit.Patch)
		if patch.Replay(a.Rejection.Manifest, edit.Patch, edited) != nil || !a.reapply(s, edited) {
			continue
		}
		if t := a.run(s); t.manager != nil {
			a.keep(Fix{Fix: fix}, t.score)
		}
	}
}

// recreate is for a workload that the server would create as written, but not change so.
func (a *adviser) recreate() {
	if a.workload == nil || a.Rejection.New || len(a.found) > 0 {
		return
	}
	s := a.base.Fork()
	s.Forget(a.ID.Key)
	if !a.reapply(s, a.Rejection.Manifest) {
		return
	}
	f := Fix{Summary: fmt.Sprintf("delete the %s %s first", a.ID.Kind, a.ID.Name), Recreate: true, Fix: reason.Fix{Kind: reason.LooserRule}}
	switch {
	case a.ID.GroupKind == kinds.StatefulSet:
		f.Note = "With --cascade=orphan its pods run on, and the new StatefulSet takes them over."
	case a.workload.Running > 0:
		f.Assumes = "it may be down for a moment"
		f.Summary += ", if " + f.Assumes + ", or give the new one another name"
	default:
		f.Summary += ", or give the new one another name"
	}
	if t := a.run(s); t.manager != nil {
		a.keep(f, t.score)
	}
}
