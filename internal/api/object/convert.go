package object

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// Extended is an object of a linked API type, together with fields that this type lacks.
type Extended interface{ Linked() Object }

// As returns the object itself, or its linked part, if that is a *T, and else converts it as decoding its
// JSON would. That drops the fields that T lacks, and the fieldsV1 of managedFields, which take longer than
// all the rest. An error names the field.
func As[T any](o runtime.Object) (*T, error) { return as[T](o, converterFor(reflect.TypeFor[T]())) }

// AsWithout returns an [As] that neither converts nor checks some fields, for a caller that never reads
// them. A path is of JSON names, and passes through lists: "spec.containers.env".
func AsWithout[T any](paths ...string) func(runtime.Object) (*T, error) {
	convert := newConverter(reflect.TypeFor[T](), paths)
	return func(o runtime.Object) (*T, error) { return as[T](o, convert) }
}

func as[T any](o runtime.Object, convert converter) (*T, error) {
	if typed, ok := any(o).(*T); ok {
		return typed, nil
	}
	if extended, ok := o.(Extended); ok {
		if typed, ok := any(extended.Linked()).(*T); ok {
			return typed, nil
		}
	}
	content, err := Content(o)
	if err != nil {
		return nil, err
	}
	typed := new(T)
	if fault := convert(content, reflect.ValueOf(typed).Elem()); fault != nil {
		return nil, fault
	}
	return typed, nil
}

// converter fills a zero value of one Go type. It reads the usual form of the type's content itself,
// and leaves any other, right or wrong, to viaJSON.
type converter func(content any, into reflect.Value) *fieldError

// fieldError gains its path on the way up, so that valid content pays nothing for it.
type fieldError struct {
	path  string
	cause error
}

func (e *fieldError) Error() string { return strings.TrimPrefix(e.path, ".") + ": " + e.cause.Error() }
func (e *fieldError) Unwrap() error { return e.cause }

func (e *fieldError) under(format string, step any) *fieldError {
	return &fieldError{fmt.Sprintf(format, step) + e.path, e.cause}
}

var converters sync.Map // by reflect.Type

func converterFor(t reflect.Type) converter {
	known, ok := converters.Load(t)
	if !ok {
		known, _ = converters.LoadOrStore(t, newConverter(t, nil))
	}
	return known.(converter)
}

func newConverter(t reflect.Type, without []string) converter {
	switch t {
	case reflect.TypeFor[*metav1.FieldsV1]():
		return func(any, reflect.Value) *fieldError { return nil }
	case reflect.TypeFor[metav1.Time]():
		return convertTime
	case reflect.TypeFor[resource.Quantity]():
		return convertQuantity
	case reflect.TypeFor[corev1.ResourceList]():
		return textMapConverter[corev1.ResourceList](amount.Parse)
	case reflect.TypeFor[map[string]string]():
		return textMapConverter[map[string]string](func(text string) (string, error) { return text, nil })
	}
	if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return viaJSON
	}
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		return structConverter(fieldsOf(t, nil, without))
	case kind == reflect.Pointer:
		return pointerConverter(newConverter(t.Elem(), without))
	case kind == reflect.Slice:
		return sliceConverter(newConverter(t.Elem(), without))
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		return mapConverter(newConverter(t.Elem(), without))
	}
	return convertScalar
}

func viaJSON(content any, into reflect.Value) *fieldError {
	text, err := json.Marshal(content)
	if err == nil {
		err = utiljson.Unmarshal(text, into.Addr().Interface())
	}
	if err != nil {
		return &fieldError{cause: err}
	}
	return nil
}

func convertScalar(content any, into reflect.Value) *fieldError {
	switch value := content.(type) {
	case string:
		if into.Kind() == reflect.String {
			into.SetString(value)
			return nil
		}
	case bool:
		if into.Kind() == reflect.Bool {
			into.SetBool(value)
			return nil
		}
	case int64:
		if into.CanInt() && !into.OverflowInt(value) {
			into.SetInt(value)
			return nil
		}
	}
	return viaJSON(content, into)
}

func convertTime(content any, into reflect.Value) *fieldError {
	text, _ := content.(string)
	if parsed, err := time.Parse(time.RFC3339, text); err == nil {
		into.Addr().Interface().(*metav1.Time).Time = parsed.Local()
		return nil
	}
	return viaJSON(content, into)
}

// convertQuantity refuses a text such as 1e-999999999, on which apimachinery would spend minutes.
func convertQuantity(content any, into reflect.Value) *fieldError {
	text, ok := content.(string)
	if !ok {
		return viaJSON(content, into)
	}
	parsed, err := amount.Parse(strings.TrimSpace(text))
	if err != nil {
		return &fieldError{cause: err}
	}
	*into.Addr().Interface().(*resource.Quantity) = parsed
	return nil
}

func pointerConverter(element converter) converter {
	return func(content any, into reflect.Value) *fieldError {
		if content == nil {
			return nil
		}
		into.Set(reflect.New(into.Type().Elem()))
		return element(content, into.Elem())
	}
}

func sliceConverter(element converter) converter {
	return func(content any, into reflect.Value) *fieldError {
		items, _ := content.([]any)
		if len(items) == 0 {
			return viaJSON(content, into)
		}
		into.Grow(len(items))
		into.SetLen(len(items))
		into.SetCap(len(items))
		for i, item := range items {
			if fault := element(item, into.Index(i)); fault != nil {
				return fault.under("[%d]", i)
			}
		}
		return nil
	}
}

func mapConverter(element converter) converter {
	return func(content any, into reflect.Value) *fieldError {
		members, _ := content.(map[string]any)
		if members == nil {
			return viaJSON(content, into)
		}
		t := into.Type()
		into.Set(reflect.MakeMapWithSize(t, len(members)))
		for _, key := range slices.Sorted(maps.Keys(members)) { // so that the error is always the same
			value := reflect.New(t.Elem()).Elem()
			if fault := element(members[key], value); fault != nil {
				return fault.under("[%s]", key)
			}
			into.SetMapIndex(reflect.ValueOf(key).Convert(t.Key()), value)
		}
		return nil
	}
}

// textMapConverter is mapConverter without reflection, for the maps that every object has many of.
func textMapConverter[M ~map[K]V, K ~string, V any](parse func(string) (V, error)) converter {
	general := mapConverter(newConverter(reflect.TypeFor[V](), nil))
	return func(content any, into reflect.Value) *fieldError {
		members, _ := content.(map[string]any)
		if members == nil {
			return viaJSON(content, into)
		}
		converted := make(M, len(members))
		for key, member := range members {
			text, isText := member.(string)
			value, err := parse(text)
			if !isText || err != nil {
				return general(content, into)
			}
			converted[K(key)] = value
		}
		into.Set(reflect.ValueOf(converted))
		return nil
	}
}

// structField is a field of a struct, or of one that it inlines.
type structField struct {
	name  string
	index []int
	// converter is made on first use: a type may contain itself, and most fields are never met.
	converter func() converter
}

func fieldsOf(t reflect.Type, at []int, without []string) (fields []structField) {
	for i := range t.NumField() {
		f, index := t.Field(i), append(slices.Clip(at), i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct {
			fields = append(fields, fieldsOf(f.Type, index, without)...)
			continue
		}
		if name == "" {
			name = f.Name
		}
		if name == "-" || !f.IsExported() || slices.Contains(without, name) {
			continue
		}
		var below []string
		for _, path := range without {
			if rest, ok := strings.CutPrefix(path, name+"."); ok {
				below = append(below, rest)
			}
		}
		fields = append(fields, structField{name, index, sync.OnceValue(func() converter { return newConverter(f.Type, below) })})
	}
	return fields
}

func structConverter(fields []structField) converter {
	return func(content any, into reflect.Value) *fieldError {
		members, ok := content.(map[string]any)
		if !ok {
			return viaJSON(content, into)
		}
		for i, left := 0, len(members); i < len(fields) && left > 0; i++ {
			f := &fields[i]
			member, present := members[f.name]
			if present {
				left--
			}
			if member == nil {
				continue
			}
			if fault := f.converter()(member, into.FieldByIndex(f.index)); fault != nil {
				return fault.under(".%s", f.name)
			}
		}
		return nil
	}
}
