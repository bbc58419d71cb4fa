package constraint

import (
	"errors"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/reason"
)

// invalid is apimachinery's aggregate of field errors, which errors.As cannot look into by itself.
type invalid struct {
	utilerrors.Aggregate
	faults field.ErrorList
}

// Invalid returns one error for the faults of some rules, or nil for none. It holds copies of them.
func Invalid(faults field.ErrorList) error {
	if len(faults) == 0 {
		return nil
	}
	own := make(field.ErrorList, len(faults))
	for i, fault := range faults {
		copied := *fault
		own[i] = &copied
	}
	return &invalid{Aggregate: own.ToAggregate(), faults: own}
}

func (e *invalid) Unwrap() []error          { return e.Errors() }
func (e *invalid) Reasons() []reason.Reason { return Reasons(e.faults) }

// Fields returns the faults in a result of [Invalid].
func Fields(err error) field.ErrorList {
	if err == nil {
		return nil
	}
	e := new(invalid)
	errors.As(err, &e)
	return e.faults
}

// Reasons returns an InvalidTerm for each fault.
func Reasons(faults field.ErrorList) []reason.Reason {
	reasons := make([]reason.Reason, len(faults))
	for i, fault := range faults {
		reasons[i] = reason.Reason{Code: reason.InvalidTerm, Field: fault.Field, Want: fault.ErrorBody()}
	}
	return reasons
}
