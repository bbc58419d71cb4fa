package device

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// share is what a request consumes of each capacity of a device.
type share = map[resourcev1.QualifiedName]resource.Quantity

var errNotRepresentable = errors.New("the request cannot be rounded up to a step of the device's range")

// shareOf returns what a request would consume of a device, or false if the device could not give
// that even when idle. A capacity that is not requested takes its policy's default, or else all of it.
func shareOf(requests share, d *resourcev1.Device, fractional bool) (share, bool, error) {
	for name := range requests {
		if _, ok := d.Capacity[name]; !ok {
			return nil, false, nil
		}
	}
	consumed, fits := make(share, len(d.Capacity)), true
	for _, name := range slices.Sorted(maps.Keys(d.Capacity)) {
		capacity := d.Capacity[name]
		policy := capacity.RequestPolicy
		q, requested := requests[name]
		var err error
		switch {
		case requested && policy != nil:
			q, err = roundUp(q, policy, fractional)
		case !requested && policy != nil && policy.Default != nil:
			q = *policy.Default
		case !requested:
			q = capacity.Value
		}
		if err == nil && q.Sign() < 0 {
			err = errors.New("the amount is negative")
		}
		if err != nil {
			return nil, false, fmt.Errorf("capacity %q: %w", name, err)
		}
		consumed[name] = q
		fits = fits && allows(policy, q) && amount.Compare(q, capacity.Value) <= 0
	}
	return consumed, fits, nil
}

// roundUp returns the least amount that the policy allows and that covers q, or else q.
func roundUp(q resource.Quantity, policy *resourcev1.CapacityRequestPolicy, fractional bool) (resource.Quantity, error) {
	valid := policy.ValidRange
	switch {
	case valid == nil || valid.Min == nil:
		if i := slices.IndexFunc(policy.ValidValues, func(v resource.Quantity) bool { return amount.Compare(q, v) <= 0 }); i >= 0 {
			return policy.ValidValues[i], nil
		}
		return q, nil
	case amount.Compare(q, *valid.Min) < 0:
		return *valid.Min, nil
	case valid.Step == nil:
		return q, nil
	}
	// Steps are counted in whole units, or in thousandths where the release can and the range allows it.
	scale := resource.Scale(0)
	if fractional && inMillis(valid.Min) && inMillis(valid.Max) && inMillis(valid.Step) {
		scale = resource.Milli
	}
	tooLarge := amount.Compare(q, *resource.NewScaledQuantity(math.MaxInt64, scale)) > 0
	wanted, least, step := q.ScaledValue(scale), valid.Min.ScaledValue(scale), valid.Step.ScaledValue(scale)
	if tooLarge || least < 0 || step <= 0 || scale == resource.Milli && !inMillis(&q) {
		return q, errNotRepresentable
	}
	missing := (step - (wanted-least)%step) % step
	if wanted > math.MaxInt64-missing {
		return q, errNotRepresentable
	}
	rounded := wanted + missing
	if scale == resource.Milli && rounded%1000 != 0 {
		return *resource.NewMilliQuantity(rounded, valid.Step.Format), nil
	}
	if scale == resource.Milli {
		rounded /= 1000
	}
	return *resource.NewQuantity(rounded, valid.Step.Format), nil
}

// inMillis reports whether q is nil, or a number of thousandths that an int64 holds.
func inMillis(q *resource.Quantity) bool {
	return q == nil || amount.Compare(*q, *resource.NewMilliQuantity(q.MilliValue(), q.Format)) == 0
}

// allows reports whether a policy allows an amount that is rounded up already.
func allows(policy *resourcev1.CapacityRequestPolicy, q resource.Quantity) bool {
	switch {
	case policy == nil:
		return true
	case policy.ValidRange != nil:
		return policy.ValidRange.Max == nil || amount.Compare(q, *policy.ValidRange.Max) <= 0
	default:
		return len(policy.ValidValues) == 0 || slices.ContainsFunc(policy.ValidValues, q.Equal)
	}
}

func tameCapacities(capacities map[resourcev1.QualifiedName]resourcev1.DeviceCapacity) {
	tame := func(quantities ...*resource.Quantity) {
		for _, q := range quantities {
			if q != nil {
				*q = amount.Tame(*q)
			}
		}
	}
	for name, capacity := range capacities {
		tame(&capacity.Value)
		capacities[name] = capacity
		policy := capacity.RequestPolicy
		if policy == nil {
			continue
		}
		tame(policy.Default)
		for i := range policy.ValidValues {
			tame(&policy.ValidValues[i])
		}
		if valid := policy.ValidRange; valid != nil {
			tame(valid.Min, valid.Max, valid.Step)
		}
	}
}
