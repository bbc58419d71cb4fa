package framework

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/demand"
	"github.com/kubematch/kubematch/internal/pod/podspec"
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
	podReaders, podIndexers, forkers []int

	profiles profiles
	cycles   *sync.Pool // a pointer, as the runtime's list of pools would keep the Config alive
}

// Complete reports whether an object of the kind that was not set does not exist.
func (c *Config) Complete(kind schema.GroupKind) bool { return slices.Contains(c.CompleteKinds, kind) }

// State is a [View] that can be written. It keeps no reference into the objects that it is given.
type State struct {
	View
	frozen atomic.Bool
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
		if _, forks := s.plugins[i].(Forker); forks {
			config.forkers = append(config.forkers, i)
		}
	}
	return s, s.resolveProfiles()
}

// SetNode adds or replaces a node. given is the object as the caller had it.
func (s *State) SetNode(node *corev1.Node, given runtime.Object) error {
	var kept []any
	for _, plugin := range s.plugins {
		if reader, ok := plugin.(NodeReader); ok {
			data, err := reader.ReadNode(node, given)
			if err != nil {
				return err
			}
			if data != nil {
				kept = append(kept, data)
			}
		}
	}
	s.putNode(node, kept, int32(newer.KubeletMinor(node)))
	return nil
}

// SupposeNode is [State.SetNode] for an edited [NodeInfo.Object]. What that leaves out stays as it is.
func (s *State) SupposeNode(node *corev1.Node) {
	old := cmp.Or(s.NodeNamed(node.Name), &NodeInfo{})
	s.putNode(node, old.data, old.kubelet)
}

func (s *State) putNode(node *corev1.Node, data []any, kubelet int32) {
	slot, found := s.Names.Slot(node.Name)
	if found {
		s.indexNode(s.Node(slot), false)
	} else {
		s.Names = s.Names.writable()
		slot = s.Names.slots.Add(node.Name)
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
	s.Names.slots.DeleteAt(slot)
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
	if s.counts != nil {
		s.counts.noteNode(n)
	}
	s.withNominees.Put(n.Slot, present && len(n.Nominees) > 0)
	for _, plugin := range s.plugins {
		if indexer, ok := plugin.(NodeIndexer); ok {
			indexer.IndexNode(n, present)
		}
	}
}

// readPod returns nil for a pod that takes up nothing.
func (s *State) readPod(pod *corev1.Pod, level newer.PodLevelStatus) *PodInfo {
	if pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" || podspec.Finished(pod) {
		return nil
	}
	p := newPodInfo(pod, demand.Running(pod, s.releaseOf(level), level))
	for _, i := range s.podReaders {
		if data := s.plugins[i].(PodReader).ReadPod(pod); data != nil {
			p.data = append(p.data, data)
		}
	}
	return p
}

// SetPod adds or replaces a pod, or removes it if it takes up nothing.
func (s *State) SetPod(pod *corev1.Pod, level newer.PodLevelStatus) {
	if pod.GenerateName != "" {
		pod = s.named(pod)
	}
	s.putPod(pod, level, nil)
}

// putPod lets a pod keep what it had reserved on its node, if taken is nil.
func (s *State) putPod(pod *corev1.Pod, level newer.PodLevelStatus, taken reservations) {
	p := s.readPod(pod, level)
	if p == nil {
		s.DeletePod(pod.Namespace, pod.Name)
		return
	}
	at := s.pods.Add(Key(pod.Namespace, pod.Name))
	old := *s.pods.RefAt(at)
	s.podLabels.Put(at, p.Namespace(), pod.Labels)
	*s.pods.EditAt(at) = p
	p.Labels, p.slot = s.podLabels.Row(at), NoSlot
	if old != nil {
		p.slot = old.slot
	}
	if taken == nil && old != nil && old.NodeName == pod.Spec.NodeName {
		taken = PodData[reservations](old)
	}
	if len(taken) > 0 {
		p.data = append(p.data, taken)
	}
	p.slot = s.SlotOf(p)
	if p.slot != NoSlot {
		p.NodeName = s.Names.At(p.slot) // the very same string compares faster
	}
	s.replace(old, p)
}

// named returns a pod that has no name with one of its own, as the API server would. No real name has a #.
func (s *State) named(pod *corev1.Pod) *corev1.Pod {
	if pod.Name != "" {
		return pod
	}
	s.generated++
	named := *pod
	named.Name = pod.GenerateName + "#" + strconv.Itoa(s.generated)
	return &named
}

// DeletePod removes a pod, if it is there.
func (s *State) DeletePod(namespace, name string) {
	at, found := s.pods.Index(Key(namespace, name))
	if !found {
		return
	}
	old := *s.pods.RefAt(at)
	s.podLabels.Remove(at)
	s.pods.DeleteAt(at)
	s.replace(old, nil)
}

// Lift takes one pod off its node, and puts back the one that was lifted before. p may be nil.
func (s *State) Lift(p *PodInfo) {
	back := s.lifted
	s.lifted = nil
	s.replace(p, back)
	s.lifted = p
}

// replace takes one pod off its node and puts another on its own. Either may be nil. The plugins are
// told afterwards, so that an update which leaves the load as it was moves nothing in their indexes.
func (s *State) replace(old, p *PodInfo) {
	if old == s.lifted {
		old, s.lifted = nil, nil
	}
	if old != nil {
		s.editHost(old).change(old, -1)
	}
	if p != nil {
		s.editHost(p).change(p, 1)
	}
	if old != nil {
		s.indexPod(old, false)
	}
	if p != nil {
		s.indexPod(p, true)
	}
}

func (s *State) editHost(p *PodInfo) *NodeInfo {
	if slot := s.SlotOf(p); slot != NoSlot {
		return s.nodes.Edit(slot).unshare()
	}
	n := s.absent.Edit(p.NodeName)
	n.Name, n.Slot = p.NodeName, NoSlot
	return n.unshare()
}

func (s *State) indexPod(p *PodInfo, present bool) {
	if s.counts != nil && !p.Nominated {
		s.counts.note(change{pod: p, bound: present})
	}
	n := s.editHost(p)
	for _, i := range s.podIndexers {
		s.plugins[i].(PodIndexer).IndexPod(p, n, present)
	}
	switch {
	case n.Slot == NoSlot && len(n.Pods)+len(n.Nominees) == 0:
		s.absent.Delete(n.Name)
	case n.Slot != NoSlot && p.Nominated:
		s.withNominees.Put(n.Slot, len(n.Nominees) > 0)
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
