package trial

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// claimTemplate returns the index of the template from which the stuck pod's claim would be made, or
// -1 if there is none, or the cluster has the claim already.
func (a *adviser) claimTemplate(name string) int {
	if a.stuck == nil || a.End.Claims.Get(a.ID.Namespace, name) == nil || a.End.Claims.IsDumped(a.ID.Namespace, name) {
		return -1
	}
	return slices.IndexFunc(a.workload.Claims, func(template corev1.PersistentVolumeClaim) bool { return template.Name+"-"+a.stuck.Name == name })
}

// editClaimTemplate turns the edit of one pod's claim into one of its StatefulSet.
func (a *adviser) editClaimTemplate(s *store.Store, e *reason.Edit, f *Fix) error {
	i, spec := a.claimTemplate(e.Name), *s.Workloads.Get(a.ID).Spec
	spec.Claims = slices.Clone(spec.Claims)
	spec.Claims[i] = corev1.PersistentVolumeClaim{}
	if err := patch.Replay(a.workload.Claims[i], e.Patch, &spec.Claims[i]); err != nil {
		return err
	}
	for _, p := range a.workload.Pods() {
		s.Claims.Undo(p.Namespace, spec.Claims[i].Name+"-"+p.Name)
	}
	s.Workloads.Update(&spec)
	e.Summary = strings.Replace(e.Summary, e.Name, "template "+spec.Claims[i].Name, 1)
	e.Kind, e.Name, e.Patch = spec.Kind, spec.Name, slices.Clone(e.Patch)
	for j := range e.Patch {
		e.Patch[j].Path = fmt.Sprintf("/spec/volumeClaimTemplates/%d%s", i, e.Patch[j].Path)
	}
	if a.workload.Dumped {
		f.Note = "A live StatefulSet's claim templates are fixed; delete it with --cascade=orphan, and create it again."
	}
	return nil
}

// freeVolume lets a new claim have the Released volume that an earlier claim of its name had.
func (a *adviser) freeVolume() {
	if a.stuck == nil {
		return
	}
	for claim := range a.End.Claims.Of(a.stuck) {
		pv := a.End.Claims.Volume(claim.Spec.VolumeName)
		if pv == nil || pv.Status.Phase != corev1.VolumeReleased || pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.Name != claim.Name {
			continue
		}
		edited := pv.DeepCopy()
		edited.Spec.ClaimRef.UID, edited.Spec.ClaimRef.ResourceVersion = "", ""
		a.base.Work.Claims = append(a.base.Work.Claims, claim)
		a.tryEdit(pv, edited, reason.Fix{Kind: reason.Correction}, "remove the deleted claim's UID from the claimRef of PersistentVolume "+pv.Name)
	}
}
