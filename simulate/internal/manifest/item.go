// Package manifest reads the objects that a caller gives, and merges a manifest into a stored object as
// kubectl apply and Helm do.
package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/nodepool"
)

// Item is one object that a caller gave. It is still the caller's, and must not be kept.
type Item struct {
	// Key has the default namespace, and a name in place of a generateName.
	object.Key
	Given object.Object
}

// Read identifies the objects, and takes the items out of any Unstructured list. The result is sorted by kind and
// name, but for the pods, and several versions of one object stay in the order given.
func Read(objects []runtime.Object) ([]Item, error) {
	r := reader{items: make([]Item, 0, len(objects)), generated: map[object.Key]int{}}
	for i, o := range objects {
		if err := r.add(o); err != nil {
			return nil, fmt.Errorf("objects[%d]: %w", i, err)
		}
	}
	// Pods are most of a dump, and the store has its own order for them.
	slices.SortStableFunc(r.items, func(a, b Item) int { return CompareKeys(a.Key, b.Key) })
	return append(r.items, r.pods...), nil
}

// CompareKeys orders by kind, namespace and name.
func CompareKeys(a, b object.Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

type reader struct {
	items, pods []Item
	// generated counts the objects of each generateName.
	generated map[object.Key]int
}

func (r *reader) add(o runtime.Object) error {
	kind, _, err := object.Identify(o)
	if pool, isPool := o.(*nodepool.NodePool); isPool && pool != nil {
		kind, err = kinds.NodePool, nil
	}
	if list, untyped := o.(runtime.Unstructured); untyped && strings.HasSuffix(kind.Kind, "List") && list.IsList() {
		return list.EachListItem(r.add)
	}
	if err != nil {
		return err
	}
	given, _ := o.(object.Object) // Identify has found its metadata.
	key := object.Key{GroupKind: kind, Namespace: given.GetNamespace(), Name: given.GetName()}
	switch info, known := kinds.Lookup(kind); {
	case info.Namespaced || kind.Kind == kinds.PodGroup.Kind: // Other schedulers have that kind too.
		key.Namespace = object.Namespace(key.Namespace)
	case known:
		key.Namespace = ""
	}
	if key.Name == "" {
		if key.Name = given.GetGenerateName(); key.Name == "" {
			return fmt.Errorf("%s: metadata.name is missing", kind.Kind)
		}
		r.generated[key]++
		key.Name += strconv.Itoa(r.generated[key])
	}
	if kind == kinds.Pod {
		r.pods = append(r.pods, Item{key, given})
	} else {
		r.items = append(r.items, Item{key, given})
	}
	return nil
}

// Copy returns a deep copy that has the kind, the namespace and the name of the key.
func (it Item) Copy() (object.Object, error) {
	var own object.Object
	if u, untyped := it.Given.(*unstructured.Unstructured); untyped {
		content, err := contentOf(u)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", it.Key, err)
		}
		own = &unstructured.Unstructured{Object: content}
	} else {
		own, _ = lighter(it.Given).DeepCopyObject().(object.Object) // It is of the same type.
	}
	own.GetObjectKind().SetGroupVersionKind(it.WithVersion(cmp.Or(object.VersionOf(it.Given), kinds.Preferred(it.GroupKind).Version)))
	own.SetNamespace(it.Namespace)
	own.SetName(it.Name)
	if !isHelms(own) {
		own.SetManagedFields(nil)
	}
	if node, ok := own.(*corev1.Node); ok {
		shareImageNames(node)
	}
	return own, nil
}

// shareImageNames keeps one copy of names that are long, and that most nodes list.
func shareImageNames(node *corev1.Node) {
	for _, image := range node.Status.Images {
		for i, name := range image.Names {
			image.Names[i] = unique.Make(name).Value()
		}
	}
}

// KeyOf returns the key of an object whose kind is set, as [Item.Copy] sets it.
func KeyOf(o object.Object) object.Key {
	return object.Key{GroupKind: o.GetObjectKind().GroupVersionKind().GroupKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// As is [object.As], with errors that name the object.
func As[T any](o object.Object) (*T, error) {
	typed, err := object.As[T](o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", KeyOf(o), err)
	}
	return typed, nil
}

// Unstructured returns a copy of an object as JSON maps.
func Unstructured(o object.Object) (*unstructured.Unstructured, error) {
	content, err := contentOf(o)
	return &unstructured.Unstructured{Object: content}, err
}

// contentOf goes through JSON text, as an Unstructured's own DeepCopy panics on an int.
func contentOf(o object.Object) (content map[string]any, err error) {
	text, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(text, &content)
	return content, err
}

// lighter returns a view of a typed object without the large parts that no answer reads.
func lighter(given object.Object) object.Object {
	value := reflect.ValueOf(given).Elem()
	copied := reflect.New(value.Type())
	copied.Elem().Set(value)
	view, _ := copied.Interface().(object.Object) // It is of the same type.
	if !isHelms(view) {
		view.SetManagedFields(nil)
	}
	// A Deployment keeps ten of these.
	if rs, ok := view.(*appsv1.ReplicaSet); ok && isHistory(rs) {
		rs.Spec.Template.Spec = corev1.PodSpec{}
	}
	return view
}

// isHistory reports whether a ReplicaSet is only kept for a rollback.
func isHistory(rs *appsv1.ReplicaSet) bool {
	owner := metav1.GetControllerOfNoCopy(rs)
	return owner != nil && owner.Kind == kinds.Deployment.Kind && rs.Spec.Replicas != nil && *rs.Spec.Replicas == 0 &&
		rs.Status.Replicas == 0 && rs.Status.ObservedGeneration > 0
}
