package limits

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
)

// ValidateRange makes the server's checks of a range's spec, and of its name if it has one. Like the
// server it applies [DefaultRange] first, so an error may name a default that was not written. A nil
// range is an error.
func ValidateRange(r *corev1.LimitRange) field.ErrorList {
	if r == nil {
		return field.ErrorList{field.Required(field.NewPath("spec"), "the range is nil")}
	}
	var errs field.ErrorList
	if r.Name != "" {
		for _, fault := range validation.IsDNS1123Subdomain(r.Name) {
			errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), r.Name, fault))
		}
	}
	seen := map[corev1.LimitType]bool{}
	for i, item := range DefaultRange(r).Spec.Limits {
		errs = append(errs, validateType(item.Type, bound.ItemPath(i).Child("type"))...)
		if seen[item.Type] {
			errs = append(errs, field.Duplicate(bound.ItemPath(i).Child("type"), item.Type))
		}
		seen[item.Type] = true
		errs = append(errs, validateItem(&item, i)...)
	}
	return errs
}

func validateType(kind corev1.LimitType, at *field.Path) field.ErrorList {
	switch kind {
	case corev1.LimitTypeContainer, corev1.LimitTypePod, corev1.LimitTypePersistentVolumeClaim:
		return nil
	}
	errs := labelcheck.Original.Key(string(kind), at)
	if errs == nil && !strings.Contains(string(kind), "/") {
		return field.ErrorList{field.Invalid(at, kind, "must be a standard limit type or fully qualified")}
	}
	return errs
}

func validateItem(item *corev1.LimitRangeItem, index int) field.ErrorList {
	var errs field.ErrorList
	if item.Type == corev1.LimitTypePod {
		for _, c := range []bound.Column{bound.Default, bound.DefaultRequest} {
			if len(c.In(item)) > 0 {
				errs = append(errs, field.Forbidden(bound.ItemPath(index).Child(string(c)), "may not be specified when `type` is 'Pod'"))
			}
		}
		item = &corev1.LimitRangeItem{Type: item.Type, Min: item.Min, Max: item.Max, MaxLimitRequestRatio: item.MaxLimitRequestRatio}
	}
	if item.Type == corev1.LimitTypePersistentVolumeClaim && !resources.Has(item.Min, corev1.ResourceStorage) && !resources.Has(item.Max, corev1.ResourceStorage) {
		errs = append(errs, field.Required(bound.ItemPath(index).Child("limits"), "either minimum or maximum storage value is required, but neither was provided"))
	}
	check := checkName
	if item.Type == corev1.LimitTypePod || item.Type == corev1.LimitTypeContainer {
		check = checkContainerName
	}
	for _, c := range []bound.Column{bound.Max, bound.Min, bound.Default, bound.DefaultRequest, bound.Ratio} {
		for _, name := range resources.Names(c.In(item)) {
			errs = append(errs, check(name, c.Path(index, name))...)
		}
	}
	for _, name := range resources.Names(listsOf(item)...) {
		errs = append(errs, validateOrder(item, index, name)...)
		errs = append(errs, validateRatio(item, name, bound.Ratio.Path(index, name))...)
	}
	return errs
}

// validateOrder checks min <= defaultRequest <= default <= max, pair by pair.
func validateOrder(item *corev1.LimitRangeItem, index int, name corev1.ResourceName) field.ErrorList {
	var errs field.ErrorList
	for _, pair := range []struct {
		low, high, at, shown bound.Column
		format               string
	}{
		{bound.Min, bound.Max, bound.Min, bound.Min, "min value %s is greater than max value %s"},
		{bound.Min, bound.DefaultRequest, bound.DefaultRequest, bound.DefaultRequest, "min value %s is greater than default request value %s"},
		{bound.DefaultRequest, bound.Max, bound.DefaultRequest, bound.DefaultRequest, "default request value %s is greater than max value %s"},
		{bound.DefaultRequest, bound.Default, bound.DefaultRequest, bound.DefaultRequest, "default request value %s is greater than default limit value %s"},
		{bound.Min, bound.Default, bound.Default, bound.Min, "min value %s is greater than default value %s"},
		{bound.Default, bound.Max, bound.Default, bound.Max, "default value %s is greater than max value %s"},
	} {
		low, hasLow := pair.low.In(item)[name]
		high, hasHigh := pair.high.In(item)[name]
		if hasLow && hasHigh && amount.Compare(low, high) > 0 {
			errs = append(errs, field.Invalid(pair.at.Path(index, name), amount.Text(pair.shown.In(item)[name]), fmt.Sprintf(pair.format, amount.Text(low), amount.Text(high))))
		}
	}
	request, hasRequest := item.DefaultRequest[name]
	limit, hasLimit := item.Default[name]
	if !resources.CanOvercommit(name) && hasRequest && hasLimit && amount.Compare(request, limit) != 0 {
		detail := fmt.Sprintf("default value %s must equal to defaultRequest value %s in %s", amount.Text(limit), amount.Text(request), name)
		errs = append(errs, field.Invalid(bound.DefaultRequest.Path(index, name), amount.Text(request), detail))
	}
	return errs
}

// validateRatio checks 1 <= ratio <= max/min, in float64 as the server does.
func validateRatio(item *corev1.LimitRangeItem, name corev1.ResourceName, at *field.Path) field.ErrorList {
	q, ok := item.MaxLimitRequestRatio[name]
	if !ok {
		return nil
	}
	var errs field.ErrorList
	if amount.Compare(q, *resource.NewQuantity(1, resource.DecimalSI)) < 0 {
		errs = append(errs, field.Invalid(at, amount.Text(q), fmt.Sprintf("ratio %s is less than 1", amount.Text(q))))
	}
	if !resources.Has(item.Min, name) || !resources.Has(item.Max, name) {
		return errs
	}
	exact := bound.MilliOf(q)
	scaled, low, high := bound.InOneUnit(exact, bound.MilliOf(item.Min[name]), bound.MilliOf(item.Max[name]))
	ratio := scaled.Float()
	if scaled.Cmp(exact) == 0 {
		ratio /= bound.MilliPerWhole
	}
	if span := high.Float() / low.Float(); ratio > span {
		errs = append(errs, field.Invalid(at, amount.Text(q), fmt.Sprintf("ratio %s is greater than max/min = %f", amount.Text(q), span)))
	}
	return errs
}
