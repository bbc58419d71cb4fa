// Package object reads API objects that may be typed or Unstructured.
package object

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Identify returns an object's kind and metadata. It is an error if the object is nil, or lacks either.
func Identify(o runtime.Object) (schema.GroupKind, metav1.Object, error) {
	v := reflect.ValueOf(o)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return schema.GroupKind{}, nil, errors.New("the object is nil")
	}
	kind := kindOf(o, reflect.Indirect(v).Type())
	meta, ok := o.(metav1.Object)
	switch {
	case kind.Kind == "":
		return kind, nil, fmt.Errorf("the object, a %T, has no kind", o)
	case !ok:
		return kind, nil, fmt.Errorf("a %s is not an object with metadata", kind.Kind)
	}
	return kind, meta, nil
}

// kindOf goes by the Go type for Kubernetes' own kinds, whose TypeMeta an informer leaves empty.
func kindOf(o runtime.Object, t reflect.Type) schema.GroupKind {
	folders, builtIn := strings.CutPrefix(t.PkgPath(), "k8s.io/api/")
	if !builtIn {
		return o.GetObjectKind().GroupVersionKind().GroupKind()
	}
	folder, _, _ := strings.Cut(folders, "/")
	switch folder {
	case "core":
		return schema.GroupKind{Kind: t.Name()}
	case "apps", "autoscaling", "batch", "extensions", "policy":
		return schema.GroupKind{Group: folder, Kind: t.Name()}
	case "rbac":
		folder += ".authorization"
	case "flowcontrol":
		folder += ".apiserver"
	}
	return schema.GroupKind{Group: folder + ".k8s.io", Kind: t.Name()}
}

// As returns the object itself if it is a *T, and else converts it, dropping the fields that T lacks.
// An error names the field.
func As[T any](o runtime.Object) (*T, error) {
	if typed, ok := any(o).(*T); ok {
		return typed, nil
	}
	typed := new(T)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed) == nil {
		return typed, nil
	}
	// The converter's errors name no field, and those of JSON do.
	text, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	typed = new(T)
	if err := utiljson.Unmarshal(text, typed); err != nil {
		return nil, err
	}
	return typed, nil
}

// VersionOf returns the API version of an object that [Identify] takes, without its group.
func VersionOf(o runtime.Object) string {
	if folders := reflect.Indirect(reflect.ValueOf(o)).Type().PkgPath(); strings.HasPrefix(folders, "k8s.io/api/") {
		return path.Base(folders)
	}
	return o.GetObjectKind().GroupVersionKind().Version
}

// Content returns the JSON of an object as maps, which the caller must not change.
func Content(o runtime.Object) (map[string]any, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(o)
}
