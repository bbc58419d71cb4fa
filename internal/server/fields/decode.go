package fields

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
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

// Mismatch returns the first value of some JSON content that does not suit its field in the Go type of
// like. The error never shows a value of a Secret.
func Mismatch[T any](content map[string]any, like T) error {
	t, describe := reflect.TypeOf(like), describer(Describe)
	if t == reflect.TypeFor[*corev1.Secret]() || content["kind"] == "Secret" {
		describe = sortOf
	}
	return mismatch(content, t, nil, describe)
}

// describer puts some JSON into words.
type describer func(text []byte) string

func mismatch(value any, t reflect.Type, at *fieldpath.Path, describe describer) error {
	t = indirect(t)
	members, isMap := value.(map[string]any)
	items, isList := value.([]any)
	switch {
	case value == nil:
	case isMap && t.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if err := mismatch(members[key], t.Elem(), at.Key(key), describe); err != nil {
				return err
			}
		}
	case isMap && t.Kind() == reflect.Struct && !decodesItself(t):
		types := fieldsOf(t)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if types[name] == nil {
				continue
			}
			if err := mismatch(members[name], types[name], at.Child(name), describe); err != nil {
				return err
			}
		}
	case isList && t.Kind() == reflect.Slice:
		for i, item := range items {
			if err := mismatch(item, t.Elem(), at.Index(i), describe); err != nil {
				return err
			}
		}
	default:
		if err := leafMismatch(value, t, describe); err != nil {
			return fmt.Errorf("%s: %w", at.String(), err)
		}
	}
	return nil
}

func leafMismatch(value any, t reflect.Type, describe describer) error {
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
	found := describe(text)
	switch want := wrongType.Type.Kind(); {
	case t == reflect.TypeFor[[]byte]():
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

// Describe says what sort of value some JSON is, and shows it if it is neither a list nor a mapping.
func Describe(text []byte) string {
	if strings.IndexByte("{[n", text[0]) >= 0 {
		return sortOf(text)
	}
	return fmt.Sprintf("the %s %.40s", strings.TrimPrefix(sortOf(text), "a "), text)
}

func sortOf(text []byte) string {
	switch text[0] {
	case '{':
		return "a mapping"
	case '[':
		return "a list"
	case '"':
		return "text"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "empty"
	}
	return "a number"
}
