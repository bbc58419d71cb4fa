package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// Cluster is an index of nodes, the pods on them, and the other objects that the scheduler watches. It
// is safe for concurrent use, keeps no reference into the objects that it is given, and its results do
// not change when it does. Updates may come in any order and be repeated; the last one for a name counts.
// Questions that visit every node, or search for volumes or devices, hold up no writer.
//
// The zero value is empty and ready to use. A nil Cluster stays empty.
type Cluster struct{ handle }

type handle = framework.Handle

func emptyState() *framework.State { return framework.Open(NewCluster()).Snapshot() }

// read is for short questions, during which writers wait.
func (c *Cluster) read(use func(*framework.State)) {
	if c == nil || !framework.Open(c).Read(use) {
		use(emptyState())
	}
}

// borrow is for questions that may be long, which isLong decides. Writers then do not wait.
func (c *Cluster) borrow(isLong func(*framework.State) bool, use func(*framework.State)) {
	if c == nil || !framework.Open(c).Borrow(isLong, use) {
		use(emptyState())
	}
}

func always(*framework.State) bool { return true }

func (c *Cluster) snapshot() *framework.State {
	if c != nil {
		if s := framework.Open(c).Snapshot(); s != nil {
			return s
		}
	}
	return emptyState()
}

func (c *Cluster) write(update func(*framework.State)) {
	if c != nil {
		framework.Open(c).Write(emptyState, update)
	}
}

// Clone returns an independent copy, for what-if runs. It takes constant time: the two share their
// memory, and each copies the small parts that it goes on to change.
func (c *Cluster) Clone() *Cluster { return &Cluster{framework.NewHandle(c.snapshot())} }

// SetNode adds a node, or replaces the one of that name.
func (c *Cluster) SetNode(node *corev1.Node) {
	if node != nil {
		// Only an Unstructured can have a field of the wrong type.
		c.write(func(s *framework.State) { _ = s.SetNode(node, node) })
	}
}

// DeleteNode removes a node. Its pods are kept, and count again if it returns.
func (c *Cluster) DeleteNode(name string) { c.write(func(s *framework.State) { s.DeleteNode(name) }) }

// SetPod adds a pod, or replaces the one of that name. A pod counts while it is bound and not
// finished, even if it is terminating, and may come before its node. A pending pod with a
// status.nominatedNodeName holds its place there against pods of the same or a lower priority. Any
// other pod takes up nothing. A pod with a generateName and no name is a new one each time.
func (c *Cluster) SetPod(pod *corev1.Pod) {
	if pod != nil {
		level, _ := newer.PodLevelStatusOf(pod) // as in SetNode
		c.write(func(s *framework.State) { s.SetPod(pod, level) })
	}
}

// Bind is [Cluster.SetPod] for a pod that a what-if run places on a node. The pod also takes the volumes
// and devices that the scheduler would reserve for it there. Bind does not check that it fits.
// Deleting the pod gives back its devices and its generic ephemeral volumes, but not the claims that it names.
//
// A pod without a name is a new one each time. [Cluster.PodsOn] lists it under its generateName, a # and a number.
func (c *Cluster) Bind(pod *corev1.Pod, node string) {
	if pod != nil {
		c.write(func(s *framework.State) { s.Bind(pod, node) })
	}
}

// DeletePod removes a pod, if it is there.
func (c *Cluster) DeletePod(namespace, name string) {
	c.write(func(s *framework.State) { s.DeletePod(namespace, name) })
}

// SetNamespace records a namespace's labels, for the namespaceSelector of affinity terms. Every
// namespace, recorded or not, has the label kubernetes.io/metadata.name, as in a real cluster. An answer that
// depends on the other labels of one that is not recorded is Unknown, unless the kind is complete.
func (c *Cluster) SetNamespace(namespace *corev1.Namespace) {
	if namespace != nil {
		c.write(func(s *framework.State) { s.SetNamespace(namespace) })
	}
}

// DeleteNamespace forgets a namespace's labels. Its pods are kept.
func (c *Cluster) DeleteNamespace(name string) {
	c.write(func(s *framework.State) { s.DeleteNamespace(name) })
}

// Nodes returns the names of the nodes, sorted.
func (c *Cluster) Nodes() (names []string) {
	c.read(func(s *framework.State) {
		for slot := range s.Names.Len() {
			names = append(names, s.Names.At(slot))
		}
	})
	slices.Sort(names)
	return names
}

// Node returns a new object with a node's name, labels, taints, cordon and allocatable resources. It
// returns nil if there is no such node.
func (c *Cluster) Node(name string) (node *corev1.Node) {
	c.read(func(s *framework.State) {
		if n := s.NodeNamed(name); n != nil {
			node = n.Object()
		}
	})
	return node
}

// Free returns a node's allocatable resources, less what the pods that are bound to it hold. Each of those
// holds one of the resource "pods". An amount is below 0 on an overcommitted node. It returns nil if there is
// no such node.
func (c *Cluster) Free(node string) (free corev1.ResourceList) {
	c.read(func(s *framework.State) {
		if n := s.NodeNamed(node); n != nil {
			free = n.Free()
		}
	})
	return free
}

// PodsOn returns the pods that are bound to a node and not finished, sorted.
func (c *Cluster) PodsOn(node string) (pods []types.NamespacedName) {
	c.read(func(s *framework.State) { pods = namesOf(s.PodsOn(node)) })
	return pods
}

func namesOf(pods []*framework.PodInfo) (names []types.NamespacedName) {
	for _, p := range pods {
		names = append(names, p.Name)
	}
	return names
}
