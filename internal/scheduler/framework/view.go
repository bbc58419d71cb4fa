package framework

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/release"
)

// View is a cluster at one moment: nodes in slots from 0 on, pods, namespaces, and the plugins with their
// indexes. Its methods only read, so it is what a plugin gets. See [State] for those that write.
type View struct {
	*Config
	// Release is the one given, or else that of the newest kubelet.
	Release    release.Release
	kubelets   cow.Map[int32, int] // the number of nodes of each minor version, if no release is given
	Names      *Names
	NodeLabels postings.Table

	nodes        cow.Vector[NodeInfo]
	absent       cow.Map[string, NodeInfo] // the hosts of pods whose node is not set
	withNominees postings.Set

	pods        cow.Map[types.NamespacedName, *PodInfo]
	groups      cow.Map[GroupID, LabelGroup]
	groupLabels postings.Table // by the positions of groups
	// lifted is a pod that is off its node. It is left in pods, which costs far more to change.
	lifted *PodInfo
	// generated counts the names that were made up for pods.
	generated int

	namespaces cow.Map[string, map[string]string]
	plugins    []Plugin
}

// Fork returns a copy to write to, in constant time. s must not be written while that is in use.
func (s *View) Fork() *State {
	fork := &State{View: View{
		Config: s.Config, Release: s.Release, kubelets: s.kubelets.Fork(), Names: s.Names.Share(), NodeLabels: s.NodeLabels.Fork(),
		nodes: s.nodes.Fork(), absent: s.absent.Fork(), withNominees: s.withNominees.Fork(),
		pods: s.pods.Fork(), groups: s.groups.Fork(), groupLabels: s.groupLabels.Fork(), lifted: s.lifted, generated: s.generated,
		namespaces: s.namespaces.Fork(), plugins: slices.Clone(s.plugins),
	}}
	for _, i := range s.forkers {
		fork.plugins[i] = s.plugins[i].(Forker).Fork()
	}
	return fork
}

// PluginOf returns the first plugin of a type in a State or a Cycle, or the zero T.
func PluginOf[T any](in interface{ view() *View }) T { return firstOf[T](in.view().plugins) }

// ProviderOf returns the plugin that provides a resource, or nil.
func (s *View) ProviderOf(name corev1.ResourceName) ResourceProvider {
	for _, i := range s.providers {
		if provider := s.plugins[i].(ResourceProvider); provider.Provides(name) {
			return provider
		}
	}
	return nil
}

func (s *View) view() *View { return s }

// Node returns the node in a slot.
func (s *View) Node(slot int) *NodeInfo { return s.nodes.Ref(slot) }

// NodeNamed returns the node of that name, or nil.
func (s *View) NodeNamed(name string) *NodeInfo {
	if slot, found := s.Names.Slot(name); found {
		return s.Node(slot)
	}
	return nil
}

// SlotOf returns the slot of a pod's node, or [NoSlot].
func (s *View) SlotOf(p *PodInfo) int { return s.Names.SlotNear(p.NodeName, p.slot) }

// PodsOn returns the pods that are bound to a node, set or not, sorted.
func (s *View) PodsOn(name string) []*PodInfo {
	n := s.NodeNamed(name)
	if n == nil {
		n = s.absent.Ref(name)
	}
	if n == nil {
		return nil
	}
	return slices.SortedFunc(slices.Values(n.Pods), (*PodInfo).Compare)
}

// KnowsNamespace reports whether a namespace has no labels beyond those of [View.NamespaceLabels].
func (s *View) KnowsNamespace(name string) bool {
	return s.namespaces.Ref(name) != nil || s.Complete(kinds.Namespace)
}

// NamespaceLabels returns a map that must not be changed.
func (s *View) NamespaceLabels(name string) map[string]string {
	if labels, ok := s.namespaces.Lookup(name); ok {
		return labels
	}
	return map[string]string{corev1.LabelMetadataName: name}
}
