package limits

import (
	"math/big"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/amount"
)

// column is a field of a LimitRangeItem, by its name in JSON.
type column string

const (
	minColumn            column = "min"
	maxColumn            column = "max"
	defaultColumn        column = "default"
	defaultRequestColumn column = "defaultRequest"
	ratioColumn          column = "maxLimitRequestRatio"
)

func (c column) in(item *corev1.LimitRangeItem) corev1.ResourceList {
	switch c {
	case minColumn:
		return item.Min
	case maxColumn:
		return item.Max
	case defaultColumn:
		return item.Default
	case defaultRequestColumn:
		return item.DefaultRequest
	}
	return item.MaxLimitRequestRatio
}

func (c column) path(item int, name corev1.ResourceName) *field.Path {
	return itemPath(item).Child(string(c)).Key(string(name))
}

func itemPath(item int) *field.Path {
	return field.NewPath("spec", "limits").Index(item)
}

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
		roundAll(listsOf(item)...)
		for _, v := range defaultsOf(r, i) {
			list := &item.DefaultRequest
			if v.side == Limit {
				list = &item.Default
			}
			put(list, v.name, v.amount)
		}
	}
	return stored
}

// preparedRange is a range taken apart into what it supplies and what it demands.
type preparedRange struct {
	name     string
	object   string
	defaults []defaultValue
	bounds   []bound
}

// defaultValue is what a range gives a container that lacks a value.
type defaultValue struct {
	side   Side
	name   corev1.ResourceName
	amount resource.Quantity
	item   int
	source Source
}

// bound is one min, max or ratio of a range.
type bound struct {
	of     corev1.LimitType
	column column
	name   corev1.ResourceName
	amount resource.Quantity
	milli  *big.Int
	item   int
	object string
}

func prepare(namespace string, ranges []corev1.LimitRange) []preparedRange {
	var prepared []preparedRange
	for i := range ranges {
		r := &ranges[i]
		if !governs(&r.ObjectMeta, namespace) {
			continue
		}
		p := preparedRange{name: r.Name, object: objectName("LimitRange", &r.ObjectMeta)}
		for j := range r.Spec.Limits {
			p.defaults = append(p.defaults, defaultsOf(r, j)...)
			p.bounds = append(p.bounds, boundsOf(r, j, p.object)...)
		}
		for j := range p.defaults {
			restoreFormat(&p.defaults[j].amount)
		}
		prepared = append(prepared, p)
	}
	return prepared
}

func defaultsOf(r *corev1.LimitRange, index int) []defaultValue {
	item := &r.Spec.Limits[index]
	if item.Type != corev1.LimitTypeContainer {
		return nil
	}
	var values []defaultValue
	takeFirst := func(side Side, name corev1.ResourceName, columns ...column) {
		for _, c := range columns {
			if q, ok := c.in(item)[name]; ok {
				values = append(values, defaultValue{side, name, rounded(q), index, Source{FromRange, r.Name, string(c)}})
				return
			}
		}
	}
	for _, name := range namesIn(listsOf(item)...) {
		takeFirst(Request, name, defaultRequestColumn, defaultColumn, maxColumn, minColumn)
		takeFirst(Limit, name, defaultColumn, maxColumn)
	}
	return values
}

func boundsOf(r *corev1.LimitRange, index int, object string) []bound {
	item := &r.Spec.Limits[index]
	var bounds []bound
	for _, c := range []column{minColumn, maxColumn, ratioColumn} {
		for _, name := range namesIn(c.in(item)) {
			q := rounded(c.in(item)[name])
			bounds = append(bounds, bound{item.Type, c, name, q, milli(q), index, object})
		}
	}
	return bounds
}

// restoreFormat gives q the format that it has when read back from storage, where 1.5Ki is 1536.
// The format decides how sums that begin with q are printed.
func restoreFormat(q *resource.Quantity) {
	if stored, err := amount.Parse(text(*q)); err == nil {
		q.Format = stored.Format
	}
}

func governs(policy *metav1.ObjectMeta, namespace string) bool {
	return namespace == "" || policy.Namespace == "" || policy.Namespace == namespace
}

func objectName(kind string, meta *metav1.ObjectMeta) string {
	if meta.Namespace == "" {
		return kind + "/" + meta.Name
	}
	return kind + "/" + meta.Namespace + "/" + meta.Name
}
