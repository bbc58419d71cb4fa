package fit

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/podspec"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/internal/shrink"
	"github.com/kubematch/kubematch/taint"
)

// Cluster is an index of nodes, the pods on them, and namespaces. It is safe for concurrent use,
// keeps no reference into the objects that it is given, and its results do not change when it does.
// Updates may come in any order and be repeated; the last one for a name counts.
//
// The zero value is empty and ready to use. A nil Cluster stays empty.
type Cluster struct {
	mu         sync.RWMutex
	options    []taint.Option
	nodes      nodeIndex
	pods       podIndex
	namespaces shrink.Map[string, map[string]string]
	queries    *sync.Pool // a pointer, as the runtime's list of pools would keep the Cluster alive
}

// NewCluster returns an empty cluster. The options apply wherever it matches tolerations.
func NewCluster(options ...taint.Option) *Cluster {
	return &Cluster{options: slices.Clone(options)}
}

// SetNode adds a node, or replaces the one of that name.
func (c *Cluster) SetNode(node *corev1.Node) {
	if c == nil || node == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setNode(node)
}

func (c *Cluster) setNode(node *corev1.Node) {
	if c.queries == nil {
		c.queries = &sync.Pool{New: func() any { return new(query) }}
	}
	c.nodes.set(node)
}

// suppose sets a node until undo is called. Both must happen under one hold of the write lock, so
// that no one sees the change. It is far cheaper than a clone.
func (c *Cluster) suppose(node *corev1.Node) (undo func()) {
	undo = func() { c.nodes.delete(node.Name) }
	if n := c.nodes.present(node.Name); n != nil {
		stored := c.nodes.export(n)
		undo = func() { c.setNode(stored) }
	}
	c.setNode(node)
	return undo
}

// DeleteNode removes a node. Its pods are kept, and count again if it returns.
func (c *Cluster) DeleteNode(name string) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes.delete(name)
}

// SetPod adds a pod, or replaces the one of that name. A pod counts while it is bound and not
// finished, even if it is terminating, and may come before its node. A pending pod with a
// status.nominatedNodeName holds its place there against pods of the same or a lower priority. Any
// other pod takes up nothing.
func (c *Cluster) SetPod(pod *corev1.Pod) {
	if c == nil || pod == nil {
		return
	}
	host := cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)
	if host == "" || podspec.Finished(pod) {
		c.DeletePod(pod.Namespace, pod.Name)
		return
	}
	record := &podRecord{podFacts: factsOf(pod)}
	c.mu.Lock()
	defer c.mu.Unlock()
	record.rules = c.pods.rules.of(pod)
	c.putPod(record, host, pod.Labels)
}

func (c *Cluster) putPod(p *podRecord, host string, labels map[string]string) {
	p.node = c.nodes.named(host)
	old := c.pods.put(p, labels)
	c.nodes.attach(p)
	if old != nil {
		c.nodes.detach(old)
	}
	c.nodes.refresh(p.node)
}

// DeletePod removes a pod, if it is there.
func (c *Cluster) DeletePod(namespace, name string) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.pods.delete(podKey(namespace, name)); old != nil {
		c.nodes.detach(old)
	}
}

func podKey(namespace, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(namespace, metav1.NamespaceDefault), Name: name}
}

// SetNamespace records a namespace's labels, for the namespaceSelector of affinity terms. Every
// namespace, recorded or not, has the label kubernetes.io/metadata.name, as in a real cluster.
func (c *Cluster) SetNamespace(namespace *corev1.Namespace) {
	if c == nil || namespace == nil {
		return
	}
	labels := make(map[string]string, len(namespace.Labels)+1)
	maps.Copy(labels, namespace.Labels)
	labels[corev1.LabelMetadataName] = namespace.Name
	c.mu.Lock()
	defer c.mu.Unlock()
	c.namespaces.Set(namespace.Name, labels)
}

// DeleteNamespace forgets a namespace's labels. Its pods are kept.
func (c *Cluster) DeleteNamespace(name string) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.namespaces.Delete(name)
}

// namespaceLabels returns a map that is never changed.
func (c *Cluster) namespaceLabels(name string) map[string]string {
	if labels, ok := c.namespaces.Lookup(name); ok {
		return labels
	}
	return map[string]string{corev1.LabelMetadataName: name}
}

// Nodes returns the names of the nodes, sorted.
func (c *Cluster) Nodes() []string {
	if c == nil {
		return nil
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(slices.Values(c.nodes.names))
}

// Node returns a new object with what the cluster keeps of a node: its name, labels, taints, cordon
// and allocatable resources. It returns nil if there is no such node.
func (c *Cluster) Node(name string) *corev1.Node {
	if c == nil {
		return nil
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.nodes.present(name); n != nil {
		return c.nodes.export(n)
	}
	return nil
}

// PodsOn returns the pods that are bound to a node and not finished, sorted.
func (c *Cluster) PodsOn(node string) []types.NamespacedName {
	if c == nil {
		return nil
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.nodes.byName.Get(node); n != nil {
		return sortedNames(n.pods)
	}
	return nil
}

// Clone returns an independent copy, for what-if runs. It takes about as long as adding every object
// again, but holds up writers for only a small part of that.
func (c *Cluster) Clone() *Cluster {
	if c == nil {
		return NewCluster()
	}
	c.mu.RLock()
	clone := &Cluster{options: c.options}
	for name, labels := range c.namespaces.All() {
		clone.namespaces.Set(name, labels)
	}
	nodes := make([]*corev1.Node, len(c.nodes.bySlot))
	for slot, n := range c.nodes.bySlot {
		nodes[slot] = c.nodes.export(n)
	}
	// What is read of these below never changes: an update makes a new record and a new row.
	pods, rows := slices.Clone(c.pods.bySlot), make([]postings.Row, len(c.pods.bySlot))
	for slot := range rows {
		rows[slot] = c.pods.table.Row(slot)
	}
	c.mu.RUnlock()

	for _, node := range nodes {
		clone.setNode(node)
	}
	labels := map[string]string{}
	for slot, p := range pods {
		clear(labels)
		rows[slot].CopyTo(labels)
		clone.putPod(&podRecord{podFacts: p.podFacts, rules: clone.pods.rules.like(p.rules)}, p.node.name, labels)
	}
	return clone
}
