package store

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
)

// Node returns the node of that name, or nil.
func (s *Store) Node(name string) *corev1.Node { return s.nodes.Get(name) }

// Nodes returns every node, by name.
func (s *Store) Nodes() iter.Seq2[string, *corev1.Node] { return s.nodes.All() }

// NodeCount returns the number of nodes.
func (s *Store) NodeCount() int { return s.nodes.Len() }

// setNode adds or replaces a node. The scheduler gets it as given, which may hold newer fields.
func (s *Store) setNode(o api.Object) error {
	node, err := api.As[corev1.Node](o)
	if err != nil {
		return err
	}
	if node.Status.Allocatable == nil {
		node.Status.Allocatable, o = node.Status.Capacity, node
	}
	if _, ok := node.Status.Allocatable[corev1.ResourcePods]; !ok {
		s.warn(api.KeyOf(o), reason.Reason{Code: reason.NodeTakesNoPods})
	}
	if err := s.Cluster.Set(o); err != nil {
		return err
	}
	s.recountDaemons(s.Node(node.Name), node)
	s.nodes.Set(node.Name, node)
	s.objects.Set(api.KeyOf(o), o)
	return nil
}

// recountDaemons follows the change of a node. Nil stands for one that does not exist.
func (s *Store) recountDaemons(before, after *corev1.Node) {
	for id := range s.daemonSets.All() {
		switch was, is := s.Set(id).Daemon.ShouldRun(before), s.Set(id).Daemon.ShouldRun(after); {
		case is && !was:
			s.EditSet(id).Desired++
		case was && !is:
			s.EditSet(id).Desired--
		}
	}
}

// Cordon marks a node that exists as unschedulable.
func (s *Store) Cordon(name string) error {
	o, err := api.Copy(s.Object(api.Key{GroupKind: Node, Name: name}), 0)
	if err != nil {
		return err
	}
	switch o := o.(type) {
	case *corev1.Node:
		o.Spec.Unschedulable = true
	case *unstructured.Unstructured:
		err = unstructured.SetNestedField(o.Object, true, "spec", "unschedulable")
	}
	if err != nil {
		return err
	}
	return s.setNode(o)
}

// AddNodes adds nodes that have come up. Launched says that they count against their pool's limits
// from now on.
func (s *Store) AddNodes(nodes []*corev1.Node, launched bool) error {
	for _, node := range nodes {
		o, err := api.Copy(node, 0)
		if err != nil {
			return err
		}
		if err := s.setNode(o); err != nil {
			return err
		}
		s.Work.Nodes = append(s.Work.Nodes, node.Name)
	}
	if launched {
		s.pools.follow(nodes, nil)
	}
	return nil
}

// WithoutLaunched returns a fork for questions, not for controllers, that lacks the nodes which were
// only simulated. If the pod would fit there, as it may with fewer domains to spread over, it has them.
func (s *Store) WithoutLaunched(stuck *Pod) *Store {
	fork := s.Fork()
	for name := range s.pools.launched.All() {
		fork.nodes.Delete(name)
		fork.Cluster.DeleteNode(name)
	}
	if stuck != nil && s.pools.launched.Len() > 0 && fork.Cluster.Check(stuck.Object()).Count() > 0 {
		return s.Fork()
	}
	return fork
}

// IsLaunched reports whether a node was only simulated.
func (s *Store) IsLaunched(node string) bool { return s.pools.launched.Get(node) != nil }

// RemoveNodes takes away nodes that exist. Their pods are left for the controllers to collect.
func (s *Store) RemoveNodes(names []string) {
	var removed []*corev1.Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		s.Work.Leaving, s.Work.Nodes = append(s.Work.Leaving, s.PodsOn(name)...), append(s.Work.Nodes, name)
		removed = append(removed, s.Node(name))
		s.recountDaemons(s.Node(name), nil)
		s.nodes.Delete(name)
		s.objects.Delete(api.Key{GroupKind: Node, Name: name})
		s.Cluster.DeleteNode(name)
	}
	s.pools.follow(nil, removed)
}
