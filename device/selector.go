package device

import (
	"errors"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device/internal/expr"
)

// Selector is a compiled CEL expression about one device. The zero value matches every device.
type Selector struct {
	expression string
	program    *expr.Program
	err        error // why it does not compile
}

// Compile compiles the expression of a device selector. After an error, the selector matches no device
// and gives that error again.
//
// If the expression calls a function that this package lacks, the error is [errors.ErrUnsupported].
// The cluster may have that function, so nothing is known about what the selector matches.
func Compile(expression string) (Selector, error) {
	program, err := expr.Compile(expression)
	return Selector{expression, program, err}, err
}

// Matches reports whether the selector is true of a device that the driver publishes.
//
// An error is no mismatch: the scheduler gives up on the whole pod. It comes from reading an
// attribute that the device lacks, from a result that is not a bool, or from exceeding the cost
// limit of Kubernetes. It is [errors.ErrUnsupported] if the device has a kind of attribute that
// this package cannot read.
func (s Selector) Matches(driver string, d *resourcev1.Device) (bool, error) {
	if d == nil {
		return false, errors.New("the device is nil")
	}
	if s.program == nil || s.err != nil {
		return s.err == nil, s.err
	}
	if err := expr.CheckAttributes(d); err != nil {
		return false, err
	}
	var read []expr.Name
	matches, _, err := s.program.Eval(driver, d, func(name expr.Name) { read = append(read, name) })
	if err != nil {
		return false, withSpelling(err, misspellings(read, expr.Names(driver, d)))
	}
	return matches, nil
}

// String returns the expression.
func (s Selector) String() string { return s.expression }
