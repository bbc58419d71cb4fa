package trial

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// raiseQuota raises each quota by just what it refuses, for as long as one does.
func (a *adviser) raiseQuota() {
	s, raised := a.base.Fork(), map[string]bool{}
	if a.Rejection != nil && (!raise(s, &a.Rejection.Refusal, raised) || !a.reapply(s, a.Rejection.Manifest)) {
		return
	}
	if a.workload != nil && (len(raised) > 0 || a.workload.Refusal != nil) {
		s.Work.Workloads, s.Work.Pending = append(s.Work.Workloads, a.ID), true
		m := controller.New(a.ctx, s, controller.Options{Focused: true})
		for more := true; more; {
			if m.Run() != nil {
				return
			}
			// Once a pod waits, it is room that is short.
			w := s.Workloads.Get(a.ID)
			more = (w.Stuck() == nil || len(raised) == 0) && raise(s, w.Refusal, raised)
		}
	}
	f := Fix{Fix: reason.Fix{Kind: reason.MoreCapacity}}
	for _, name := range slices.Sorted(maps.Keys(raised)) {
		edit, err := advice.RaiseQuota(quotaIn(a.End, a.ID.Namespace, name), quotaIn(s, a.ID.Namespace, name).Spec.Hard)
		if err != nil {
			return
		}
		f.Edits = append(f.Edits, edit)
	}
	if len(f.Edits) > 0 {
		a.offer(f, a.run(s))
	}
}

func quotaIn(s *store.Store, namespace, name string) *corev1.ResourceQuota {
	return store.Typed[corev1.ResourceQuota](&s.Objects, object.Key{GroupKind: kinds.ResourceQuota, Namespace: namespace, Name: name})
}

// raise makes room under the quotas for what they have refused, and reports whether it raised any.
func raise(s *store.Store, refusal *store.Refusal, raised map[string]bool) (changed bool) {
	if refusal == nil || len(refusal.Objects) == 0 || !store.IsOverQuota(refusal.Err) {
		return false
	}
	charged := s.Chain
	for _, o := range refusal.Objects {
		charged = charged.Charge(o)
	}
	_, meta, _ := object.Identify(refusal.Objects[0]) // Admission has identified it.
	before := s.Chain.Quotas(meta.GetNamespace())
	for i, after := range charged.Quotas(meta.GetNamespace()) {
		edited := quotaIn(s, after.Namespace, after.Name).DeepCopy()
		short := false
		for name, hard := range edited.Spec.Hard {
			if needed := after.Status.Used[name]; amount.Compare(needed, hard) > 0 && amount.Compare(needed, before[i].Status.Used[name]) > 0 {
				edited.Spec.Hard[name], short = needed, true
			}
		}
		if short && s.Replace(edited) == nil {
			raised[after.Name], changed = true, true
		}
	}
	return changed
}
