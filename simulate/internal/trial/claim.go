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
	if claim := a.End.Claim(a.ID.Namespace, name); a.stuck == nil || claim == nil || a.End.IsLive(claim) {
		return -1
	}
	return slices.IndexFunc(a.set.Claims, func(template corev1.PersistentVolumeClaim) bool { return template.Name+"-"+a.stuck.Name == name })
}

// editClaimTemplate turns the edit of one pod's claim into one of its StatefulSet.
func (a *adviser) editClaimTemplate(s *store.Store, e *reason.Edit, f *Fix) error {
	i, w := a.claimTemplate(e.Name), *s.Set(a.ID).Workload
	w.Claims = slices.Clone(w.Claims)
	w.Claims[i] = corev1.PersistentVolumeClaim{}
	if err := patch.Replay(a.set.Claims[i], e.Patch, &w.Claims[i]); err != nil {
		return err
	}
	for _, p := range a.set.Pods() {
		s.UndoClaim(p.Namespace, w.Claims[i].Name+"-"+p.Name)
	}
	s.Update(&w)

	e.Summary = strings.Replace(e.Summary, e.Name, "template "+w.Claims[i].Name, 1)
	e.Kind, e.Name, e.Patch = w.Kind, w.Name, slices.Clone(e.Patch)
	for j := range e.Patch {
		e.Patch[j].Path = fmt.Sprintf("/spec/volumeClaimTemplates/%d%s", i, e.Patch[j].Path)
	}
	if f.Live = false; a.set.Live {
		f.Note = "A live StatefulSet's claim templates are fixed; delete it with --cascade=orphan, and create it again."
	}
	return nil
}
