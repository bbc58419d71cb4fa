package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/hostport"
)

// noSlot marks a node that is known only as the host of some pods.
const noSlot = -1

// nodeRecord is a node and its load. Its labels are in the index's table.
type nodeRecord struct {
	standard [demand.StandardCount]account
	scalars  map[corev1.ResourceName]*account
	scored   [2]sum // see demand.Demand.Scored
	maxPods  int64

	name     string
	slot     int
	taints   []corev1.Taint
	cordoned bool

	pods, nominees []*podRecord
	portUsers      []*podRecord // the pods that have host ports
}

// describe takes over what the node object says. A nil object says nothing.
func (n *nodeRecord) describe(node *corev1.Node) {
	if node == nil {
		node = &corev1.Node{}
	}
	n.cordoned = node.Spec.Unschedulable
	n.taints = slices.Clone(node.Spec.Taints)
	for i := range n.taints {
		n.taints[i].TimeAdded = n.taints[i].TimeAdded.DeepCopy()
	}
	allocatable := node.Status.Allocatable
	if allocatable == nil {
		allocatable = node.Status.Capacity // the API server's default
	}
	n.maxPods = amount.Of(corev1.ResourcePods, allocatable[corev1.ResourcePods])
	offered := demand.FromList(allocatable)
	for i := range n.standard {
		n.standard[i].allocatable = offered.Standard[i]
	}
	for name, a := range n.scalars {
		a.allocatable = 0
		n.dropIfUnused(name)
	}
	for _, s := range offered.Scalars {
		n.scalar(s.Name).allocatable = s.Amount
	}
}

func (n *nodeRecord) scalar(name corev1.ResourceName) *account {
	if n.scalars[name] == nil {
		if n.scalars == nil {
			n.scalars = map[corev1.ResourceName]*account{}
		}
		n.scalars[name] = &account{}
	}
	return n.scalars[name]
}

func (n *nodeRecord) dropIfUnused(name corev1.ResourceName) {
	if *n.scalars[name] == (account{}) {
		delete(n.scalars, name)
	}
}

// charge adds a bound pod's requests for a sign of 1, and takes them out for -1.
func (n *nodeRecord) charge(d *demand.Demand, sign int) {
	for i := range n.standard {
		n.standard[i].requested.change(d.Standard[i], sign)
	}
	for i := range n.scored {
		n.scored[i].change(d.Scored[i], sign)
	}
	for _, s := range d.Scalars {
		n.scalar(s.Name).requested.change(s.Amount, sign)
		n.dropIfUnused(s.Name)
	}
}

// account returns the state of the resource at a position of d.
func (n *nodeRecord) account(d *demand.Demand, i int) account {
	if i < demand.StandardCount {
		return n.standard[i]
	}
	if a := n.scalars[d.Scalars[i-demand.StandardCount].Name]; a != nil {
		return *a
	}
	return account{}
}

func (n *nodeRecord) allocatable() corev1.ResourceList {
	list := corev1.ResourceList{corev1.ResourcePods: *amount.Quantity(corev1.ResourcePods, n.maxPods)}
	add := func(name corev1.ResourceName, units int64) {
		if units > 0 {
			list[name] = *amount.Quantity(name, units)
		}
	}
	for i := range n.standard {
		add(demand.StandardName(i), n.standard[i].allocatable)
	}
	for name, a := range n.scalars {
		add(name, a.allocatable)
	}
	return list
}

func (n *nodeRecord) usesPort(number hostport.Number) bool {
	return slices.ContainsFunc(n.portUsers, func(p *podRecord) bool {
		return slices.ContainsFunc(p.ports, func(port hostport.Port) bool { return port.Number == number })
	})
}

func (n *nodeRecord) portClashes(ports []hostport.Port) int {
	clashes := 0
	for _, p := range n.portUsers {
		if hostport.Clash(ports, p.ports) {
			clashes++
		}
	}
	return clashes
}
