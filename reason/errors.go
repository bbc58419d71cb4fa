package reason

import (
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Codes for errors of validation.
const (
	// InvalidField: the API server would not accept the value at Field. Want says why.
	InvalidField Code = "InvalidField"
)

var errorPhrases = map[Code]phrase{InvalidField: {claim: "{want}"}}

// Of returns the reasons behind a refusal or a validation error, however it was wrapped or joined. Each
// [field.Error] in it becomes an InvalidField reason. It returns nil for any other error, such as that
// of an unreadable file, and for nil.
func Of(err error) []Reason {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // This walks the whole tree, where errors.As stops at the first.
	case interface{ Reasons() []Reason }:
		return err.Reasons()
	case *field.Error:
		if err != nil {
			return []Reason{{Code: InvalidField, Field: err.Field, Want: err.ErrorBody()}}
		}
	case utilerrors.Aggregate:
		causes = err.Errors()
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	}
	var reasons []Reason
	for _, cause := range causes {
		reasons = append(reasons, Of(cause)...)
	}
	return reasons
}
