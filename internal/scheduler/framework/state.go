package framework

import (
	"cmp"
	"errors"
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/taint"
)

// Config is what stays the same for a cluster and its clones.
type Config struct {
	// GivenRelease is the caller's, and may be zero. An index must go by it, as [View.Release] can change.
	GivenRelease  release.Release
	Taints        taint.Option
	CompleteKinds []schema.GroupKind
	// Registry has the plugins in their default order. An extension takes the place of the one of its
	// name, or else comes last.
	Registry, Extensions []Registration
	Profiles             []ProfileSpec

	// These positions in Registry spare each pod and each fork a look at every plugin.
	podReaders, podIndexers, forkers, providers []int

	profiles profiles
	seed     maphash.Seed // of each [GroupID]
	cycles   *sync.Pool   // a pointer, as the runtime's list of pools would keep the Config alive
}

// Complete reports whether an object of the kind that was not set does not exist.
func (c *Config) Complete(kind schema.GroupKind) bool { return slices.Contains(c.CompleteKinds, kind) }

// State is a [View] that can be written. It keeps no reference into the objects that it is given.
type State struct {
	View
	frozen atomic.Bool
	// borrowers is the number of long queries that read it outside the lock.
	borrowers atomic.Int32
	encoder   specEncoder
	// bound spares each Bind the allocation of a pod. It is empty between calls.
	bound *corev1.Pod
}

// NewState returns an empty cluster, and keeps the config.
func NewState(config *Config) (*State, error) {
	for _, extension := range config.Extensions {
		at := slices.IndexFunc(config.Registry, func(r Registration) bool { return r.Name == extension.Name })
		if at < 0 {
			config.Registry = append(config.Registry, extension)
		} else {
			config.Registry[at] = extension
		}
	}
	config.seed = maphash.MakeSeed()
	config.cycles = &sync.Pool{New: func() any { return new(Cycle) }}
	s := &State{View: View{Config: config, Release: config.GivenRelease, Names: &Names{}, NodeLabels: postings.Table{Ladders: true}}}
	for i, r := range config.Registry {
		s.plugins = append(s.plugins, r.New(config))
		if _, reads := s.plugins[i].(PodReader); reads {
			config.podReaders = append(config.podReaders, i)
		}
		if _, indexes := s.plugins[i].(PodIndexer); indexes {
			config.podIndexers = append(config.podIndexers, i)
		}
		if _, provides := s.plugins[i].(ResourceProvider); provides {
			config.providers = append(config.providers, i)
		}
		if _, forks := s.plugins[i].(Forker); forks {
			config.forkers = append(config.forkers, i)
		}
	}
	return s, s.resolveProfiles()
}

// SetNode adds or replaces a node. given is the object as the caller had it.
func (s *State) SetNode(node *corev1.Node, given runtime.Object) error {
	var kept []any
	stored := cmp.Or(s.NodeNamed(node.Name), &noNode)
	for _, plugin := range s.plugins {
		if reader, ok := plugin.(NodeReader); ok {
			data, err := reader.ReadNode(node, given, stored)
			if err != nil {
				return err
			}
			if data != nil {
				kept = append(kept, data)
			}
		}
	}
	kubelet := int32(newer.KubeletMinor(node))
	// Most events of an informer change nothing that the scheduler reads.
	if stored == &noNode || !stored.describes(node) || !reflect.DeepEqual(stored.data, kept) || s.NoRelease() && stored.kubelet != kubelet {
		s.putNode(node, kept, kubelet)
	}
	return nil
}

var noNode NodeInfo

// SupposeNode is [State.SetNode] for an edited [NodeInfo.Object]. What that leaves out stays as it is.
func (s *State) SupposeNode(node *corev1.Node) {
	old := cmp.Or(s.NodeNamed(node.Name), &noNode)
	s.putNode(node, old.data, old.kubelet)
}

func (s *State) putNode(node *corev1.Node, data []any, kubelet int32) {
	slot, found := s.Names.Slot(node.Name)
	if found {
		s.indexNode(s.Node(slot), false)
	} else {
		s.Names = s.Names.writable()
		slot = s.Names.add(node.Name)
		waiting := s.absent.Get(node.Name)
		s.nodes.Append(waiting.Fork())
		s.absent.Delete(node.Name)
	}
	s.NodeLabels.Put(slot, "", node.Labels)
	n := s.nodes.Edit(slot)
	n.Name, n.Slot, n.Labels, n.data = s.Names.At(slot), slot, s.NodeLabels.Row(slot), data
	n.describe(node)
	s.changeKubelet(n, kubelet)
	s.indexNode(n, true)
}

// DeleteNode removes a node, and moves the last one into its slot. Its pods are kept.
func (s *State) DeleteNode(name string) {
	slot, found := s.Names.Slot(name)
	if !found {
		return
	}
	gone, last := s.Node(slot).Fork(), s.nodes.Len()-1
	s.indexNode(&gone, false)
	s.changeKubelet(&gone, 0)
	if slot != last {
		s.indexNode(s.Node(last), false)
	}
	s.Names = s.Names.writable()
	s.Names.delete(slot)
	s.NodeLabels.Remove(slot)
	s.nodes.SwapDelete(slot)
	if slot != last {
		moved := s.nodes.Edit(slot)
		moved.Slot = slot
		s.indexNode(moved, true)
	}
	if len(gone.Pods)+len(gone.Nominees) > 0 {
		gone.Slot, gone.Labels, gone.data = NoSlot, nil, nil
		gone.describe(&corev1.Node{})
		s.absent.Set(name, gone)
	}
}

func (s *State) indexNode(n *NodeInfo, present bool) {
	s.putHost(n, present)
	s.withNominees.Put(n.Slot, present && len(n.Nominees) > 0)
	for _, plugin := range s.plugins {
		if indexer, ok := plugin.(NodeIndexer); ok {
			indexer.IndexNode(n, present)
		}
	}
}

// SetNamespace records a namespace's labels.
func (s *State) SetNamespace(namespace *corev1.Namespace) {
	labels := make(map[string]string, len(namespace.Labels)+1)
	maps.Copy(labels, namespace.Labels)
	labels[corev1.LabelMetadataName] = namespace.Name
	s.namespaces.Set(namespace.Name, labels)
}

// DeleteNamespace forgets them.
func (s *State) DeleteNamespace(name string) { s.namespaces.Delete(name) }

// Readers returns the plugins that read a kind of object.
func (s *State) Readers(kind schema.GroupKind) (readers []ObjectIndexer) {
	for _, plugin := range s.plugins {
		if indexer, ok := plugin.(ObjectIndexer); ok && slices.Contains(indexer.Kinds(), kind) {
			readers = append(readers, indexer)
		}
	}
	return readers
}

// SetObject gives an object to the plugins that read its kind.
func (s *State) SetObject(kind schema.GroupKind, object runtime.Object) error {
	var errs []error
	for _, reader := range s.Readers(kind) {
		errs = append(errs, reader.Set(kind, object))
	}
	return errors.Join(errs...)
}
