package proptest

import "reflect"

// Scramble overwrites all the text and numbers that can be reached from an object through exported
// fields, and empties its maps. Whoever kept a reference into the object then gives other answers.
func Scramble[T any](object T) { scramble(reflect.ValueOf(object)) }

func scramble(v reflect.Value) {
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Interface) && !v.IsNil():
		scramble(v.Elem())
	case kind == reflect.Slice:
		for i := range v.Len() {
			scramble(v.Index(i))
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				scramble(v.Field(i))
			}
		}
	case kind == reflect.Map:
		v.Clear()
	case !v.CanSet():
	case kind == reflect.String:
		v.SetString("scrambled")
	case v.CanInt():
		v.SetInt(v.Int() + 1)
	}
}
