package limits

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
)

func listsOf(item *corev1.LimitRangeItem) []corev1.ResourceList {
	return []corev1.ResourceList{item.Min, item.Max, item.DefaultRequest, item.Default, item.MaxLimitRequestRatio}
}

// DefaultRange returns a copy of the range as the server stores it. Amounts are rounded up to a
// thousandth, and a Container item takes a missing default from its max, and a missing
// defaultRequest from its default, else its min. It returns nil for nil.
func DefaultRange(r *corev1.LimitRange) *corev1.LimitRange {
	if r == nil {
		return nil
	}
	stored := r.DeepCopy()
	for i := range stored.Spec.Limits {
		item := &stored.Spec.Limits[i]
		resources.Round(listsOf(item)...)
		for _, v := range defaultsOf(r, i) {
			list := &item.DefaultRequest
			if v.side == Limit {
				list = &item.Default
			}
			resources.Put(list, v.name, v.amount)
		}
	}
	return stored
}

// preparedRange is a range taken apart into what it supplies and what it demands.
type preparedRange struct {
	object   string
	defaults []defaultValue
	bounds   []bound.Bound
}

// defaultValue is what a range gives a container that lacks a value.
type defaultValue struct {
	side   Side
	name   corev1.ResourceName
	amount resource.Quantity
	item   int
	source Source
}

func prepare(r *corev1.LimitRange) *preparedRange {
	p := &preparedRange{object: object.Key{GroupKind: kinds.LimitRange, Namespace: r.Namespace, Name: r.Name}.String()}
	for i := range r.Spec.Limits {
		p.defaults = append(p.defaults, defaultsOf(r, i)...)
		p.bounds = append(p.bounds, boundsOf(r, i, p.object)...)
	}
	for i := range p.defaults {
		restoreFormat(&p.defaults[i].amount)
	}
	return p
}

func defaultsOf(r *corev1.LimitRange, index int) []defaultValue {
	item := &r.Spec.Limits[index]
	if item.Type != corev1.LimitTypeContainer {
		return nil
	}
	var values []defaultValue
	takeFirst := func(side Side, name corev1.ResourceName, columns ...bound.Column) {
		for _, c := range columns {
			if q, ok := c.In(item)[name]; ok {
				values = append(values, defaultValue{side, name, amount.Rounded(q), index, Source{FromRange, r.Name, string(c)}})
				return
			}
		}
	}
	for _, name := range resources.Names(listsOf(item)...) {
		takeFirst(Request, name, bound.DefaultRequest, bound.Default, bound.Max, bound.Min)
		takeFirst(Limit, name, bound.Default, bound.Max)
	}
	return values
}

func boundsOf(r *corev1.LimitRange, index int, object string) []bound.Bound {
	item := &r.Spec.Limits[index]
	var bounds []bound.Bound
	for _, c := range []bound.Column{bound.Min, bound.Max, bound.Ratio} {
		for _, name := range resources.Names(c.In(item)) {
			q := amount.Rounded(c.In(item)[name])
			bounds = append(bounds, bound.Bound{Type: item.Type, Column: c, Name: name, Amount: q, Milli: bound.MilliOf(q), Item: index, Object: object})
		}
	}
	return bounds
}

// restoreFormat gives q the format that it has when read back from storage, where 1.5Ki is 1536.
// The format decides how sums that begin with q are printed.
func restoreFormat(q *resource.Quantity) {
	if stored, err := amount.Parse(amount.Text(*q)); err == nil {
		q.Format = stored.Format
	}
}
