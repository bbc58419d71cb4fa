// Package helper has what several plugins need to read their arguments and to score.
package helper

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/object"
)

// ReadArgs decodes a plugin's arguments, and checks them.
func ReadArgs[T any, P interface {
	*T
	runtime.Object
}](text []byte, path *field.Path, validate func(T, *field.Path) field.ErrorList) (args T, err error) {
	if err := object.DecodeStrict(text, P(&args)); err != nil {
		return args, fmt.Errorf("%s: %w", path, err)
	}
	return args, object.JoinErrors(validate(args, path))
}

// CheckRange reports a value that lies outside its bounds, which are inclusive.
func CheckRange(path *field.Path, value, lowest, highest int64) field.ErrorList {
	if value < lowest || value > highest {
		return field.ErrorList{field.Invalid(path, value, fmt.Sprintf("must be from %d to %d", lowest, highest))}
	}
	return nil
}
