package store

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
)

// NodeModel is a node with the objects that come with it, from which new nodes like it are made.
type NodeModel struct {
	*corev1.Node
	drivers object.Object
	slices  []*resourcev1.ResourceSlice
}

// SlicesByNode returns the ResourceSlices that are for one node.
func (s *Store) SlicesByNode() map[string][]*resourcev1.ResourceSlice {
	byNode := map[string][]*resourcev1.ResourceSlice{}
	for slice := range OfKind[resourcev1.ResourceSlice](&s.Objects, kinds.ResourceSlice) {
		if slice.Spec.NodeName != nil {
			byNode[*slice.Spec.NodeName] = append(byNode[*slice.Spec.NodeName], slice)
		}
	}
	return byNode
}

// Models returns the named nodes as models.
func (s *Store) Models(names ...string) []NodeModel {
	byNode := s.SlicesByNode()
	models := make([]NodeModel, len(names))
	for i, name := range names {
		models[i] = NodeModel{s.Nodes.Get(name), s.Objects.Get(object.Key{GroupKind: kinds.CSINode, Name: name}), byNode[name]}
	}
	return models
}

// EmptyCopy returns a node that is like the model, and in good order. Its name is the model's and a
// suffix, and no node of the store has it.
func (s *Store) EmptyCopy(model *corev1.Node, suffix string) *corev1.Node {
	node := &corev1.Node{Status: corev1.NodeStatus{Capacity: model.Status.Capacity, Allocatable: model.Status.Allocatable, NodeInfo: model.Status.NodeInfo}}
	for node.Name = model.Name + suffix; s.Nodes.Get(node.Name) != nil; {
		node.Name += "x"
	}
	node.Labels = maps.Clone(model.Labels)
	if _, ok := node.Labels[corev1.LabelHostname]; ok {
		node.Labels[corev1.LabelHostname] = node.Name
	}
	// These taints tell of the state that one node is in.
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(model.Spec.Taints), func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
	return node
}

// AddCopy adds a [Store.EmptyCopy] of a model with its drivers and devices, and returns it.
func (s *Store) AddCopy(model NodeModel, suffix string) (*corev1.Node, error) {
	node := s.EmptyCopy(model.Node, suffix)
	var companions []object.Object
	if model.drivers != nil {
		drivers, _ := model.drivers.DeepCopyObject().(object.Object) // It is of the same type.
		drivers.SetName(node.Name)
		companions = append(companions, drivers)
	}
	for _, given := range model.slices {
		slice := *given
		slice.Name, slice.Spec.Pool.Name, slice.Spec.NodeName = given.Name+"-"+node.Name, given.Spec.Pool.Name+"-"+node.Name, &node.Name
		companions = append(companions, &slice)
	}
	for _, o := range companions {
		if err := s.put(o); err != nil {
			return nil, err
		}
	}
	s.Pools.follow([]*corev1.Node{node}, nil)
	return node, s.AddNodes(node)
}
