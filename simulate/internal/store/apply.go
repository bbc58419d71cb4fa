package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Applied is what became of some manifests.
type Applied struct {
	// Workloads holds those among them. Each notes its own refusal, and what was not checked.
	Workloads []workload.ID
	// Rejected and NotChecked are about the other objects.
	Rejected   []Rejection
	NotChecked []reason.Reason
}

// applier takes the manifests of one change.
type applier struct {
	Applied
	store  *Store
	server *dryrun.Server
}

// Apply takes manifests, which the store keeps, as kubectl apply or Helm does. It asks the server about
// each, unless that is nil. A refusal is no error.
func (s *Store) Apply(ctx context.Context, server *dryrun.Server, manifests ...object.Object) (Applied, error) {
	a := &applier{store: s, server: server}
	manifests = slices.SortedStableFunc(slices.Values(manifests), func(x, y object.Object) int { return s.stageOf(x) - s.stageOf(y) })
	for i, m := range manifests {
		if err := cmp.Or(ctx.Err(), a.apply(ctx, m), s.Workloads.checkReplicas(manifest.KeyOf(m))); err != nil {
			return Applied{}, err
		}
		if i+1 < len(manifests) && s.stageOf(manifests[i+1]) != s.stageOf(m) {
			if err := s.countQuotas(); err != nil {
				return Applied{}, err
			}
		}
	}
	return a.Applied, s.refresh()
}

// stageOf puts first what others are admitted by, as Helm does.
func (s *Store) stageOf(m object.Object) int {
	switch kind := manifest.KeyOf(m).GroupKind; {
	case kind == kinds.Namespace || kind == kinds.CustomResourceDefinition:
		return 0
	case kind.Group == admissionregistrationv1.GroupName:
		return 2
	case slices.Contains(admissionKinds, kind) || slices.Contains(describingKinds, kind):
		return 1
	case !s.Table.Reads(kind):
		return 3
	}
	return 4
}

// Forget deletes an object with its pods, so that a manifest of its name creates it anew.
func (s *Store) Forget(key object.Key) {
	for _, id := range s.Workloads.parts.Get(key) {
		s.Workloads.clear(id)
	}
	if key.GroupKind != kinds.Pod {
		s.remove(key)
		return
	}
	if id := (workload.ID{Key: key}); s.Workloads.Get(id) != nil {
		s.Workloads.clear(id)
	}
	if p := s.Pods.Get(nameOf(key)); p != nil {
		s.Delete(p)
	}
}

// live returns what a manifest of that name would update.
func (s *Store) live(key object.Key) Entry {
	e := s.Objects.Entry(key)
	if key.GroupKind != kinds.Pod {
		return e
	}
	p := s.Pods.Get(nameOf(key))
	if p == nil {
		return Entry{}
	}
	pod := *p.Object()
	pod.SetGroupVersionKind(kinds.Preferred(kinds.Pod))
	return Entry{Object: &pod, Manifest: e.Manifest, Dumped: p.Dumped}
}

func (a *applier) apply(ctx context.Context, m object.Object) error {
	s, key := a.store, manifest.KeyOf(m)
	r := request{manifest: m, live: s.live(key), Merged: manifest.Merged{Object: m}}
	if m.GetGenerateName() != "" && strings.HasPrefix(key.Name, m.GetGenerateName()) && !object.Stored(m) {
		r.generated = true
		s.warn(key, reason.Reason{Code: reason.InvalidField, Field: "metadata.generateName", Want: "kubectl apply takes no generateName, so use kubectl create"})
	}
	var answer answer
	switch isHook, replaces := manifest.Hook(m); {
	case r.live.Object == nil:
	case isHook && replaces:
		s.Forget(key)
		r.live, r.replaces = Entry{}, true
	case isHook:
		answer.rejection = &Rejection{Refusal: Refusal{Err: apierrors.NewAlreadyExists(kinds.Resource(key.GroupKind), key.Name)}}
	default:
		merged, err := manifest.Merge(r.live.Object, r.live.Manifest, m)
		if err != nil {
			answer.rejection, merged = &Rejection{Refusal: Refusal{Err: err}}, r.Merged
		}
		r.Merged = merged
	}
	if answer.rejection == nil {
		answer = a.admit(ctx, r)
	}
	if answer.rejection != nil {
		answer.rejection.Manifest, answer.stored = m, r.Object
	}
	if s.Table.Reads(key.GroupKind) {
		return a.takeWorkload(r, answer)
	}
	a.takeOther(r, answer)
	return nil
}

// takeOther stores an object that is no workload, or notes why not.
func (a *applier) takeOther(r request, answer answer) {
	s, key := a.store, manifest.KeyOf(r.manifest)
	if answer.rejection == nil {
		if err := s.storeOther(answer); err != nil {
			answer.rejection = &Rejection{Refusal: Refusal{Err: err}, Manifest: r.manifest}
		}
	}
	if answer.rejection != nil {
		a.Rejected = append(a.Rejected, *answer.rejection)
		s.warn(key, reason.Reason{Code: reason.ObjectRefused, Want: answer.rejection.Err.Error()})
		return
	}
	s.Objects.edit(key).Manifest = r.manifest
	specs, notChecked := workload.ReadOpaque(answer.stored)
	for _, spec := range specs {
		// Its own pods may hold the room and the quota that it needs.
		if r.live.Dumped {
			spec.Replicas, spec.Deferred = 0, true
		}
		s.Workloads.Update(spec)
		a.Workloads = append(a.Workloads, spec.ID)
	}
	if len(specs) > 0 || s.Workloads.parts.Ref(key) != nil {
		s.Workloads.setParts(key, specs)
	}
	a.NotChecked = append(a.NotChecked, slices.Concat(answer.notChecked, notChecked)...)
}

func (s *Store) storeOther(answer answer) error {
	o := answer.stored
	key := manifest.KeyOf(o)
	before := s.Objects.Get(key)
	if key.GroupKind == kinds.PersistentVolumeClaim && before == nil {
		claim, err := manifest.As[corev1.PersistentVolumeClaim](o)
		if err != nil {
			return err
		}
		if refusal := s.Claims.Create(claim); refusal != nil {
			return refusal.Err
		}
		return nil
	}
	if err := s.change(o); err != nil {
		return err
	}
	s.charge(before, answer)
	return nil
}

// charge lets the quotas count an object that was stored, in place of what they counted before, which may be nil.
func (s *Store) charge(before object.Object, answer answer) {
	switch {
	case before != nil:
		s.Chain = s.Chain.Charge(answer.stored).Refund(before)
	case !answer.exists:
		s.Chain = s.Chain.Charge(answer.stored)
	}
}

func (a *applier) takeWorkload(r request, answer answer) error {
	s, key := a.store, manifest.KeyOf(r.manifest)
	specs, err := s.Table.Read(answer.stored)
	if err != nil {
		return err
	}
	for _, spec := range specs {
		a.Workloads = append(a.Workloads, spec.ID)
		spec.NotChecked = slices.Concat(spec.NotChecked, answer.notChecked, s.NotListed(spec.Namespace, kinds.HorizontalPodAutoscaler))
		spec.Uncertain = append(spec.Uncertain, s.NotListed(spec.Namespace, key.GroupKind)...)
		switch {
		case key.GroupKind == kinds.Pod && r.live.Object != nil:
			s.updatePod(spec, answer.rejection)
		case answer.rejection != nil:
			s.Workloads.reject(spec, *answer.rejection)
		default:
			s.noteMerge(r, spec)
			s.Workloads.Update(spec)
		}
	}
	switch {
	case answer.rejection != nil && len(specs) == 0:
		a.Rejected = append(a.Rejected, *answer.rejection)
	case answer.rejection != nil:
	case key.GroupKind == kinds.Pod:
		*s.Objects.edit(key) = Entry{answer.stored, r.manifest, r.live.Dumped}
	default:
		s.charge(r.live.Object, answer)
		s.keepWorkload(Entry{answer.stored, r.manifest, r.live.Dumped}, specs)
		if len(specs) == 0 {
			a.NotChecked = append(a.NotChecked, workload.ID{Key: key}.Doubt("spec", "its pods, as it holds no template"))
		}
	}
	return nil
}

// keepWorkload stores the object of some workloads.
func (s *Store) keepWorkload(e Entry, specs []*workload.Spec) {
	key := manifest.KeyOf(e.Object)
	*s.Objects.edit(key) = e
	// The scheduler reads only the selector, and has no default spread without a valid one.
	_ = s.schedulerSet(e.Object)
	s.Workloads.setParts(key, specs)
}

// noteMerge tells where a placement rule that the manifest lacks stays in force, or is only taken to go.
func (s *Store) noteMerge(r request, merged *workload.Spec) {
	if !r.live.Dumped || merged.Custom {
		return
	}
	if r.Guessed {
		for _, path := range s.Workloads.Get(merged.ID).PlacementOnlyIn(merged) {
			merged.Uncertain = append(merged.Uncertain, merged.Doubt(path, "whether Helm removes what the manifest lacks here, which it does only if the chart had set it"))
		}
	}
	if alone, err := workload.ReadBuiltIn(r.manifest); err == nil {
		for _, path := range merged.PlacementOnlyIn(alone) {
			s.warn(merged.Key, reason.Reason{Code: reason.KeptByApply, Field: path})
		}
	}
}

// updatePod applies a manifest to a pod that exists, which from now on is a workload of its own if it has no other.
func (s *Store) updatePod(spec *workload.Spec, rejection *Rejection) {
	p := s.Pods.Get(nameOf(spec.Key))
	next, before := *p, s.Workloads.Get(spec.ID)
	if p.reduced {
		spec.Uncertain = append(spec.Uncertain, spec.Doubt("spec", "whether the stored pod, which is kept only in part, may change so"))
	}
	w := Workload{Spec: spec, Dumped: p.Dumped, Applied: true, Started: true}
	if before != nil {
		w.Dumped, w.PodsNotChecked = before.Dumped, before.PodsNotChecked
	}
	if rejection == nil {
		next.Admitted, next.Dumped = spec.Object.(*corev1.Pod), true
	}
	if p.Owner.IsZero() || p.Owner == spec.ID {
		next.Owner, next.Revision, w.Desired = spec.ID, "", 1
	}
	s.count(p, -1)
	*s.Workloads.Edit(spec.ID) = w
	if rejection != nil {
		s.Workloads.reject(spec, *rejection)
	}
	s.count(&next, 1)
	s.Cluster.SetPod(next.Object())
	s.Work.Pending = true
}
