package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// withPath rewords an error of decoding text into a value. The decoder's errors speak of Go types,
// and a bad quantity's has no path.
func withPath(err error, text []byte, into any) error {
	if err == nil || !json.Valid(text) {
		return err
	}
	return cmp.Or(findFault(text, reflect.TypeOf(into), nil), err)
}

// findFault returns the first value that does not suit its field, with its path.
func findFault(text []byte, t reflect.Type, path *field.Path) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	opening := text[0]
	switch {
	case opening == 'n':
		return nil
	case t == reflect.TypeFor[resource.Quantity]():
		_, err := amount.Parse(string(unquoted(text)))
		return under(path, err)
	case opening == '{' && t.Kind() == reflect.Map:
		return eachEntry(text, func(key string, _ int, value []byte) error { return findFault(value, t.Elem(), path.Key(key)) })
	case opening == '[' && t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return eachEntry(text, func(_ string, i int, value []byte) error { return findFault(value, t.Elem(), path.Index(i)) })
	case opening == '{' && t.Kind() == reflect.Struct:
		return eachEntry(text, func(key string, _ int, value []byte) error {
			if fieldType, ok := fieldOf(t, key); ok {
				return findFault(value, fieldType, path.Child(key))
			}
			return nil
		})
	}
	err := json.Unmarshal(text, reflect.New(t).Interface())
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		err = describeMismatch(text, mismatch.Type)
	}
	return under(path, err)
}

// resourceLists are the fields that hold quantities, in any kind.
var resourceLists = []string{"requests", "limits", "capacity", "allocatable", "overhead", "kubeReserved", "systemReserved"}

// findHugeAmount is findFault for an object without a Go type, whose amounts the library will parse.
func findHugeAmount(text []byte, isAmount bool, path *field.Path) error {
	switch {
	case text[0] == '{':
		return eachEntry(text, func(key string, _ int, value []byte) error {
			return findHugeAmount(value, isAmount || slices.Contains(resourceLists, key), path.Child(key))
		})
	case text[0] == '[':
		return eachEntry(text, func(_ string, i int, value []byte) error { return findHugeAmount(value, isAmount, path.Index(i)) })
	case isAmount && isHugeNumber(unquoted(text)):
		return findFault(text, reflect.TypeFor[resource.Quantity](), path)
	}
	return nil
}

func unquoted(text []byte) []byte { return bytes.TrimSpace(bytes.Trim(text, `"`)) }

func under(path *field.Path, err error) error {
	if err == nil || path == nil {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// eachEntry visits the members of an object, repeated ones too, or the elements of an array.
func eachEntry(text []byte, visit func(key string, index int, value []byte) error) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	opening, err := decoder.Token()
	for i := 0; err == nil && decoder.More(); i++ {
		var key string
		if opening == json.Delim('{') {
			token, _ := decoder.Token() // A fault shows again in Decode.
			key, _ = token.(string)
		}
		var value json.RawMessage
		if err = decoder.Decode(&value); err == nil {
			err = visit(key, i, value)
		}
	}
	return err
}

func fieldOf(t reflect.Type, key string) (reflect.Type, bool) {
	for i := range t.NumField() {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct {
			if inner, ok := fieldOf(f.Type, key); ok {
				return inner, true
			}
		} else if name == key && key != "" {
			return f.Type, true
		}
	}
	return nil, false
}

func describe(text []byte) string {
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

func describeMismatch(text []byte, want reflect.Type) error {
	found, kind := describe(text), want.Kind()
	switch {
	case kind == reflect.String && text[0] != '{' && text[0] != '[':
		return fmt.Errorf("must be text, but reads as %s; quote it", found)
	case kind == reflect.String:
		return fmt.Errorf("must be text, but is %s", found)
	case kind == reflect.Bool:
		return fmt.Errorf("must be true or false, but is %s", found)
	case kind == reflect.Slice:
		return fmt.Errorf("must be a list, but is %s", found)
	case kind == reflect.Map || kind == reflect.Struct:
		return fmt.Errorf("must be a mapping, but is %s", found)
	}
	return fmt.Errorf("must be a whole number that fits an %s, but is %s", want.Kind(), found)
}
