package jsonfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/reason"
)

// Each is [Values] for several readers. An error names the reader by its Name method, which a file
// has, or else by its place in the list.
func Each(readers []io.Reader, visit func(json.RawMessage) error) error {
	for i, r := range readers {
		if err := Values(r, visit); err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(nameOf(r), fmt.Sprintf("reply %d", i+1)), err)
		}
	}
	return nil
}

func nameOf(r io.Reader) string {
	// A failed os.Open returns a nil file, whose Name panics.
	if file, ok := r.(interface{ Name() string }); ok && !isNil(r) {
		return file.Name()
	}
	return ""
}

// Pages remembers, for each kind of reply, whether its last page was seen.
type Pages map[string]bool

// Add notes a page, and what it gives to ask for the next.
func (p Pages) Add(kind, next string) { p[kind] = p[kind] || next == "" }

// Unfinished returns the first kind of which every page points to another.
func (p Pages) Unfinished() (kind string, found bool) {
	for _, kind := range slices.Sorted(maps.Keys(p)) {
		if !p[kind] {
			return kind, true
		}
	}
	return "", false
}

// Object decodes the fields that the caller needs from an object, typed or Unstructured.
func Object[T any](object runtime.Object, into *T) error {
	text, err := json.Marshal(object)
	switch {
	case err != nil:
		return fmt.Errorf("encoding the %T: %w", object, err)
	case string(text) == "null":
		return errors.New("the object is nil")
	}
	return Item(text, func(item T) error {
		*into = item
		return nil
	})
}

// Scalar is a text or a number, as people write quantities with and without quotes.
type Scalar string

// UnmarshalJSON leaves the Scalar empty for null.
func (s *Scalar) UnmarshalJSON(text []byte) error {
	var number json.Number
	if json.Unmarshal(text, &number) == nil {
		*s = Scalar(number)
		return nil
	}
	return json.Unmarshal(text, (*string)(s))
}

func isNil(r io.Reader) bool {
	v := reflect.ValueOf(r)
	return r == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

// Unread returns a reason for each field of a node class's spec that is set, and is not among the known
// paths, which are separated by spaces. A known path covers all that lies under it.
func Unread(class runtime.Object, object, known string) (notChecked []reason.Reason) {
	var fields struct{ Spec map[string]any }
	if Object(class, &fields) != nil {
		return nil
	}
	paths := strings.Fields(known)
	var walk func(prefix string, values map[string]any)
	walk = func(prefix string, values map[string]any) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			switch inner, isObject := values[name].(map[string]any); {
			case values[name] == nil || slices.Contains(paths, prefix+name):
			case isObject && slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, prefix+name+".") }):
				walk(prefix+name+".", inner)
			default:
				path := "spec." + prefix + name
				notChecked = append(notChecked, reason.Reason{Code: reason.NotChecked, Object: object, Field: path, Subject: "what the node class's " + path + " does to its nodes"})
			}
		}
	}
	walk("", fields.Spec)
	return notChecked
}
