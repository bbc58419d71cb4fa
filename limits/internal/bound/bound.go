// Package bound holds a request and a limit against the min, max and ratio of a LimitRange, with the
// LimitRanger's arithmetic.
package bound

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/reason"
)

// Column is a field of a LimitRangeItem, by its name in JSON.
type Column string

// The columns. The first three hold bounds.
const (
	Min            Column = "min"
	Max            Column = "max"
	Ratio          Column = "maxLimitRequestRatio"
	Default        Column = "default"
	DefaultRequest Column = "defaultRequest"
)

// In returns the item's list for the column.
func (c Column) In(item *corev1.LimitRangeItem) corev1.ResourceList {
	switch c {
	case Min:
		return item.Min
	case Max:
		return item.Max
	case Default:
		return item.Default
	case DefaultRequest:
		return item.DefaultRequest
	}
	return item.MaxLimitRequestRatio
}

// Path returns the path of an entry in its range.
func (c Column) Path(item int, name corev1.ResourceName) *field.Path {
	return ItemPath(item).Child(string(c)).Key(string(name))
}

// ItemPath returns the path of an item in its range.
func ItemPath(item int) *field.Path {
	return field.NewPath("spec", "limits").Index(item)
}

// Bound is one min, max or ratio of a range.
type Bound struct {
	Type   corev1.LimitType
	Column Column
	Name   corev1.ResourceName
	Amount resource.Quantity
	Milli  Milli
	// Item is the index of its item in the range Object.
	Item   int
	Object string
}

// String names the bound, as in "Container max of 2".
func (b *Bound) String() string {
	return fmt.Sprintf("%s %s of %s", b.Type, b.Column, amount.Text(b.Amount))
}

// Allows is true of a nil bound.
func (b *Bound) Allows(request, limit Milli) bool {
	return b == nil || b.BrokenBy(request, limit) == ""
}

// BrokenBy returns the first thing wrong with a request and a limit, or no code.
func (b *Bound) BrokenBy(request, limit Milli) reason.Code {
	if b.Column == Ratio {
		return b.ratioBrokenBy(request, limit)
	}
	enforced := b.Milli
	if request.huge != nil || limit.huge != nil || enforced.huge != nil {
		request, limit, enforced = InOneUnit(request, limit, enforced)
	}
	// A claim's maximum is on its request.
	isMin, isClaim := b.Column == Min, b.Type == corev1.LimitTypePersistentVolumeClaim
	switch {
	case (isMin || isClaim) && !request.present:
		return reason.RequestRequired
	case isMin && request.Cmp(enforced) < 0:
		return reason.RequestBelowMinimum
	case isMin && limit.present && limit.Cmp(enforced) < 0:
		return reason.LimitBelowMinimum
	case isMin:
		return ""
	case !isClaim && !limit.present:
		return reason.LimitRequired
	case limit.present && limit.Cmp(enforced) > 0:
		return reason.LimitAboveMaximum
	case request.present && request.Cmp(enforced) > 0:
		return reason.RequestAboveMaximum
	}
	return ""
}

// BrokenByStated is [Bound.BrokenBy] where an amount may be missing.
func (b *Bound) BrokenByStated(request, limit Milli) reason.Code {
	if b.Column == Ratio && (!request.present || !limit.present) {
		return ""
	}
	return b.BrokenBy(cmp.Or(request, b.Milli), cmp.Or(limit, b.Milli))
}

func (b *Bound) ratioBrokenBy(request, limit Milli) reason.Code {
	switch {
	case request.Sign() == 0:
		return reason.RequestRequired
	case limit.Sign() == 0:
		return reason.LimitRequired
	}
	if _, exceeded := b.RatioOf(request, limit); exceeded {
		return reason.RatioExceeded
	}
	return ""
}

// RatioOf divides in float64 as the server does, which refuses some exact hits: 403m over 100m
// exceeds 4.03.
func (b *Bound) RatioOf(request, limit Milli) (ratio float64, exceeded bool) {
	request, limit, wholeBound := InOneUnit(request, limit, b.Milli)
	ratio = limit.Float() / request.Float()
	if !b.Milli.fits() {
		return ratio, ratio > wholeBound.Float()
	}
	return ratio, ratio*MilliPerWhole > b.Milli.Float()
}

// Span holds the tightest bounds that any range puts on one resource of containers, of pods or of
// claims. Each may be nil.
type Span struct {
	Name            corev1.ResourceName
	Min, Max, Ratio *Bound
}

// Tighten takes the bound if it is tighter than the span's own.
func (s *Span) Tighten(b *Bound) {
	switch {
	case b.Column == Min && (s.Min == nil || b.Milli.Cmp(s.Min.Milli) > 0):
		s.Min = b
	case b.Column == Max && (s.Max == nil || b.Milli.Cmp(s.Max.Milli) < 0):
		s.Max = b
	case b.Column == Ratio && (s.Ratio == nil || b.Milli.Cmp(s.Ratio.Milli) < 0):
		s.Ratio = b
	}
}

// Allows reports whether a request and a limit meet every bound that went into the span.
func (s *Span) Allows(request, limit Milli) bool {
	return s.Min.Allows(request, limit) && s.Max.Allows(request, limit) && s.Ratio.Allows(request, limit)
}
