package constraint

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/syntax"
)

// Fault is what is wrong with a requirement. It costs nothing until [Fault.Error] words it.
type Fault uint8

// The faults, in the order in which they are looked for.
const (
	NoFault Fault = iota
	BadKey
	BadOperator
	NeedsValues
	NeedsNoValues
	NeedsOneValue
	BadValue
	NotAnInteger
)

func check(key string, operator Operator, values []string) Fault {
	if !syntax.IsKey(key) {
		return BadKey
	}
	switch operator {
	case In, NotIn:
		if len(values) == 0 {
			return NeedsValues
		}
	case Exists, DoesNotExist:
		if len(values) != 0 {
			return NeedsNoValues
		}
	case Gt, Lt, Gte, Lte, Equals, DoubleEquals, NotEquals:
		if len(values) != 1 {
			return NeedsOneValue
		}
	default:
		return BadOperator
	}
	for _, value := range values {
		if !syntax.IsValue(value) {
			return BadValue
		}
	}
	return NoFault
}

// Error words the fault of the requirement at path. It returns nil for NoFault. The error holds
// only strings, so a shallow copy shares nothing that can change.
func (f Fault) Error(path *field.Path, key, operator string, values []string) *field.Error {
	switch f {
	case BadKey:
		return field.Invalid(path.Child("key"), key, syntax.KeyRule)
	case BadOperator:
		return field.NotSupported(path.Child("operator"), operator, []string{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"})
	case NeedsValues:
		return field.Required(path.Child("values"), operator+" needs at least one value")
	case NeedsNoValues:
		return field.Forbidden(path.Child("values"), operator+" takes no values")
	case NeedsOneValue:
		return field.Required(path.Child("values"), fmt.Sprintf("%s needs exactly one value, not %d", operator, len(values)))
	case BadValue:
		i := slices.IndexFunc(values, func(v string) bool { return !syntax.IsValue(v) })
		return field.Invalid(path.Child("values").Index(i), values[i], syntax.ValueRule)
	case NotAnInteger:
		return field.Invalid(path.Child("values").Index(0), values[0], "the bound of "+operator+" must be an integer that fits in 64 bits")
	}
	return nil
}
