package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/kubematch/kubematch/internal/amount"
)

// decode fills a typed object as the API server would, and returns the fields that it ignored.
func decode[T any](text []byte, into T) (ignored []error, err error) {
	if mayHoldHugeNumber(text) {
		if err := findFault(text, reflect.TypeOf(into), nil); err != nil {
			return nil, err
		}
	}
	if ignored, err = kjson.UnmarshalStrict(text, into); err == nil {
		return ignored, nil
	}
	// The decoder's errors speak of Go types, and a bad quantity's has no path.
	if fault := findFault(text, reflect.TypeOf(into), nil); fault != nil {
		return nil, fault
	}
	return nil, err
}

// mayHoldHugeNumber looks for a word such as 1e-999999999, on which a Quantity would spend minutes.
func mayHoldHugeNumber(text []byte) bool {
	const longMantissa, longExponent = 100, 3
	length, exponent, numeric := 0, -1, true
	for _, b := range text {
		switch {
		case b == 'e' || b == 'E':
			exponent = 0
		case b >= '0' && b <= '9' || b == '.' || b == '+' || b == '-':
			if length++; exponent >= 0 {
				exponent++
			}
			if numeric && length > longMantissa {
				return true
			}
		case b >= 'A' && b <= 'Z' || b >= 'a' && b <= 'z':
			numeric = false
		case numeric && exponent >= longExponent:
			return true
		default:
			length, exponent, numeric = 0, -1, true
		}
	}
	return false
}

// findFault returns the first value that does not suit its field, with its path.
func findFault(text []byte, t reflect.Type, path *field.Path) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch opening := text[0]; {
	case opening == 'n':
		return nil
	case t == reflect.TypeFor[resource.Quantity]():
		_, err := amount.Parse(strings.TrimSpace(strings.Trim(string(text), `"`)))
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

func describeMismatch(text []byte, want reflect.Type) error {
	var found string
	switch text[0] {
	case '{':
		found = "a mapping"
	case '[':
		found = "a list"
	case '"':
		found = fmt.Sprintf("the text %.40s", text)
	case 't', 'f':
		found = fmt.Sprintf("the boolean %s", text)
	default:
		found = fmt.Sprintf("the number %.40s", text)
	}
	switch kind := want.Kind(); {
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
