package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Apply takes objects, which the store keeps, as kubectl apply does. It returns the workloads among
// them. What the server would refuse is no error: a workload notes it, and another object gets a warning.
func (s *Store) Apply(ctx context.Context, manifests []api.Object) (applied []workload.ID, err error) {
	for _, manifest := range manifests {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		key := api.KeyOf(manifest)
		if !s.isWorkload(key.GroupKind) {
			if err := s.applyOther(manifest); err != nil {
				s.leaveOut(key, err)
			}
		} else if applied, err = s.applyWorkload(manifest, applied); err != nil {
			return nil, err
		}
		if err := s.checkReplicas(key); err != nil {
			return nil, err
		}
	}
	return applied, s.refresh()
}

// Replace puts an edited object, which the store keeps, in the place of the one of its name. It is
// not for workloads: see [Store.Update].
func (s *Store) Replace(o api.Object) error {
	if err := s.change(o); err != nil {
		return err
	}
	return s.refresh()
}

func (s *Store) refresh() error {
	s.indexBudgets()
	return s.refreshPlanner()
}

func (s *Store) applyOther(o api.Object) (err error) {
	key := api.KeyOf(o)
	if live := s.Object(key); live != nil {
		if o, err = api.Merge(live, o); err != nil {
			return err
		}
		return s.change(o)
	}
	if key.GroupKind == PersistentVolumeClaim {
		claim, err := api.As[corev1.PersistentVolumeClaim](o)
		if err != nil {
			return err
		}
		return s.CreateClaim(claim)
	}
	if err := s.Chain.Object(o); err != nil {
		return err
	}
	if err := s.change(o); err != nil {
		return err
	}
	s.Chain = s.Chain.Charge(o)
	return nil
}

// change is put for a store that is loaded, whose admission chain and controllers must follow.
func (s *Store) change(o api.Object) error {
	if err := s.put(o); err != nil {
		return err
	}
	key := api.KeyOf(o)
	s.Work.Pending = true
	switch {
	case key.GroupKind == Node:
		s.Work.Nodes = append(s.Work.Nodes, key.Name)
	case key.GroupKind == ResourceQuota:
		return s.setQuota(o)
	case slices.Contains(admissionKinds, key.GroupKind):
		chain, err := s.Chain.With(o)
		if err != nil {
			return err
		}
		s.Chain = chain
	}
	return nil
}

// put stores an object that is no workload, unless it is invalid.
func (s *Store) put(o api.Object) (err error) {
	key := api.KeyOf(o)
	s.pools.stale = s.pools.stale || key.GroupKind == Node || slices.Contains(karpenterKinds, key.GroupKind)
	switch key.GroupKind {
	case Node:
		return s.setNode(o)
	case NodePool:
		err = s.setPool(o)
	case PodDisruptionBudget:
		err = s.setBudget(o)
	case HorizontalPodAutoscaler:
		err = s.setAutoscaler(o)
	case LimitRange:
		err = validateRange(o)
	case VolumeAttachment:
		err = s.setAttachment(o)
	case PersistentVolume:
		return s.setVolume(o)
	default:
		err = s.schedulerSet(o)
		s.noteTemplate(o)
	}
	if err == nil {
		s.objects.Set(key, o)
	}
	return err
}

func validateRange(o api.Object) error {
	r, err := api.As[corev1.LimitRange](o)
	if err != nil {
		return err
	}
	return limits.ValidateRange(r).ToAggregate()
}

// schedulerSet shows the scheduler an object, if it watches the kind.
func (s *Store) schedulerSet(o api.Object) error {
	if !slices.Contains(schedulerKinds, api.KeyOf(o).GroupKind) {
		return nil
	}
	if err := s.Cluster.Set(o); !errors.Is(err, fit.ErrUnusedKind) {
		return err
	}
	return nil
}

// noteTemplate warns of an object of an unknown kind that seems to make pods.
func (s *Store) noteTemplate(o api.Object) {
	if path, found := workload.FindTemplate(o); found {
		s.warn(api.KeyOf(o), reason.Reason{Code: reason.NotChecked, Field: path, Subject: "the pods of this template, as the kind's controller is not known"})
	}
}

func (s *Store) applyWorkload(manifest api.Object, applied []workload.ID) ([]workload.ID, error) {
	key, merged := api.KeyOf(manifest), manifest
	live := s.Object(key)
	if key.GroupKind == workload.Pod {
		if p := s.Pod(types.NamespacedName{Namespace: key.Namespace, Name: key.Name}); p != nil {
			return append(applied, workload.ID{Key: key}), s.updatePod(p, manifest)
		}
	}
	var refusal error
	if live != nil {
		if merged, refusal = api.Merge(live, manifest); refusal != nil {
			merged = manifest
		}
	}
	workloads, err := s.Table.Read(merged)
	if err != nil {
		return nil, err
	}
	if refusal == nil {
		refusal = s.admitWorkloads(merged, workloads, live == nil)
	}
	for _, w := range workloads {
		applied = append(applied, w.ID)
		if refusal != nil {
			s.reject(w, refusal)
			continue
		}
		if live != nil && api.IsStored(live) {
			s.noteKept(manifest, w)
		}
		s.Update(w)
	}
	if refusal == nil {
		s.keepWorkload(merged, workloads)
	}
	return applied, nil
}

func (s *Store) admitWorkloads(o api.Object, workloads []*workload.Workload, isNew bool) error {
	for _, w := range workloads {
		if err := s.Validate(w); err != nil {
			return err
		}
	}
	if !isNew || api.KeyOf(o).GroupKind == workload.Pod {
		return nil
	}
	// Its pods show that it exists, and so is counted already.
	if slices.ContainsFunc(workloads, func(w *workload.Workload) bool { return s.Set(w.ID) != nil && s.Set(w.ID).IsImplied() }) {
		return nil
	}
	if err := s.Chain.Object(o); err != nil {
		return err
	}
	s.Chain = s.Chain.Charge(o)
	return nil
}

// Validate returns the server's refusal of a workload, as a new one or in place of the one of its name.
func (s *Store) Validate(w *workload.Workload) error {
	var old *workload.Workload
	if set := s.Set(w.ID); set != nil && set.Exists() {
		old = set.Workload
	}
	if faults := w.Validate(old); len(faults) > 0 {
		return apierrors.NewInvalid(w.GroupKind, w.Name, faults)
	}
	return nil
}

func (s *Store) reject(w *workload.Workload, err error) {
	set := s.EditSet(w.ID)
	isNew := set.Workload == nil || !set.Exists()
	if set.Rejected, set.Applied = (&Rejection{w, err, isNew}), true; isNew {
		set.Workload = w
		s.scale(w.ID)
	}
	s.Work.Sets = append(s.Work.Sets, w.ID)
}

// Update makes a valid workload the current version of the one of its name.
func (s *Store) Update(w *workload.Workload) {
	set := s.EditSet(w.ID)
	if set.Workload == nil {
		set.Workload = w
	}
	wasImplied := set.IsImplied()
	if wasImplied {
		set.Desired = 0 // It did not count towards the limit on replicas.
	}
	set.update(w)
	set.Applied, set.Started = true, false
	s.SetRefusal(w.ID, nil)
	s.scale(w.ID)
	if set = s.EditSet(w.ID); wasImplied {
		set.ScaledFor = set.Desired
	}
	s.pools.stale = s.pools.stale || w.GroupKind == workload.DaemonSet
	s.Work.Sets = append(s.Work.Sets, w.ID)
}

// keepWorkload stores the object of workloads that were taken. A part that it no longer has loses its pods.
func (s *Store) keepWorkload(o api.Object, workloads []*workload.Workload) {
	key := api.KeyOf(o)
	if key.GroupKind == workload.Pod {
		return
	}
	s.objects.Set(key, o)
	if !s.Table.Has(key.GroupKind) {
		// The scheduler reads only the selector, and has no default spread without a valid one.
		_ = s.schedulerSet(o)
		return
	}
	if len(workloads) == 0 {
		s.warn(key, reason.Reason{Code: reason.NotChecked, Field: "spec", Subject: "its pods, as it holds no template"})
	}
	var parts []workload.ID
	kept := map[workload.ID]bool{}
	for _, w := range workloads {
		parts, kept[w.ID] = append(parts, w.ID), true
	}
	for _, id := range s.parts.Get(key) {
		if !kept[id] {
			emptied := *s.Set(id).Workload
			emptied.Replicas = 0
			s.Update(&emptied)
		}
	}
	s.parts.Set(key, parts)
}

// noteKept warns where a rule that the author took out of the manifest stays in force.
func (s *Store) noteKept(manifest api.Object, merged *workload.Workload) {
	alone, err := workload.ReadBuiltin(manifest)
	if alone == nil || err != nil {
		return
	}
	written, kept := &alone.Template.Spec, &merged.Template.Spec
	for _, f := range []struct {
		name    string
		differs bool
	}{
		{"nodeSelector", len(kept.NodeSelector) > len(written.NodeSelector)},
		{"affinity", !equality.Semantic.DeepEqual(kept.Affinity, written.Affinity)},
		{"tolerations", len(kept.Tolerations) > len(written.Tolerations)},
		{"topologySpreadConstraints", len(kept.TopologySpreadConstraints) > len(written.TopologySpreadConstraints)},
		{"containers", len(kept.Containers) > len(written.Containers)},
	} {
		if f.differs {
			s.warn(merged.Key, reason.Reason{Code: reason.KeptByApply, Field: merged.TemplateField().Child("spec", f.name).String()})
		}
	}
}

// updatePod applies a manifest to a pod that exists, of which the server lets little change.
func (s *Store) updatePod(p *Pod, manifest api.Object) error {
	live, err := api.Copy(p.Object(), 0)
	if err != nil {
		return err
	}
	merged, err := api.Merge(live, manifest)
	if err != nil {
		return fmt.Errorf("%s: %w", api.KeyOf(manifest), err)
	}
	w, err := workload.ReadBuiltin(merged)
	if err != nil {
		return err
	}
	updated, _ := w.Object.(*corev1.Pod)
	next := *p
	if workload.MayUpdatePod(p.Object(), updated) {
		next.Admitted, next.Dumped = updated, true
	}
	if next.Owner == (workload.ID{}) || next.Owner == w.ID {
		next.Owner, next.Revision = w.ID, ""
	}
	s.Delete(p)
	s.sets.Set(w.ID, Set{Workload: w, Live: p.Dumped, Applied: true, Started: true})
	if next.Owner == w.ID {
		s.EditSet(w.ID).Desired = 1
	}
	if next.Admitted != updated {
		fault := field.Forbidden(field.NewPath("spec"), "pod updates may change only images, deadlines, tolerations and scheduling gates")
		s.reject(w, apierrors.NewInvalid(w.GroupKind, w.Name, field.ErrorList{fault}))
	}
	s.Restore(&next)
	s.Work.Pending = true
	return nil
}
