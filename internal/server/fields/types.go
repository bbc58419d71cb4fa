package fields

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"sync"
)

func indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// decodesItself holds for a quantity, a time and the like.
func decodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

var fieldsByType sync.Map

// fieldsOf returns the types of a struct's fields by their JSON names. The map must not be changed.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(map[string]reflect.Type)
	}
	types := map[string]reflect.Type{}
	for i := range t.NumField() {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "" && f.Anonymous:
			maps.Copy(types, fieldsOf(f.Type))
		case name != "" && name != "-":
			types[name] = f.Type
		}
	}
	fieldsByType.Store(t, types)
	return types
}
