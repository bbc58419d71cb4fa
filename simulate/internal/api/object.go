// Package api reads API objects of any kind, typed or Unstructured, and merges them as kubectl
// apply does.
package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/nodepool"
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

// KeyOf returns the key of an object whose kind is set, as [Copy] sets it.
func KeyOf(o Object) Key {
	return Key{o.GetObjectKind().GroupVersionKind().GroupKind(), o.GetNamespace(), o.GetName()}
}

// String returns the key as the Object of a reason.
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + "/" + k.Name
	}
	return k.Kind + "/" + k.Namespace + "/" + k.Name
}

// scheme holds the Go types of the built-in kinds, which say how their lists merge.
var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		admissionregistrationv1.AddToScheme, appsv1.AddToScheme, autoscalingv1.AddToScheme, autoscalingv2.AddToScheme,
		batchv1.AddToScheme, corev1.AddToScheme, nodev1.AddToScheme, policyv1.AddToScheme, resourcev1.AddToScheme,
		schedulingv1.AddToScheme, storagev1.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(s))
	return s
}()

var poolKind = schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodePool"}

// Copy returns a deep copy with its kind, its namespace and its name filled in. serial completes a
// generateName.
func Copy(given runtime.Object, serial int) (Object, error) {
	o, err := deepCopy(given)
	if err != nil {
		return nil, err
	}
	kind := o.GetObjectKind().GroupVersionKind()
	o.SetManagedFields(nil)
	if isNamespaced(kind.GroupKind()) {
		o.SetNamespace(cmp.Or(o.GetNamespace(), metav1.NamespaceDefault))
	}
	switch {
	case o.GetName() != "":
	case o.GetGenerateName() != "":
		o.SetName(o.GetGenerateName() + strconv.Itoa(serial))
	default:
		return nil, fmt.Errorf("%s: metadata.name is missing", kind.Kind)
	}
	return o, nil
}

func deepCopy(given runtime.Object) (Object, error) {
	if pool, ok := given.(*nodepool.NodePool); ok && pool != nil {
		pool = pool.DeepCopy()
		pool.SetGroupVersionKind(poolKind)
		return pool, nil
	}
	kind, _, err := object.Identify(given)
	if err != nil {
		return nil, err
	}
	if u, ok := given.(*unstructured.Unstructured); ok {
		// Its own DeepCopy panics on an int.
		content, err := contentOf(u)
		return &unstructured.Unstructured{Object: content}, err
	}
	o, _ := given.DeepCopyObject().(Object) // Identify has found its metadata.
	if kinds, _, err := scheme.ObjectKinds(o); err == nil {
		o.GetObjectKind().SetGroupVersionKind(kinds[0])
	} else {
		o.GetObjectKind().SetGroupVersionKind(kind.WithVersion(cmp.Or(o.GetObjectKind().GroupVersionKind().Version, "v1")))
	}
	return o, nil
}

// isNamespaced is false for a custom kind, whose scope only its definition tells.
func isNamespaced(kind schema.GroupKind) bool {
	switch kind.Kind {
	case "Node", "Namespace", "PersistentVolume":
		return false
	case "ResourceClaim", "ResourceClaimTemplate", "CSIStorageCapacity":
		return true
	}
	switch kind.Group {
	case corev1.GroupName, appsv1.GroupName, batchv1.GroupName, policyv1.GroupName, autoscalingv2.GroupName:
		return true
	}
	return false
}

// As is [object.As], with errors that name the object and the field.
func As[T any](o Object) (*T, error) {
	if typed, ok := any(o).(*T); ok {
		return typed, nil
	}
	typed := new(T)
	if err := convert(o, typed); err != nil {
		return nil, fmt.Errorf("%s: %w", KeyOf(o), err)
	}
	return typed, nil
}

// Content returns the JSON of an object as maps, which the caller must not change.
func Content(o Object) (map[string]any, error) {
	if u, ok := o.(*unstructured.Unstructured); ok {
		return u.Object, nil
	}
	return contentOf(o)
}

func contentOf(o Object) (content map[string]any, err error) {
	err = convert(o, &content)
	return content, err
}

func convert(from Object, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(text, to)
}

// IsStored tells an object of a dump, which has passed admission, from one that is only written.
func IsStored(o Object) bool {
	if created := o.GetCreationTimestamp(); o.GetUID() != "" || o.GetResourceVersion() != "" || !created.IsZero() {
		return true
	}
	switch o := o.(type) {
	case *corev1.Pod:
		return o.Status.Phase != ""
	case *corev1.PersistentVolumeClaim:
		return o.Status.Phase != ""
	case *unstructured.Unstructured:
		phase, _, _ := unstructured.NestedString(o.Object, "status", "phase")
		return phase != ""
	}
	return false
}
