package framework

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
)

// Names gives each node its slot. Results keep it, so once it is shared it is replaced, not changed.
type Names struct {
	slots  cow.Map[string, struct{}]
	shared atomic.Bool

	// Sorting all names pays only while the nodes stay the same. So it waits until as many names have
	// been sorted for single results.
	sortedSoFar atomic.Int64
	order       atomic.Pointer[nameOrder]
	// changed lists the slots for which an order that was taken over from earlier Names does not hold.
	changed []int
}

// mostChanged is the number of changed slots beyond which all names are sorted anew.
const mostChanged = 64

type nameOrder struct {
	names []string
	ranks []int32 // by slot
}

// NewNames gives the names their slots in order.
func NewNames(names []string) *Names {
	n := &Names{}
	for _, name := range names {
		n.slots.Add(name)
	}
	return n
}

// Len returns the number of nodes.
func (n *Names) Len() int { return n.slots.Len() }

// At returns the name in a slot.
func (n *Names) At(slot int) string { return n.slots.KeyAt(slot) }

// Slot returns a node's slot, and whether it has one.
func (n *Names) Slot(name string) (int, bool) { return n.slots.Index(name) }

// Share returns n, which stays as it is from now on.
func (n *Names) Share() *Names {
	if !n.shared.Load() { // a plain store would have readers fight over the cache line
		n.shared.Store(true)
	}
	return n
}

func (n *Names) writable() *Names {
	if n.shared.Load() {
		fork := &Names{slots: n.slots.Fork(), changed: slices.Clone(n.changed)}
		fork.order.Store(n.order.Load())
		return fork
	}
	return n
}

// add returns the slot of a new name. n must be writable.
func (n *Names) add(name string) int {
	n.noteChange(n.Len())
	return n.slots.Add(name)
}

// delete moves the last name into a slot. n must be writable.
func (n *Names) delete(slot int) {
	n.slots.DeleteAt(slot)
	n.noteChange(slot)
}

func (n *Names) noteChange(slot int) {
	switch {
	case n.order.Load() == nil || slices.Contains(n.changed, slot):
	case len(n.changed) < mostChanged:
		n.changed = append(n.changed, slot)
	default:
		n.changed = nil
		n.order.Store(nil)
	}
}

// Sorted returns the names of a set of count nodes. n must be shared.
func (n *Names) Sorted(nodes postings.Bits, count int) []string {
	names := make([]string, 0, count)
	order := n.order.Load()
	if order == nil && n.sortedSoFar.Add(int64(count)) <= int64(n.Len()) {
		for slot := range nodes.All() {
			names = append(names, n.At(slot))
		}
		slices.Sort(names)
		return names
	}
	if order == nil {
		order = n.sortAll()
		n.order.Store(order)
	}
	words := postings.Words(len(order.names))
	ranks := slices.Grow(make(postings.Bits, 0, 128), words)[:words]
	ranked, others := append(make(postings.Bits, 0, 128), nodes...), make([]string, 0, mostChanged)
	for _, slot := range n.changed {
		if ranked.Has(slot) {
			ranked.Remove(slot)
			others = append(others, n.At(slot))
		}
	}
	for slot := range ranked.All() {
		ranks.Add(int(order.ranks[slot]))
	}
	for rank := range ranks.All() {
		names = append(names, order.names[rank])
	}
	return insertSorted(names, others)
}

// insertSorted adds a few names to a sorted list that has room for them. It moves each name once.
func insertSorted(sorted, few []string) []string {
	slices.Sort(few)
	all := sorted[:len(sorted)+len(few)]
	for i, name := range slices.Backward(few) {
		at, _ := slices.BinarySearch(sorted, name)
		copy(all[at+i+1:], sorted[at:])
		all[at+i], sorted = name, sorted[:at]
	}
	return all
}

func (n *Names) sortAll() *nameOrder {
	slots := make([]int, n.Len())
	for slot := range slots {
		slots[slot] = slot
	}
	slices.SortFunc(slots, func(a, b int) int { return strings.Compare(n.At(a), n.At(b)) })
	order := &nameOrder{names: make([]string, len(slots)), ranks: make([]int32, len(slots))}
	for rank, slot := range slots {
		order.names[rank], order.ranks[slot] = n.At(slot), int32(rank)
	}
	return order
}

// Order is some nodes in the order in which a caller wants them tried. It outlasts changes of the
// cluster, and serves its clones too. It is not safe for concurrent use.
type Order struct {
	names []string
	slots []int // as they are in of
	of    *Names
}

// NewOrder returns the order of these names, which must not change.
func NewOrder(names []string) *Order { return &Order{names: names, slots: make([]int, len(names))} }

// First returns the first node in the order that is feasible in a cycle that has run.
func (o *Order) First(c *Cycle) (name string, found bool) {
	if o.of != c.Names {
		o.of = c.Names.Share()
		for i, name := range o.names {
			o.slots[i] = o.of.SlotNear(name, o.slots[i])
		}
	}
	for i := 0; i < len(o.slots) && c.Count > 0; i++ {
		if c.Feasible.Has(o.slots[i]) {
			return o.names[i], true
		}
	}
	return "", false
}

// SlotNear returns a node's slot or [NoSlot], quickly if that is the one given.
func (n *Names) SlotNear(name string, likely int) int {
	if uint(likely) < uint(n.Len()) && n.At(likely) == name {
		return likely
	}
	if slot, found := n.Slot(name); found {
		return slot
	}
	return NoSlot
}
