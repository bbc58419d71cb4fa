package selector

import (
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// EventHandler has the methods of client-go's cache.ResourceEventHandler, so either serves as the other.
type EventHandler interface {
	OnAdd(object any, isInInitialList bool)
	OnUpdate(old, object any)
	OnDelete(object any)
}

// Follow returns a handler for an informer. For each event it calls set or remove, and only then passes
// the event on to next, which may be nil. Tombstones count as deletions.
//
// Wake your reconciler from next. An informer runs each of its handlers on a goroutine of its own, so a
// reconciler that another handler wakes often reads an [Index] or a [Join] before it has the change.
func Follow(set func(types.NamespacedName, metav1.Object), remove func(types.NamespacedName), next EventHandler) EventHandler {
	return follower{set, remove, next}
}

// FollowIndex is [Follow] for an Index of the informer's objects.
func FollowIndex(x *Index[types.NamespacedName], next EventHandler) EventHandler {
	return Follow(func(key types.NamespacedName, o metav1.Object) { x.Set(key, key.Namespace, o.GetLabels()) }, x.Delete, next)
}

type follower struct {
	set    func(types.NamespacedName, metav1.Object)
	remove func(types.NamespacedName)
	next   EventHandler
}

func (f follower) OnAdd(object any, isInInitialList bool) {
	f.put(object)
	if f.next != nil {
		f.next.OnAdd(object, isInInitialList)
	}
}

func (f follower) OnUpdate(old, object any) {
	f.put(object)
	if f.next != nil {
		f.next.OnUpdate(old, object)
	}
}

func (f follower) put(object any) {
	o, isObject := object.(metav1.Object)
	if key, named := keyOf(object); named && isObject && f.set != nil {
		f.set(key, o)
	}
}

func (f follower) OnDelete(object any) {
	if key, named := keyOf(object); named && f.remove != nil {
		f.remove(key)
	}
	if f.next != nil {
		f.next.OnDelete(object)
	}
}

// keyOf also reads client-go's DeletedFinalStateUnknown, of which only the Key is sure to be set.
func keyOf(object any) (key types.NamespacedName, named bool) {
	v := reflect.Indirect(reflect.ValueOf(object))
	if o, isObject := object.(metav1.Object); isObject && v.IsValid() {
		return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}, true
	}
	if v.Kind() != reflect.Struct || v.FieldByName("Key").Kind() != reflect.String {
		return key, false
	}
	text := v.FieldByName("Key").String()
	slash := strings.IndexByte(text, '/')
	return types.NamespacedName{Namespace: text[:max(slash, 0)], Name: text[slash+1:]}, true
}
