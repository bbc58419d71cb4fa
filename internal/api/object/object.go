// Package object reads API objects that may be typed or Unstructured.
package object

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

const builtInTypes = "k8s.io/api/"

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
	folders, builtIn := strings.CutPrefix(t.PkgPath(), builtInTypes)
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

// VersionOf returns the API version of an object that [Identify] takes, without its group.
func VersionOf(o runtime.Object) string {
	if folders := goType(o).PkgPath(); strings.HasPrefix(folders, builtInTypes) {
		return path.Base(folders)
	}
	return o.GetObjectKind().GroupVersionKind().Version
}

// Content returns the JSON of an object as maps, which the caller must not change.
func Content(o runtime.Object) (map[string]any, error) {
	if _, isMaps := o.(runtime.Unstructured); isMaps || strings.HasPrefix(goType(o).PkgPath(), builtInTypes) {
		return runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	}
	// The converter trusts a type's own ToUnstructured, and that of Karpenter's durations returns raw bytes.
	text, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	var content map[string]any
	err = json.Unmarshal(text, &content)
	return content, err
}

func goType(o runtime.Object) reflect.Type { return reflect.Indirect(reflect.ValueOf(o)).Type() }
