// Package resources is the arithmetic that takes a provider from a machine's size to its allocatable.
package resources

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// Amounts are in the scheduler's units: millicores, bytes and counts. None is negative.
type Amounts map[corev1.ResourceName]int64

// Of converts a list. The result is never nil.
func Of(list corev1.ResourceList) Amounts {
	a := make(Amounts, len(list))
	for name, q := range list {
		a[name] = amount.Of(name, q)
	}
	return a
}

// List is the inverse of [Of].
func (a Amounts) List() corev1.ResourceList {
	list := make(corev1.ResourceList, len(a))
	for name, units := range a {
		list[name] = *amount.Quantity(name, units)
	}
	return list
}

// With replaces some of a's amounts, and returns a.
func (a Amounts) With(overrides Amounts) Amounts {
	maps.Copy(a, overrides)
	return a
}

// AddDevices adds to a resource, which stays unlisted while there is none of it.
func (a Amounts) AddDevices(name corev1.ResourceName, count int64) {
	if count > 0 {
		a[name] = amount.Add(a[name], count)
	}
}

// Less returns what the reserves leave of each of a's resources.
func (a Amounts) Less(reserves ...Amounts) Amounts {
	left := make(Amounts, len(a))
	for name, units := range a {
		for _, reserve := range reserves {
			units = max(0, units-reserve[name])
		}
		left[name] = units
	}
	return left
}

// Overhead returns the share of memory that a machine keeps from the kubelet. Nil is Karpenter's default.
func Overhead(share *float64) float64 {
	if share == nil {
		return 0.075
	}
	return *share
}

// CheckOverhead refuses what is no share, such as a percentage.
func CheckOverhead(share *float64) error {
	if s := Overhead(share); !(s >= 0 && s < 1) {
		return fmt.Errorf("VMMemoryOverhead: must be a share from 0 to below 1, such as 0.075, but is %v", s)
	}
	return nil
}
