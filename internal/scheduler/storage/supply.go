package storage

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/volume"
)

// Supply is the free volumes and the capacities of one class, filed by the nodes that can use them.
type Supply struct {
	volumes    offers[kindOfVolume]
	bySize     cow.Map[kindOfVolume, *sizeTree]
	capacities offers[*Capacity]
	keys       cow.Map[string, int] // the labels that tell nodes apart, with how many terms name each
}

// kindOfVolume is equal for volumes of a class that differ, to a claim, only in size and labels.
type kindOfVolume string

func kindOfFree(pv *corev1.PersistentVolume) kindOfVolume {
	spec := corev1.PersistentVolumeSpec{
		AccessModes: pv.Spec.AccessModes, VolumeMode: pv.Spec.VolumeMode, VolumeAttributesClassName: pv.Spec.VolumeAttributesClassName, NodeAffinity: pv.Spec.NodeAffinity,
	}
	encoded, _ := spec.Marshal() // has no failing case
	return kindOfVolume(encoded)
}

func (s *Supply) putVolume(v *Volume, present bool) {
	kind := kindOfFree(v.Object)
	before := s.bySize.Get(kind)
	after := before.put(v, present)
	s.bySize.Put(kind, after, after != nil)
	if before == nil || after == nil {
		putOffer(s, &s.volumes, kind, v.Nodes, present)
	}
}

type offers[T comparable] struct {
	filed   postings.Reverse[T]
	entries cow.Map[T, []*postings.Entry[T]]
}

// Fork returns a copy that shares s's storage.
func (s *Supply) Fork() Supply {
	return Supply{s.volumes.fork(), s.bySize.Fork(), s.capacities.fork(), s.keys.Fork()}
}

func (o *offers[T]) fork() offers[T] { return offers[T]{o.filed.Fork(), o.entries.Fork()} }

func putOffer[T comparable](s *Supply, o *offers[T], offer T, nodes Nodes, present bool) {
	if nodes == nil {
		nodes = Nodes{constraint.All(nil)}
	}
	for _, key := range nodes.AppendKeys(nil) {
		cow.Count(&s.keys, key, present)
	}
	if !present {
		for _, entry := range o.entries.Get(offer) {
			o.filed.Remove(entry)
		}
		o.entries.Delete(offer)
		return
	}
	entries := make([]*postings.Entry[T], len(nodes))
	for i, term := range nodes {
		entries[i] = o.filed.Add(offer, "", term)
	}
	o.entries.Set(offer, entries)
}

func (s *Store) editSupply(class string, edit func(*Supply)) {
	supply := s.supplies.Edit(class)
	edit(supply)
	if supply.volumes.entries.Len()+supply.capacities.entries.Len() == 0 {
		s.supplies.Delete(class)
	}
}

// putCapacity stores a capacity, or removes it for nil.
func (s *Store) putCapacity(key types.NamespacedName, c *Capacity) {
	s.indexCapacity(s.capacities.Get(key), false)
	s.capacities.Put(key, c, c != nil)
	s.indexCapacity(c, true)
}

func (s *Store) indexCapacity(c *Capacity, present bool) {
	if c != nil {
		s.editSupply(c.Object.StorageClassName, func(supply *Supply) {
			putOffer(supply, &supply.capacities, c, Nodes{constraint.Of(c.topology())}, present)
		})
	}
}

// topology matches nothing if it is invalid, as in the scheduler.
func (c *Capacity) topology() selector.Selector {
	nodes, _ := selector.FromLabelSelector(c.Object.NodeTopology)
	return nodes
}

// HasSupply reports whether any volume or capacity is there for a claim to choose from.
func (s *Store) HasSupply(claim *Claim) bool {
	return s.supplies.Ref(claim.Class) != nil || s.reserved.count(claim.Key()) > 0
}

// HasVolumes is [Store.HasSupply] for volumes alone.
func (s *Store) HasVolumes(claim *Claim) bool {
	supply := s.supplies.Ref(claim.Class)
	return supply != nil && supply.volumes.entries.Len() > 0 || s.reserved.count(claim.Key()) > 0
}

// Match returns the volume that the scheduler would bind to a claim on a node, or nil. It chooses among those
// of the claim's class that are not taken, and of equals takes the first by name.
func (s *Store) Match(claim *Claim, node *corev1.Node, taken func(*corev1.PersistentVolume) bool) *corev1.PersistentVolume {
	var candidates []*corev1.PersistentVolume
	for v := range s.reserved.of(claim.Key()) {
		if v.Class == claim.Class && !taken(v.Object) {
			candidates = append(candidates, v.Object)
		}
	}
	if supply := s.supplies.Ref(claim.Class); supply != nil {
		for _, kind := range supply.volumes.filed.AppendMatches(nil, "", node.Labels) {
			// Only the labels can make a larger volume suit where a smaller one of its kind does not.
			smallest := supply.bySize.Get(kind).first(storageIn(claim.Object.Spec.Resources.Requests), func(pv *corev1.PersistentVolume) bool {
				return !taken(pv) && (claim.Object.Spec.Selector == nil || volume.Suits(claim.Object, pv, node))
			})
			if smallest != nil {
				candidates = append(candidates, smallest)
			}
		}
	}
	slices.SortFunc(candidates, func(a, b *corev1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
	pv, _ := volume.Match(claim.Object, candidates, node)
	return pv
}

// Roomiest returns the capacity of a class that offers a node the largest volume, or nil.
func (s *Store) Roomiest(class string, labels map[string]string) *Capacity {
	supply := s.supplies.Ref(class)
	if supply == nil {
		return nil
	}
	found := supply.capacities.filed.AppendMatches(nil, "", labels)
	if len(found) == 0 {
		return nil
	}
	return slices.MinFunc(found, func(a, b *Capacity) int {
		return cmp.Or(cmp.Compare(b.Largest, a.Largest), cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
	})
}

// AppendKeys appends the node labels that bear on which volume a waiting claim can get.
func (s *Store) AppendKeys(keys []string, claim *Claim) []string {
	if supply := s.supplies.Ref(claim.Class); supply != nil {
		for key := range supply.keys.All() {
			keys = append(keys, key)
		}
	}
	for v := range s.reserved.of(claim.Key()) {
		keys = v.Nodes.AppendKeys(keys)
	}
	return s.Class(claim.Class).Nodes.AppendKeys(keys)
}

// AppendKeys appends the labels that the terms name.
func (n Nodes) AppendKeys(keys []string) []string {
	for _, term := range n {
		keys = slices.AppendSeq(keys, term.Keys())
	}
	return keys
}
