// Package newer reads the fields and kinds that Kubernetes gained after v0.34, the oldest API types
// that the library builds with. It is the only place that does.
//
// An object may be Unstructured, or of the caller's Go types, which have the field if they are new
// enough. Either way a field is found by its JSON name.
package newer

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Field returns the value at a path of JSON names as a T, or the zero T if there is none. The
// result shares no memory with the object, which may also be a pointer to a part of a typed object.
func Field[T any](object any, path ...string) (value T, err error) {
	found := find(object, path)
	if found == nil {
		return value, nil
	}
	text, err := json.Marshal(found)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", strings.Join(path, "."), err)
	}
	return value, nil
}

// find returns nil for a field that is absent or zero.
func find(object any, path []string) any {
	v := reflect.ValueOf(object)
	if !v.IsValid() || v.IsZero() {
		return nil
	}
	if u, ok := object.(runtime.Unstructured); ok {
		// An error means a parent of the wrong type, which converting the object reports.
		found, _, _ := unstructured.NestedFieldNoCopy(u.UnstructuredContent(), path...)
		return found
	}
	for _, name := range path {
		v = child(reflect.Indirect(v), name)
		if !v.IsValid() || v.IsZero() {
			return nil
		}
	}
	return v.Interface()
}

// child relies on the API's convention that a Go name is the JSON name in other case.
func child(parent reflect.Value, name string) reflect.Value {
	if parent.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return parent.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
}
