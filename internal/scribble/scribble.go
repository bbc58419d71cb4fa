// Package scribble overwrites data in place, so that a test can see who else holds it. Only tests
// import it.
package scribble

import "reflect"

// Over changes every string, and empties every map, that exported fields lead to from value.
func Over(value any) { over(reflect.ValueOf(value)) }

func over(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		over(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			over(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				over(v.Field(i))
			}
		}
	case reflect.Map:
		v.Clear()
	case reflect.String:
		if v.CanSet() {
			v.SetString("scribbled")
		}
	}
}
