package fields

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/fieldpath"
)

// Decode fills a Go type from JSON content as the API server does, leaving out the fields that the
// type lacks. An error names the field and what it must be.
func Decode[T any](content map[string]any, into T) error {
	if err := Mismatch(content, into); err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content, into)
}

// Mismatch returns the first value of some JSON content that does not suit its field in the Go type of like.
func Mismatch[T any](content map[string]any, like T) error {
	return mismatch(content, reflect.TypeOf(like), nil)
}

func mismatch(value any, t reflect.Type, at *fieldpath.Path) error {
	t = indirect(t)
	members, isMap := value.(map[string]any)
	items, isList := value.([]any)
	switch {
	case value == nil:
	case isMap && t.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if err := mismatch(members[key], t.Elem(), at.Key(key)); err != nil {
				return err
			}
		}
	case isMap && t.Kind() == reflect.Struct && !decodesItself(t):
		types := fieldsOf(t)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if types[name] == nil {
				continue
			}
			if err := mismatch(members[name], types[name], at.Child(name)); err != nil {
				return err
			}
		}
	case isList && t.Kind() == reflect.Slice:
		for i, item := range items {
			if err := mismatch(item, t.Elem(), at.Index(i)); err != nil {
				return err
			}
		}
	default:
		if err := leafMismatch(value, t); err != nil {
			return fmt.Errorf("%s: %w", at.String(), err)
		}
	}
	return nil
}

func leafMismatch(value any, t reflect.Type) error {
	if t.Kind() == reflect.Interface || t.Kind() == reflect.String && reflect.TypeOf(value).Kind() == reflect.String {
		return nil
	}
	text, err := json.Marshal(value)
	switch {
	case err != nil:
		return err
	case t == reflect.TypeFor[resource.Quantity]():
		_, err := amount.Parse(strings.TrimSpace(strings.Trim(string(text), `"`)))
		return err
	}
	err = json.Unmarshal(text, reflect.New(t).Interface())
	var wrongType *json.UnmarshalTypeError
	if !errors.As(err, &wrongType) {
		return err
	}
	found := Describe(text)
	switch want := wrongType.Type.Kind(); {
	case t == reflect.TypeFor[[]byte]():
		// The value may be a Secret's.
		return errors.New("must be text in base64")
	case want == reflect.String && text[0] != '{' && text[0] != '[':
		return fmt.Errorf("must be text, but reads as %s; quote it", found)
	case want == reflect.String:
		return fmt.Errorf("must be text, but is %s", found)
	case want == reflect.Bool:
		return fmt.Errorf("must be true or false, but is %s", found)
	case want == reflect.Slice:
		return fmt.Errorf("must be a list, but is %s", found)
	case want == reflect.Map || want == reflect.Struct:
		return fmt.Errorf("must be a mapping, but is %s", found)
	default:
		return fmt.Errorf("must be a whole number that fits an %s, but is %s", want, found)
	}
}

// Describe says what sort of value some JSON is.
func Describe(text []byte) string {
	switch text[0] {
	case '{':
		return "a mapping"
	case '[':
		return "a list"
	case '"':
		return fmt.Sprintf("the text %.40s", text)
	case 't', 'f':
		return fmt.Sprintf("the boolean %.5s", text)
	case 'n':
		return "empty"
	}
	return fmt.Sprintf("the number %.40s", text)
}
