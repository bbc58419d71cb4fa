package framework

import (
	"cmp"
	"math"
	"math/bits"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/demand"
)

// NoSlot marks a node that is known only as the host of some pods.
const NoSlot = -1

// NodeInfo is a node and its load. A pointer to one is valid until its [State] is next written.
type NodeInfo struct {
	Standard [demand.StandardCount]Resource
	// Scored is the pods' cpu and memory as [demand.Demand.Scored] has them.
	Scored  [2]Sum
	Scalars []Scalar // sorted by name
	MaxPods int64

	Name          string
	Slot          int
	Labels        postings.Row
	Taints        []corev1.Taint
	Unschedulable bool

	Pods, Nominees []*PodInfo

	shared  bool  // with another State, so the slices are copied before they change
	kubelet int32 // its minor version, if that counts
	data    []any
}

// Resource is the state of one resource on one node.
type Resource struct {
	Allocatable int64
	Requested   Sum
}

// Free is 0 on an overcommitted node. It stays below the largest int64, so that a request that
// saturated never fits.
func (r Resource) Free() int64 {
	return min(max(r.Allocatable-r.Requested.Value(), 0), math.MaxInt64-1)
}

// Scalar is a resource that not every node has.
type Scalar struct {
	Resource
	Name corev1.ResourceName
	// Listed is whether the node's allocatable has it, if only as 0.
	Listed bool
}

// Sum is a total of amounts that are not negative. It has 128 bits, so that taking a huge amount out
// again restores the exact rest, which a saturating int64 would have lost.
type Sum struct{ high, low uint64 }

func (s *Sum) add(units int64, sign int) {
	var carry uint64
	if sign > 0 {
		s.low, carry = bits.Add64(s.low, uint64(units), 0)
		s.high += carry
	} else {
		s.low, carry = bits.Sub64(s.low, uint64(units), 0)
		s.high -= carry
	}
}

// Value saturates at the largest int64.
func (s Sum) Value() int64 {
	if s.high != 0 || s.low > math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(s.low)
}

// NodeData returns what a [NodeReader] kept of the node, by its type, or the zero T.
func NodeData[T any](n *NodeInfo) T { return firstOf[T](n.data) }

func firstOf[T any, E any](all []E) (first T) {
	for _, element := range all {
		if found, ok := any(element).(T); ok {
			return found
		}
	}
	return first
}

// Fork returns a copy that shares n's storage.
func (n *NodeInfo) Fork() NodeInfo {
	fork := *n
	fork.shared = true
	return fork
}

func (n *NodeInfo) unshare() *NodeInfo {
	if n.shared {
		n.Scalars, n.Pods, n.Nominees, n.shared = slices.Clone(n.Scalars), slices.Clone(n.Pods), slices.Clone(n.Nominees), false
	}
	return n
}

// copyFrom makes n a copy of other, in the memory that n has.
func (n *NodeInfo) copyFrom(other *NodeInfo) {
	scalars, pods := n.Scalars[:0], n.Pods[:0]
	*n = *other
	n.Scalars, n.Pods = scalars, pods
	n.Scalars, n.Pods = append(n.Scalars, other.Scalars...), append(n.Pods, other.Pods...)
}

// Resource returns the state of a resource, which is zero for one that the node knows nothing of.
func (n *NodeInfo) Resource(name corev1.ResourceName) Resource {
	for i := range n.Standard {
		if name == demand.StandardName(i) {
			return n.Standard[i]
		}
	}
	return n.Scalar(name).Resource
}

// Scalar is [NodeInfo.Resource] for a resource that is not a standard one.
func (n *NodeInfo) Scalar(name corev1.ResourceName) Scalar {
	if at, found := n.findScalar(name); found {
		return n.Scalars[at]
	}
	return Scalar{Name: name}
}

func (n *NodeInfo) findScalar(name corev1.ResourceName) (int, bool) {
	return slices.BinarySearchFunc(n.Scalars, name, func(s Scalar, name corev1.ResourceName) int { return cmp.Compare(s.Name, name) })
}

func (n *NodeInfo) editScalar(name corev1.ResourceName) *Scalar {
	at, found := n.findScalar(name)
	if !found {
		n.Scalars = slices.Insert(n.Scalars, at, Scalar{Name: name})
	}
	return &n.Scalars[at]
}

func (n *NodeInfo) dropUnusedScalars() {
	n.Scalars = slices.DeleteFunc(n.Scalars, func(s Scalar) bool { return s == Scalar{Name: s.Name} })
}

// describe takes over what the object says, but for its labels.
func (n *NodeInfo) describe(node *corev1.Node) {
	n.Unschedulable = node.Spec.Unschedulable
	n.Taints = slices.Clone(node.Spec.Taints)
	for i := range n.Taints {
		n.Taints[i].TimeAdded = n.Taints[i].TimeAdded.DeepCopy()
	}
	allocatable := node.Status.Allocatable
	if allocatable == nil {
		allocatable = node.Status.Capacity // the API server's default
	}
	n.MaxPods = amount.Of(corev1.ResourcePods, allocatable[corev1.ResourcePods])
	for i := range n.Standard {
		n.Standard[i].Allocatable = amount.Of(demand.StandardName(i), allocatable[demand.StandardName(i)])
	}
	scalars := make([]Scalar, 0, len(n.Scalars))
	for name, q := range allocatable {
		if demand.IsScalar(name) {
			scalars = append(scalars, Scalar{Resource{amount.Of(name, q), n.Scalar(name).Requested}, name, true})
		}
	}
	for _, s := range n.Scalars {
		if _, listed := allocatable[s.Name]; !listed && s.Requested != (Sum{}) {
			scalars = append(scalars, Scalar{Resource: Resource{Requested: s.Requested}, Name: s.Name})
		}
	}
	slices.SortFunc(scalars, func(a, b Scalar) int { return cmp.Compare(a.Name, b.Name) })
	n.Scalars = scalars
}

// describes reports whether the object has the node's labels, and [NodeInfo.describe] would change nothing.
func (n *NodeInfo) describes(node *corev1.Node) bool {
	next := *n
	next.describe(node)
	return n.Standard == next.Standard && n.MaxPods == next.MaxPods && slices.Equal(n.Scalars, next.Scalars) &&
		n.Unschedulable == next.Unschedulable && reflect.DeepEqual(n.Taints, next.Taints) && n.Labels.Equal("", node.Labels)
}

// Object returns a new object with the node's name, labels, taints, cordon and allocatable resources.
func (n *NodeInfo) Object() *corev1.Node {
	allocatable := corev1.ResourceList{corev1.ResourcePods: *amount.Quantity(corev1.ResourcePods, n.MaxPods)}
	for i, r := range n.Standard {
		if r.Allocatable > 0 {
			allocatable[demand.StandardName(i)] = *amount.Quantity(demand.StandardName(i), r.Allocatable)
		}
	}
	for _, s := range n.Scalars {
		if s.Listed {
			allocatable[s.Name] = *amount.Quantity(s.Name, s.Allocatable)
		}
	}
	spec := corev1.NodeSpec{Taints: n.Taints, Unschedulable: n.Unschedulable}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels.Labels()},
		Spec:       *spec.DeepCopy(),
		Status:     corev1.NodeStatus{Allocatable: allocatable},
	}
}

// Free returns what is allocatable less what the pods hold, which may be below 0.
func (n *NodeInfo) Free() corev1.ResourceList {
	free := corev1.ResourceList{corev1.ResourcePods: *amount.Quantity(corev1.ResourcePods, n.MaxPods-int64(len(n.Pods)))}
	add := func(name corev1.ResourceName, r Resource) {
		free[name] = *amount.Quantity(name, r.Allocatable-r.Requested.Value())
	}
	for i, r := range n.Standard {
		if r != (Resource{}) {
			add(demand.StandardName(i), r)
		}
	}
	for _, s := range n.Scalars {
		add(s.Name, s.Resource)
	}
	return free
}

// addPod adds a pod as a bound one for a sign of 1, and takes it out for -1.
func (n *NodeInfo) addPod(p *PodInfo, sign int) {
	n.Pods = withPod(n.Pods, p, sign)
	for i := range n.Standard {
		n.Standard[i].Requested.add(p.Demand.Standard[i], sign)
	}
	for i := range n.Scored {
		n.Scored[i].add(p.Demand.Scored[i], sign)
	}
	for _, s := range p.Demand.Scalars {
		n.editScalar(s.Name).Requested.add(s.Amount, sign)
	}
	if sign < 0 && len(p.Demand.Scalars) > 0 {
		n.dropUnusedScalars()
	}
}

// withPod searches from the end, where preemption takes out what it has just put back.
func withPod(pods []*PodInfo, p *PodInfo, sign int) []*PodInfo {
	if sign > 0 {
		return append(pods, p)
	}
	last := len(pods) - 1
	at := last
	for pods[at] != p {
		at--
	}
	pods[at], pods[last] = pods[last], nil
	return pods[:last]
}

// change puts a pod on the node for good, or takes it off.
func (n *NodeInfo) change(p *PodInfo, sign int) {
	if p.Nominated {
		n.Nominees = cow.Shrink(withPod(n.Nominees, p, sign))
		return
	}
	n.addPod(p, sign)
	n.Pods = cow.Shrink(n.Pods)
}
