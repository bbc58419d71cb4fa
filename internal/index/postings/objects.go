package postings

import (
	"hash/maphash"
	"maps"
	"slices"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Objects is a [Table] for objects of which many have the same labels, as the replicas of a workload do.
// It indexes each distinct namespace and set of labels once, as a class. So a replica that comes or goes
// changes one list, not two sets for each label. K identifies an object, and each class holds a V for the
// caller. The zero value is empty. It cannot be forked.
type Objects[K comparable, V any] struct {
	classes cow.Map[uint64, *Class[K, V]] // by the hash of the labels; a position is a slot in labels
	labels  Table
	seed    maphash.Seed
	places  map[K]place[K, V]
	peak    int // the most that places has held
}

// Class is the objects that have one namespace and set of labels. The caller may change only Value.
type Class[K, V any] struct {
	Value V
	Keys  []K
	Row   Row
	hash  uint64
}

// place is an object's class, and its position among the keys.
type place[K, V any] struct {
	class    *Class[K, V]
	position int
}

// Len returns the number of objects.
func (o *Objects[K, V]) Len() int { return len(o.places) }

// ValueOf returns the value of an object's class, or the zero V if there is no such object.
func (o *Objects[K, V]) ValueOf(key K) (value V) {
	if p, known := o.places[key]; known {
		return p.class.Value
	}
	return value
}

// Class returns the class in a slot that [Objects.Find] gave.
func (o *Objects[K, V]) Class(slot int) *Class[K, V] { return *o.classes.RefAt(slot) }

// Put adds an object or replaces its labels. It returns what [Objects.ValueOf] did before, and the object's
// class. A new class has the zero V.
func (o *Objects[K, V]) Put(key K, namespace string, labels map[string]string) (before V, class *Class[K, V], isNew bool) {
	old, known := o.places[key]
	if known {
		if before = old.class.Value; old.class.Row.Equal(namespace, labels) {
			return before, old.class, false
		}
	}
	vacated := known && o.leave(old)
	hash, class := o.lookup(namespace, labels)
	if isNew = class == nil; isNew {
		slot := o.classes.Add(hash)
		if vacated {
			// The new class takes the slot of the old, so that only the labels that differ are indexed again.
			slot, _ = o.classes.Index(old.class.hash)
			o.classes.DeleteAt(slot)
		}
		o.labels.Put(slot, namespace, labels)
		class = &Class[K, V]{Row: o.labels.Row(slot), hash: hash}
		*o.classes.EditAt(slot) = class
	} else if vacated {
		o.drop(old.class)
	}
	o.places[key], class.Keys = place[K, V]{class, len(class.Keys)}, append(class.Keys, key)
	o.peak = max(o.peak, o.Len())
	return before, class, isNew
}

// lookup finds the class with these labels, or else a free hash for it. After a collision the same labels
// may come to have two classes, which changes no answer.
func (o *Objects[K, V]) lookup(namespace string, labels map[string]string) (hash uint64, class *Class[K, V]) {
	if o.places == nil {
		o.places, o.seed = map[K]place[K, V]{}, maphash.MakeSeed()
	}
	for hash = Hash(o.seed, namespace, labels); ; hash++ {
		if class = o.classes.Get(hash); class == nil || class.Row.Equal(namespace, labels) {
			return hash, class
		}
	}
}

// Remove deletes an object, if it is there, and returns what [Objects.ValueOf] did before.
func (o *Objects[K, V]) Remove(key K) (before V) {
	old, known := o.places[key]
	if !known {
		return before
	}
	if o.leave(old) {
		o.drop(old.class)
	}
	delete(o.places, key)
	// A map gives no memory back, not even to its clone.
	if o.Len() < o.peak/4 {
		o.places, o.peak = maps.Collect(maps.All(o.places)), o.Len()
	}
	return old.class.Value
}

// leave takes a key out of its class by moving the last one into its position.
func (o *Objects[K, V]) leave(p place[K, V]) (wasOnly bool) {
	keys, last := p.class.Keys, len(p.class.Keys)-1
	if p.position != last {
		keys[p.position], o.places[keys[last]] = keys[last], p
	}
	p.class.Keys = cow.Shrink(slices.Delete(keys, last, last+1))
	return last == 0
}

func (o *Objects[K, V]) drop(class *Class[K, V]) {
	slot, _ := o.classes.Index(class.hash)
	o.labels.Remove(slot)
	o.classes.DeleteAt(slot)
}

// Find is [Table.Find], but leaves the slots of classes in s. They hold until the next Put or Remove.
func (o *Objects[K, V]) Find(s *Search, namespace string, all constraint.Conjunction) {
	o.labels.Find(s, namespace, all)
}

// Count returns the number of objects in the classes that were found.
func (o *Objects[K, V]) Count(found *Search) (n int) {
	if o.classes.Len() == o.Len() {
		return found.Count()
	}
	for slot := range found.All {
		n += len(o.Class(slot).Keys)
	}
	return n
}

// AppendKeys appends the keys of the objects in the classes that were found, class by class.
func (o *Objects[K, V]) AppendKeys(dst []K, found *Search) []K {
	if len(dst) == cap(dst) {
		dst = slices.Grow(dst, o.Count(found))
	}
	for slot := range found.All {
		dst = append(dst, o.Class(slot).Keys...)
	}
	return dst
}
