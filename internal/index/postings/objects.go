package postings

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Objects is a [Table] for objects of which many have the same labels, as the replicas of a workload do.
// It indexes each distinct namespace and set of labels once, as a class. So a replica that comes or goes
// changes one list, not two sets for each label. For the caller, each object holds a K and each class a V.
// The zero value is empty.
type Objects[K, V any] struct {
	classes cow.Map[uint64, Class[K, V]] // by the hash of the labels; a position is a slot in labels
	labels  Table
	places  cow.Vector[place] // by slot
	seed    maphash.Seed
}

// Class is the objects that have one namespace and set of labels.
type Class[K, V any] struct {
	Value   V
	Members cow.Vector[Member[K]]
}

// Member is an object in its class. It has its key, so that listing a class reads memory in order.
type Member[K any] struct {
	Key  K
	Slot int
}

// place is the hash of an object's class, and its position among the members.
type place struct {
	hash     uint64
	position int
}

// Fork returns a copy that shares c's storage.
func (c *Class[K, V]) Fork() Class[K, V] { return Class[K, V]{c.Value, c.Members.Fork()} }

// Fork returns a copy that shares o's storage.
func (o *Objects[K, V]) Fork() Objects[K, V] {
	return Objects[K, V]{o.classes.Fork(), o.labels.Fork(), o.places.Fork(), o.seed}
}

// Len returns the number of slots.
func (o *Objects[K, V]) Len() int { return o.places.Len() }

// ClassOf returns the number of a slot's class, which holds until the next Put or Remove.
func (o *Objects[K, V]) ClassOf(slot int) int {
	class, _ := o.classes.Index(o.places.Ref(slot).hash)
	return class
}

// Class returns a class for reading.
func (o *Objects[K, V]) Class(class int) *Class[K, V] { return o.classes.RefAt(class) }

// SetValue replaces the caller's value of a class.
func (o *Objects[K, V]) SetValue(class int, value V) { o.classes.EditAt(class).Value = value }

// ClassRow returns the labels of a class.
func (o *Objects[K, V]) ClassRow(class int) Row { return o.labels.Row(class) }

// Row returns the labels of a slot.
func (o *Objects[K, V]) Row(slot int) Row { return o.labels.Row(o.ClassOf(slot)) }

// Put sets the labels of a slot, and returns its class. A new class has the zero V. The slot Len adds an object;
// any other must keep its key.
func (o *Objects[K, V]) Put(slot int, key K, namespace string, labels map[string]string) (class int, isNew bool) {
	vacant := -1
	if slot == o.Len() {
		o.places.Append(place{})
	} else {
		class = o.ClassOf(slot)
		if o.labels.Row(class).Equal(namespace, labels) {
			return class, false
		}
		if o.leave(class, slot) {
			vacant = class
		}
	}
	hash, class, known := o.lookup(namespace, labels)
	switch {
	case known && vacant >= 0:
		o.drop(vacant)
		class, _ = o.classes.Index(hash)
	case vacant >= 0:
		// The new class takes the place of the old, so that only the labels that differ are indexed again.
		o.classes.Add(hash)
		o.classes.DeleteAt(vacant)
		class = vacant
	case !known:
		class = o.classes.Add(hash)
	}
	if !known {
		o.labels.Put(class, namespace, labels)
	}
	members := &o.classes.EditAt(class).Members
	*o.places.Edit(slot) = place{hash, members.Len()}
	members.Append(Member[K]{key, slot})
	return class, !known
}

// lookup finds the class with these labels, or else a free hash for it. After a collision the same labels
// may come to have two classes, which changes no answer.
func (o *Objects[K, V]) lookup(namespace string, labels map[string]string) (hash uint64, class int, known bool) {
	if o.seed == (maphash.Seed{}) {
		o.seed = maphash.MakeSeed()
	}
	hash = maphash.String(o.seed, namespace)
	for key, value := range labels {
		high, low := bits.Mul64(maphash.String(o.seed, key), ^maphash.String(o.seed, value))
		hash += high ^ low // a sum, as the labels come in any order
	}
	for ; ; hash++ {
		class, known = o.classes.Index(hash)
		if !known || o.labels.Row(class).Equal(namespace, labels) {
			return hash, class, known
		}
	}
}

// Remove deletes an object by moving the last one into its slot, as [Table.Remove] does.
func (o *Objects[K, V]) Remove(slot int) {
	class, last := o.ClassOf(slot), o.Len()-1
	if o.leave(class, slot) {
		o.drop(class)
	}
	if slot != last {
		o.classes.EditAt(o.ClassOf(last)).Members.Edit(o.places.Ref(last).position).Slot = slot
	}
	o.places.SwapDelete(slot)
}

func (o *Objects[K, V]) leave(class, slot int) (wasLast bool) {
	members, position := &o.classes.EditAt(class).Members, o.places.Ref(slot).position
	members.SwapDelete(position)
	if position < members.Len() {
		o.places.Edit(members.Ref(position).Slot).position = position
	}
	return members.Len() == 0
}

func (o *Objects[K, V]) drop(class int) {
	o.labels.Remove(class)
	o.classes.DeleteAt(class)
}

// Find is [Table.Find], but leaves classes in s.
func (o *Objects[K, V]) Find(s *Search, namespace string, all constraint.Conjunction) {
	o.labels.Find(s, namespace, all)
}

// Count returns the number of objects in the classes that were found.
func (o *Objects[K, V]) Count(found *Search) (n int) {
	if o.classes.Len() == o.Len() {
		return found.Count()
	}
	for class := range found.All {
		n += o.Class(class).Members.Len()
	}
	return n
}

// AppendKeys appends the keys of the objects in the classes that were found, class by class.
func (o *Objects[K, V]) AppendKeys(dst []K, found *Search) []K {
	if len(dst) == cap(dst) {
		dst = slices.Grow(dst, o.Count(found))
	}
	for class := range found.All {
		dst = o.Class(class).AppendKeys(dst)
	}
	return dst
}

// AppendKeys appends the keys of the members.
func (c *Class[K, V]) AppendKeys(dst []K) []K {
	for i := range c.Members.Len() {
		dst = append(dst, c.Members.Ref(i).Key)
	}
	return dst
}
