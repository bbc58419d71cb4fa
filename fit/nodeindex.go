package fit

import (
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/internal/shrink"
)

// nodeIndex gives each node a slot, and keeps for each filter the sets of slots that it needs.
type nodeIndex struct {
	table  postings.Table
	bySlot []*nodeRecord
	byName shrink.Map[string, *nodeRecord] // also the hosts without a slot

	// names is by slot. Results share it, so it is copied before anything in it is overwritten.
	names       []string
	namesShared atomic.Bool

	cordoned, full, withNominees postings.Set
	// Only the taints that block scheduling are indexed: by themselves, by key, and all together.
	taints      postings.Groups[taintKey]
	taintKeys   postings.Groups[string]
	tainted     postings.Set
	ports       postings.Groups[hostport.Number]
	free        [demand.StandardCount]postings.Ladder
	freeScalars shrink.Map[corev1.ResourceName, *postings.Ladder]
}

type taintKey struct {
	key, value string
	effect     corev1.TaintEffect
}

func (k taintKey) taint() corev1.Taint {
	return corev1.Taint{Key: k.key, Value: k.value, Effect: k.effect}
}

// named returns the record of that name, which it creates without a slot if need be.
func (x *nodeIndex) named(name string) *nodeRecord {
	n := x.byName.Get(name)
	if n == nil {
		n = &nodeRecord{name: name, slot: noSlot}
		x.byName.Set(name, n)
	}
	return n
}

// present returns the node of that name if it has been set, and else nil.
func (x *nodeIndex) present(name string) *nodeRecord {
	if n := x.byName.Get(name); n != nil && n.slot != noSlot {
		return n
	}
	return nil
}

func (x *nodeIndex) set(node *corev1.Node) {
	n := x.named(node.Name)
	if n.slot == noSlot {
		n.slot = len(x.bySlot)
		x.bySlot, x.names = append(x.bySlot, n), append(x.names, n.name)
	} else {
		x.index(n, false)
	}
	n.describe(node)
	x.table.Ladders = true
	x.table.Put(n.slot, "", node.Labels)
	x.index(n, true)
}

func (x *nodeIndex) delete(name string) {
	n := x.present(name)
	if n == nil {
		return
	}
	x.index(n, false)
	if last := x.bySlot[len(x.bySlot)-1]; last != n {
		x.index(last, false)
		last.slot = n.slot
		x.index(last, true)
	}
	if x.namesShared.Swap(false) {
		x.names = slices.Clone(x.names)
	}
	x.table.Remove(n.slot)
	x.bySlot, x.names = shrink.SwapDelete(x.bySlot, n.slot), shrink.SwapDelete(x.names, n.slot)
	n.slot = noSlot
	n.describe(nil)
	x.forgetIfUnused(n)
}

func (x *nodeIndex) forgetIfUnused(n *nodeRecord) {
	if n.slot == noSlot && len(n.pods)+len(n.nominees) == 0 {
		x.byName.Delete(n.name)
	}
}

// shareNames returns the names by slot, in a slice that stays as it is.
func (x *nodeIndex) shareNames() []string {
	if !x.namesShared.Load() { // a plain store would have readers fight over the cache line
		x.namesShared.Store(true)
	}
	return x.names
}

// index enters the node's slot in every set but those of the labels, or takes it out.
func (x *nodeIndex) index(n *nodeRecord, in bool) {
	x.cordoned.Put(n.slot, in && n.cordoned)
	for _, t := range n.taints {
		if t.Effect == corev1.TaintEffectNoSchedule || t.Effect == corev1.TaintEffectNoExecute {
			x.taints.Put(taintKey{t.Key, t.Value, t.Effect}, n.slot, in)
			x.taintKeys.Put(t.Key, n.slot, in)
			x.tainted.Put(n.slot, in)
		}
	}
	for _, p := range n.portUsers {
		for _, port := range p.ports {
			x.ports.Put(port.Number, n.slot, in)
		}
	}
	x.indexLoad(n, in)
}

// indexLoad is the part of index that changes with each pod.
func (x *nodeIndex) indexLoad(n *nodeRecord, in bool) {
	x.full.Put(n.slot, in && int64(len(n.pods)) >= n.maxPods)
	x.withNominees.Put(n.slot, in && len(n.nominees) > 0)
	move := func(ladder *postings.Ladder, a *account) {
		var free int64
		if in {
			free = a.free()
		}
		ladder.Move(n.slot, a.indexed, free)
		a.indexed = free
	}
	for i := range n.standard {
		move(&x.free[i], &n.standard[i])
	}
	for name, a := range n.scalars {
		if in && a.indexed == a.free() {
			continue
		}
		ladder := x.freeScalars.Get(name)
		if ladder == nil {
			ladder = &postings.Ladder{}
			x.freeScalars.Set(name, ladder)
		}
		if move(ladder, a); ladder.Empty() {
			x.freeScalars.Delete(name)
		}
	}
}

func (x *nodeIndex) refresh(n *nodeRecord) {
	if n.slot != noSlot {
		x.indexLoad(n, true)
	}
}

// attach puts a pod on its node. It leaves refresh to the caller, so that an update which does not
// change the load moves nothing on the ladders.
func (x *nodeIndex) attach(p *podRecord) {
	n := p.node
	list := n.listFor(p)
	p.position = int32(len(*list))
	*list = append(*list, p)
	if p.nominated {
		return
	}
	n.charge(&p.demand, 1)
	if len(p.ports) > 0 {
		n.portUsers = append(n.portUsers, p)
		x.indexPorts(p)
	}
}

func (x *nodeIndex) detach(p *podRecord) {
	n := p.node
	list := n.listFor(p)
	(*list)[len(*list)-1].position = p.position
	*list = shrink.SwapDelete(*list, int(p.position))
	if !p.nominated {
		n.charge(&p.demand, -1)
		if len(p.ports) > 0 {
			n.portUsers = shrink.SwapDelete(n.portUsers, slices.Index(n.portUsers, p))
			x.indexPorts(p)
		}
	}
	x.refresh(n)
	x.forgetIfUnused(n)
}

func (n *nodeRecord) listFor(p *podRecord) *[]*podRecord {
	if p.nominated {
		return &n.nominees
	}
	return &n.pods
}

func (x *nodeIndex) indexPorts(p *podRecord) {
	for i := 0; i < len(p.ports) && p.node.slot != noSlot; i++ {
		x.ports.Put(p.ports[i].Number, p.node.slot, p.node.usesPort(p.ports[i].Number))
	}
}

// domain returns the node's value for a topology key, or nil if it has none or is not present.
func (x *nodeIndex) domain(n *nodeRecord, key *postings.Key) *postings.Value {
	if n.slot == noSlot {
		return nil
	}
	if label := x.table.Row(n.slot).Get(key); label != nil {
		return key.Value(label.Text)
	}
	return nil
}

func (x *nodeIndex) export(n *nodeRecord) *corev1.Node {
	spec := corev1.NodeSpec{Taints: n.taints, Unschedulable: n.cordoned}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: x.table.Row(n.slot).Labels()},
		Spec:       *spec.DeepCopy(),
		Status:     corev1.NodeStatus{Allocatable: n.allocatable()},
	}
}
