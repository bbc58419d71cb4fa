package store

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// Nodes holds the nodes.
type Nodes struct {
	all cow.Map[string, *corev1.Node]
}

func (n *Nodes) fork() Nodes { return Nodes{n.all.Fork()} }

// Get returns the node of that name, or nil.
func (n *Nodes) Get(name string) *corev1.Node { return n.all.Get(name) }

// All yields every node, with its name.
func (n *Nodes) All() iter.Seq2[string, *corev1.Node] { return n.all.All() }

// Len returns the number of nodes.
func (n *Nodes) Len() int { return n.all.Len() }

// IsUnreachable reports whether the node's kubelet does not answer, so that its pods neither start nor
// stop. Once a node is tainted as out of service, its pods are removed without the kubelet.
func (n *Nodes) IsUnreachable(name string) bool {
	node := n.Get(name)
	if node == nil {
		return false
	}
	tainted := func(key string) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	}
	silent := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
	return (silent || tainted(corev1.TaintNodeUnreachable)) && !tainted(corev1.TaintNodeOutOfService)
}

func nodeKey(name string) object.Key { return object.Key{GroupKind: kinds.Node, Name: name} }

// setNode adds or replaces a node, and returns what to keep of it. The scheduler gets it as given, which
// may hold newer fields.
func (s *Store) setNode(o object.Object) (object.Object, error) {
	node, err := manifest.As[corev1.Node](o)
	if err != nil {
		return nil, err
	}
	if node.Status.Allocatable == nil {
		node.Status.Allocatable, o = node.Status.Capacity, node
	}
	if !resources.Has(node.Status.Allocatable, corev1.ResourcePods) {
		s.warn(nodeKey(node.Name), reason.Reason{Code: reason.NodeTakesNoPods})
	}
	if err := s.Cluster.Set(o); err != nil {
		return nil, err
	}
	s.Workloads.recountDaemons(s.Nodes.Get(node.Name), node)
	s.Nodes.all.Set(node.Name, node)
	return o, nil
}

// keepNode is setNode for a change that the pools need not be built again for.
func (s *Store) keepNode(o object.Object) error {
	o, err := s.setNode(o)
	if err == nil {
		s.Objects.edit(nodeKey(o.GetName())).Object = o
	}
	return err
}

// Cordon marks a node that exists as unschedulable.
func (s *Store) Cordon(name string) error {
	if node, typed := s.Objects.Get(nodeKey(name)).(*corev1.Node); typed {
		cordoned := *node
		cordoned.Spec.Unschedulable = true
		return s.keepNode(&cordoned)
	}
	cordoned, err := manifest.Unstructured(s.Objects.Get(nodeKey(name)))
	if err != nil {
		return err
	}
	return cmp.Or(unstructured.SetNestedField(cordoned.Object, true, "spec", "unschedulable"), s.keepNode(cordoned))
}

// AddNodes adds nodes that have come up, which the store keeps.
func (s *Store) AddNodes(nodes ...*corev1.Node) error {
	for _, node := range nodes {
		node.SetGroupVersionKind(kinds.Preferred(kinds.Node))
		if err := s.keepNode(node); err != nil {
			return err
		}
		s.Work.Nodes = append(s.Work.Nodes, node.Name)
	}
	return nil
}

// RemoveNodes takes away nodes that exist. Their pods are left for the controllers to collect.
func (s *Store) RemoveNodes(names ...string) {
	var removed []*corev1.Node
	for _, name := range names {
		s.Work.Leaving, s.Work.Nodes = append(s.Work.Leaving, s.PodsOn(name)...), append(s.Work.Nodes, name)
		removed = append(removed, s.Nodes.Get(name))
		s.Workloads.recountDaemons(s.Nodes.Get(name), nil)
		s.DeleteEnded(name)
		s.Nodes.all.Delete(name)
		s.Objects.delete(nodeKey(name))
		s.Cluster.DeleteNode(name)
	}
	s.Pools.follow(nil, removed)
}
