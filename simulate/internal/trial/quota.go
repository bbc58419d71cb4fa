package trial

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// raiseQuota raises each quota by just what it refuses, for as long as one does.
func (a *adviser) raiseQuota() {
	s := a.base.Fork()
	s.Work.Sets, s.Work.Pending = append(s.Work.Sets, a.ID), true
	m, raised := controller.NewFocused(s), map[string]*corev1.ResourceQuota{}
	for exceeded := exceededBy(a.set); len(exceeded) > 0; {
		if m.Run(a.ctx) != nil {
			return
		}
		set := s.Set(a.ID)
		if exceeded = exceededBy(set); set.Unplaced() > 0 && set.Bound+set.Misscheduled < set.Len() && len(raised) > 0 {
			break // It is room that is short now.
		}
		rejected := set.Rejected
		for _, r := range exceeded {
			if !a.raise(s, r, raised) {
				return
			}
		}
		if rejected != nil && len(exceeded) > 0 {
			s.Update(rejected.Workload)
		}
	}
	f := Fix{Fix: reason.Fix{Kind: reason.MoreCapacity}, Live: true}
	for _, name := range slices.Sorted(maps.Keys(raised)) {
		before, err := a.quota(a.End, name)
		if err != nil {
			return
		}
		edit, err := editOf(before, raised[name], describeRaise(before, raised[name]))
		if err != nil {
			return
		}
		f.Edits, f.Live = append(f.Edits, edit), f.Live && api.IsStored(before)
	}
	if len(f.Edits) > 0 {
		a.offer(f, a.score(s))
	}
}

func exceededBy(set *store.Set) []reason.Reason {
	return slices.DeleteFunc(reason.Of(set.Err()), func(r reason.Reason) bool { return r.Code != reason.QuotaExceeded })
}

func (a *adviser) quota(s *store.Store, name string) (*corev1.ResourceQuota, error) {
	o := s.Object(api.Key{GroupKind: store.ResourceQuota, Namespace: a.ID.Namespace, Name: name})
	if o == nil {
		return nil, fmt.Errorf("no ResourceQuota is named %s", name)
	}
	return api.As[corev1.ResourceQuota](o)
}

// raise makes room under one quota for what it has just refused.
func (a *adviser) raise(s *store.Store, r reason.Reason, raised map[string]*corev1.ResourceQuota) bool {
	name, counted := r.Object[strings.LastIndexByte(r.Object, '/')+1:], corev1.ResourceName(r.Subject)
	quota, err := a.quota(s, name)
	needed, parseErr := resource.ParseQuantity(r.Want)
	if err != nil || parseErr != nil {
		return false
	}
	for _, q := range s.Chain.Quotas(a.ID.Namespace) {
		if q.Name == name {
			needed.Add(q.Status.Used[counted])
		}
	}
	if needed.Cmp(quota.Spec.Hard[counted]) <= 0 {
		return false
	}
	raised[name] = quota.DeepCopy()
	raised[name].Spec.Hard[counted] = needed
	return s.Replace(raised[name]) == nil
}

func describeRaise(before, after *corev1.ResourceQuota) string {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(after.Spec.Hard)) {
		if from, to := before.Spec.Hard[name], after.Spec.Hard[name]; !from.Equal(to) {
			changes = append(changes, fmt.Sprintf("%s from %s to %s", name, &from, &to))
		}
	}
	return fmt.Sprintf("raise %s in ResourceQuota %s", strings.Join(changes, " and "), after.Name)
}
