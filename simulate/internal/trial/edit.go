package trial

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

var errNoFix = errors.New("the edit does not apply to the workload")

// keyOf returns that of the object which an edit changes.
func (a *adviser) keyOf(e reason.Edit) object.Key {
	if e.Kind == a.ID.Kind && e.Name == a.ID.Name {
		return a.ID.Key
	}
	key := object.Key{Namespace: e.Namespace, Name: e.Name}
	for _, kind := range store.Kinds(nil) {
		if kind.Kind == e.Kind {
			key.GroupKind = kind
		}
	}
	return key
}

// address says where to make a fix: in the cluster, in a manifest, or in the object that an operator goes by.
func (a *adviser) address(f *Fix) {
	f.Live = f.Note == "" && len(f.Edits)+len(f.Delete) > 0 && a.Rejection == nil
	f.Edits = append([]reason.Edit{}, f.Edits...)
	for i := range f.Edits {
		key := a.keyOf(f.Edits[i])
		e := a.Start.Objects.Entry(key)
		if key.GroupKind == kinds.Pod {
			f.Live = f.Live && a.workload.Dumped && !a.workload.Applied
			continue
		}
		f.Live = f.Live && e.IsLive()
		// A node is patched where it runs, and there a patch of its manifest could replace its whole spec.
		if e.Manifest != nil && a.Rejection == nil && key.GroupKind != kinds.Node {
			f.Edits[i].Patch = onManifest(e.Manifest, f.Edits[i].Patch)
		}
		if owner := ownerOf(e); owner != "" && key.GroupKind != kinds.Node {
			f.Edits, f.Live = []reason.Edit{}, false
			f.Note = fmt.Sprintf("Make this change in %s. It owns %s %s, and would undo an edit of that.", owner, key.Kind, key.Name)
			return
		}
	}
}

func ownerOf(e store.Entry) string {
	if !e.IsLive() {
		return ""
	}
	if owner, owned := workload.ControllerOf(e.Object); owned {
		return owner.Kind + " " + owner.Name
	}
	return ""
}

// onManifest turns a patch of a stored object into one of its manifest, which may lack what the patch changes.
func onManifest(m object.Object, operations []reason.Operation) []reason.Operation {
	written, err := manifest.Written(m)
	if err != nil {
		return operations
	}
	current := written
	for _, op := range operations {
		var next map[string]any
		err = patch.Replay(current, []reason.Operation{op}, &next)
		// A null takes away what the manifest never set.
		if op.Op == "remove" && err == nil && workload.Hash(next) == workload.Hash(current) {
			err = patch.Replay(current, []reason.Operation{{Op: "add", Path: op.Path, Value: json.RawMessage("null")}}, &next)
		}
		if err != nil {
			return operations
		}
		current = next
	}
	if rewritten, err := patch.Diff(written, current); err == nil && len(rewritten) > 0 {
		return rewritten
	}
	return operations
}

// editObject makes an edit of an object that is no workload.
func (a *adviser) editObject(s *store.Store, e reason.Edit) error {
	o := s.Objects.Get(a.keyOf(e))
	if o == nil || e.Kind == reason.KindNode && s.Pools.IsLaunched(e.Name) {
		return errNoFix
	}
	edited := &unstructured.Unstructured{}
	if err := patch.Replay(o, e.Patch, edited); err != nil {
		return err
	}
	return s.Replace(edited)
}

// tryEdit tries a change to an object that is no workload.
func (a *adviser) tryEdit(before, after object.Object, fix reason.Fix, summary string) {
	edit, err := editOf(before, after, summary)
	s := a.base.Fork()
	if err == nil && a.editObject(s, edit) == nil {
		fix.Edits = []reason.Edit{edit}
		a.offer(Fix{Fix: fix}, a.run(s))
	}
}

// tryWorkload offers a change to the workload's own settings, if that gets it to its end. To give
// up availability and still stall would be worse than to do nothing.
func (a *adviser) tryWorkload(edited object.Object, fix reason.Fix, summary string) {
	edit, err := editOf(a.workload.Object, edited, summary)
	if err != nil || a.base.Chain.CheckUpdate(a.workload.Object, edited).Err() != nil {
		return
	}
	spec, err := workload.ReadBuiltIn(edited)
	if err != nil {
		return
	}
	spec.PodGroup = a.workload.PodGroup
	s := a.base.Fork()
	s.Workloads.Update(spec)
	if t := a.run(s); t.done {
		fix.Edits = []reason.Edit{edit}
		a.offer(Fix{Fix: fix}, t)
	}
}

func editOf(before, after object.Object, summary string) (reason.Edit, error) {
	key := manifest.KeyOf(before)
	operations, err := patch.Diff(before, after)
	if err == nil && len(operations) == 0 {
		err = errNoFix
	}
	return reason.Edit{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Summary: summary, Patch: operations}, err
}
