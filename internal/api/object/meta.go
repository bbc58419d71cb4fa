package object

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Object is an API object with metadata.
type Object interface {
	runtime.Object
	metav1.Object
}

// Key identifies an object.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// String returns Kind/name or Kind/namespace/name, as the Object of a reason has it.
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + "/" + k.Name
	}
	return k.Kind + "/" + k.Namespace + "/" + k.Name
}

// Namespace returns the namespace of a namespaced object that says this: none means "default".
func Namespace(written string) string { return cmp.Or(written, metav1.NamespaceDefault) }

// Name identifies an object of a namespaced kind that says this.
func Name(namespace, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: Namespace(namespace), Name: name}
}

// Stored reports whether an object has been through the API server, so that it exists in the cluster,
// where any other is only written.
func Stored(o metav1.Object) bool {
	created := o.GetCreationTimestamp()
	if o.GetUID() != "" || o.GetResourceVersion() != "" || !created.IsZero() {
		return true
	}
	switch o := o.(type) {
	case Extended:
		return Stored(o.Linked())
	case *corev1.Pod:
		return o.Status.Phase != ""
	case *corev1.PersistentVolumeClaim:
		return o.Status.Phase != ""
	case *unstructured.Unstructured:
		phase, _, _ := unstructured.NestedString(o.Object, "status", "phase")
		return phase != "" && (o.GetKind() == "Pod" || o.GetKind() == "PersistentVolumeClaim")
	}
	return false
}
