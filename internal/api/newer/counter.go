package newer

import "k8s.io/apimachinery/pkg/api/resource"

// CounterValue reads how much a device consumes of a shared counter. From Kubernetes 1.38 the value is a
// pointer, and absent if valueFrom is set. Older types drop valueFrom, and leave a value that was never
// parsed. In both cases the amount is not known.
func CounterValue[Q resource.Quantity | *resource.Quantity](field Q) (value resource.Quantity, known bool) {
	switch field := any(field).(type) {
	case resource.Quantity:
		value = field
	case *resource.Quantity:
		if field != nil {
			value = *field
		}
	}
	return value, value != resource.Quantity{}
}
