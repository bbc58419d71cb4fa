package limits

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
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
		errs = append(errs, validateType(item.Type, itemPath(i).Child("type"))...)
		if seen[item.Type] {
			errs = append(errs, field.Duplicate(itemPath(i).Child("type"), item.Type))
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
	errs := checkQualified(string(kind), at)
	if errs == nil && !strings.Contains(string(kind), "/") {
		return field.ErrorList{field.Invalid(at, kind, "must be a standard limit type or fully qualified")}
	}
	return errs
}

func validateItem(item *corev1.LimitRangeItem, index int) field.ErrorList {
	var errs field.ErrorList
	if item.Type == corev1.LimitTypePod {
		for _, c := range []column{defaultColumn, defaultRequestColumn} {
			if len(c.in(item)) > 0 {
				errs = append(errs, field.Forbidden(itemPath(index).Child(string(c)), "may not be specified when `type` is 'Pod'"))
			}
		}
		item = &corev1.LimitRangeItem{Type: item.Type, Min: item.Min, Max: item.Max, MaxLimitRequestRatio: item.MaxLimitRequestRatio}
	}
	if item.Type == corev1.LimitTypePersistentVolumeClaim && !has(item.Min, corev1.ResourceStorage) && !has(item.Max, corev1.ResourceStorage) {
		errs = append(errs, field.Required(itemPath(index).Child("limits"), "either minimum or maximum storage value is required, but neither was provided"))
	}
	check := checkName
	if item.Type == corev1.LimitTypePod || item.Type == corev1.LimitTypeContainer {
		check = checkContainerName
	}
	for _, c := range []column{maxColumn, minColumn, defaultColumn, defaultRequestColumn, ratioColumn} {
		for _, name := range namesIn(c.in(item)) {
			errs = append(errs, check(name, c.path(index, name))...)
		}
	}
	for _, name := range namesIn(listsOf(item)...) {
		errs = append(errs, validateOrder(item, index, name)...)
		errs = append(errs, validateRatio(item, name, ratioColumn.path(index, name))...)
	}
	return errs
}

// validateOrder checks min <= defaultRequest <= default <= max, pair by pair.
func validateOrder(item *corev1.LimitRangeItem, index int, name corev1.ResourceName) field.ErrorList {
	var errs field.ErrorList
	for _, pair := range []struct {
		low, high, at, shown column
		format               string
	}{
		{minColumn, maxColumn, minColumn, minColumn, "min value %s is greater than max value %s"},
		{minColumn, defaultRequestColumn, defaultRequestColumn, defaultRequestColumn, "min value %s is greater than default request value %s"},
		{defaultRequestColumn, maxColumn, defaultRequestColumn, defaultRequestColumn, "default request value %s is greater than max value %s"},
		{defaultRequestColumn, defaultColumn, defaultRequestColumn, defaultRequestColumn, "default request value %s is greater than default limit value %s"},
		{minColumn, defaultColumn, defaultColumn, minColumn, "min value %s is greater than default value %s"},
		{defaultColumn, maxColumn, defaultColumn, maxColumn, "default value %s is greater than max value %s"},
	} {
		low, hasLow := pair.low.in(item)[name]
		high, hasHigh := pair.high.in(item)[name]
		if hasLow && hasHigh && compare(low, high) > 0 {
			errs = append(errs, field.Invalid(pair.at.path(index, name), text(pair.shown.in(item)[name]), fmt.Sprintf(pair.format, text(low), text(high))))
		}
	}
	request, hasRequest := item.DefaultRequest[name]
	limit, hasLimit := item.Default[name]
	if !canOvercommit(name) && hasRequest && hasLimit && compare(request, limit) != 0 {
		detail := fmt.Sprintf("default value %s must equal to defaultRequest value %s in %s", text(limit), text(request), name)
		errs = append(errs, field.Invalid(defaultRequestColumn.path(index, name), text(request), detail))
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
	if compare(q, *resource.NewQuantity(1, resource.DecimalSI)) < 0 {
		errs = append(errs, field.Invalid(at, text(q), fmt.Sprintf("ratio %s is less than 1", text(q))))
	}
	if !has(item.Min, name) || !has(item.Max, name) {
		return errs
	}
	exact := milli(q)
	scaled, low, high := inOneUnit(exact, milli(item.Min[name]), milli(item.Max[name]))
	ratio := float(scaled)
	if scaled.Cmp(exact) == 0 {
		ratio /= milliPerWhole
	}
	if span := float(high) / float(low); ratio > span {
		errs = append(errs, field.Invalid(at, text(q), fmt.Sprintf("ratio %s is greater than max/min = %f", text(q), span)))
	}
	return errs
}
