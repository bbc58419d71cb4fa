package store

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// Objects holds all objects but the pods that controllers make.
type Objects struct {
	byKind cow.Map[schema.GroupKind, cow.Map[types.NamespacedName, Entry]]
	// webhooks holds those that fail closed, by the namespace of the Service that answers them.
	webhooks cow.Map[string, []webhook]
	// staleQuotas holds the quotas whose usage is still to be counted. They come sorted, as manifests do.
	staleQuotas []*corev1.ResourceQuota
}

// Entry is one object, with where it comes from.
type Entry struct {
	// Object is as the server stores it, and may have newer fields than our Go types.
	Object object.Object
	// Manifest is the last one that was applied to it, if any.
	Manifest object.Object
	// Dumped says that the real cluster has an object of its name.
	Dumped bool
}

// IsLive reports whether the real cluster has the object as it is, so that it can be patched there.
func (e Entry) IsLive() bool { return e.Dumped && e.Manifest == nil }

func (o *Objects) fork() Objects {
	return Objects{byKind: o.byKind.Fork(), webhooks: o.webhooks.Fork()}
}

// Entry returns that of a key. Its Object is nil if there is none.
func (o *Objects) Entry(key object.Key) Entry {
	if entries := o.byKind.Ref(key.GroupKind); entries != nil {
		return entries.Get(nameOf(key))
	}
	return Entry{}
}

func (o *Objects) edit(key object.Key) *Entry { return o.byKind.Edit(key.GroupKind).Edit(nameOf(key)) }

func (o *Objects) delete(key object.Key) { o.byKind.Edit(key.GroupKind).Delete(nameOf(key)) }

func nameOf(key object.Key) types.NamespacedName {
	return types.NamespacedName{Namespace: key.Namespace, Name: key.Name}
}

// Get returns the object with the key, or nil.
func (o *Objects) Get(key object.Key) object.Object { return o.Entry(key).Object }

// OfKind yields the objects of a kind that read as a *T.
func OfKind[T any](o *Objects, kind schema.GroupKind) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		entries := o.byKind.Get(kind)
		for _, e := range entries.All() {
			if typed, err := object.As[T](e.Object); err == nil && !yield(typed) {
				return
			}
		}
	}
}

// where yields the objects of the kinds that pass a test.
func (o *Objects) where(wanted func(schema.GroupKind) bool) iter.Seq[object.Object] {
	return func(yield func(object.Object) bool) {
		for kind, entries := range o.byKind.All() {
			if !wanted(kind) {
				continue
			}
			for _, e := range entries.All() {
				if !yield(e.Object) {
					return
				}
			}
		}
	}
}

// Typed returns the object with the key as a *T, or nil if there is none that reads as one.
func Typed[T any](o *Objects, key object.Key) (typed *T) {
	if stored := o.Get(key); stored != nil {
		typed, _ = object.As[T](stored) // It is nil with an error.
	}
	return typed
}

// Replace puts an edited object, which the store keeps, in the place of the one of its name. It is
// not for workloads: see [Workloads.Update].
func (s *Store) Replace(o object.Object) error {
	if err := s.change(o); err != nil {
		return err
	}
	return s.refresh()
}

// refresh follows the changes that are cheaper to follow together.
func (s *Store) refresh() error {
	s.Budgets.recount()
	return cmp.Or(s.countQuotas(), s.Pools.refresh())
}

// change is put for a store that is loaded, whose admission chain and controllers must follow.
func (s *Store) change(o object.Object) error {
	key := manifest.KeyOf(o)
	before := s.Objects.Get(key)
	if err := s.put(o); err != nil {
		return err
	}
	s.Changes.note(before, o)
	s.Work.Pending = true
	switch {
	case key.GroupKind == kinds.Node:
		s.Work.Nodes = append(s.Work.Nodes, key.Name)
	case configuresChain(key.GroupKind) && key.GroupKind != kinds.ResourceQuota:
		chain, err := s.Chain.With(o)
		if err != nil {
			return err
		}
		s.Chain = chain
	}
	return nil
}

// put stores an object that is no workload, unless it cannot be read.
func (s *Store) put(o object.Object) (err error) {
	key := manifest.KeyOf(o)
	s.Pools.stale = s.Pools.stale || key.GroupKind == kinds.Node || slices.Contains(karpenterKinds, key.GroupKind)
	switch key.GroupKind {
	case kinds.Node:
		o, err = s.setNode(o)
	case kinds.NodePool:
		err = s.Pools.set(o)
	case kinds.PodDisruptionBudget:
		err = s.Budgets.set(o)
	case kinds.ResourceQuota:
		err = s.setQuota(o)
	case kinds.HorizontalPodAutoscaler:
		err = s.Workloads.setAutoscaler(o)
	case kinds.PersistentVolumeClaim:
		o, err = s.Claims.set(o)
	case kinds.PersistentVolume:
		o, err = s.Claims.setVolume(o)
	case kinds.VolumeAttachment:
		err = s.Claims.setAttachment(o)
	default:
		err = cmp.Or(s.Objects.setWebhooks(o), s.schedulerSet(o))
	}
	if err == nil {
		s.Objects.edit(key).Object = o
	}
	return err
}

// schedulerSet shows the scheduler an object, if it watches the kind.
func (s *Store) schedulerSet(o object.Object) error {
	if !slices.Contains(schedulerKinds, manifest.KeyOf(o).GroupKind) {
		return nil
	}
	if err := s.Cluster.Set(o); !errors.Is(err, fit.ErrUnusedKind) {
		return err
	}
	return nil
}

// remove deletes an object that no part of the store holds, and refunds it.
func (s *Store) remove(key object.Key) {
	if o := s.Objects.Get(key); o != nil {
		s.Chain = s.Chain.Refund(o)
		s.Objects.delete(key)
	}
	s.Cluster.Delete(key.GroupKind, key.Namespace, key.Name)
}
