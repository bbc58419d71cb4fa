package taint

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/release"
)

// Validate makes the API server's checks of a node's taints. Errors are filed under path, which
// may be nil.
func Validate(taints []corev1.Taint, path *field.Path) field.ErrorList {
	return ValidateFor(release.Release{}, taints, path)
}

// ValidateFor is [Validate] in the words of a release.
func ValidateFor(r release.Release, taints []corev1.Taint, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	words := labelcheck.For(r)
	seen := make(map[corev1.Taint]bool, len(taints))
	for i, t := range taints {
		at := path.Index(i)
		errs = append(errs, words.Key(t.Key, at.Child("key"))...)
		errs = append(errs, validateValue(words, t.Value, at.Child("value"))...)
		if t.Effect == "" {
			errs = append(errs, field.Required(at.Child("effect"), ""))
		}
		errs = append(errs, validateEffect(t.Effect, at.Child("effect"))...)

		identity := corev1.Taint{Key: t.Key, Effect: t.Effect}
		if seen[identity] {
			duplicate := field.Duplicate(at, t.ToString())
			duplicate.Detail = "taints must be unique by key and effect pair"
			errs = append(errs, duplicate)
		}
		seen[identity] = true
	}
	return errs
}

// ValidateTolerations makes the API server's checks of a pod's tolerations. Errors are filed under
// path, which may be nil.
func ValidateTolerations(tolerations []corev1.Toleration, path *field.Path, options ...Option) field.ErrorList {
	var errs field.ErrorList
	words := labelcheck.Wording(since135.among(options))
	for i, t := range tolerations {
		at := path.Index(i)
		if t.Key != "" {
			errs = append(errs, words.Key(t.Key, at.Child("key"))...)
		} else if t.Operator != corev1.TolerationOpExists {
			errs = append(errs, field.Invalid(at.Child("operator"), t.Operator,
				"operator must be Exists when `key` is empty, which means \"match all values and all keys\""))
		}
		if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
			errs = append(errs, field.Invalid(at.Child("effect"), t.Effect, "effect must be 'NoExecute' when `tolerationSeconds` is set"))
		}
		errs = append(errs, validateOperator(words, t, at, options)...)
		errs = append(errs, validateEffect(t.Effect, at.Child("effect"))...)
	}
	return errs
}

// ValidateTolerationsUpdate checks a change to the tolerations of an existing pod. The new ones
// must be valid, and must include each old one, though its seconds may differ. The server applies
// [WithDefaults] to the new ones first, so dropping a default toleration does not fail there.
func ValidateTolerationsUpdate(updated, old []corev1.Toleration, path *field.Path, options ...Option) field.ErrorList {
	kept := make(map[corev1.Toleration]bool, len(updated))
	for _, t := range updated {
		kept[withoutSeconds(t)] = true
	}
	if slices.ContainsFunc(old, func(t corev1.Toleration) bool { return !kept[withoutSeconds(t)] }) {
		return field.ErrorList{field.Forbidden(path, "existing toleration can not be modified except its tolerationSeconds")}
	}
	return ValidateTolerations(updated, path, options...)
}

func validateOperator(words labelcheck.Wording, t corev1.Toleration, at *field.Path, options []Option) field.ErrorList {
	supported := []corev1.TolerationOperator{corev1.TolerationOpEqual, corev1.TolerationOpExists}
	// The server files the value errors of Equal and Exists under the operator.
	operator := at.Child("operator")
	switch t.Operator {
	case "", corev1.TolerationOpEqual:
		return validateValue(words, t.Value, operator)
	case corev1.TolerationOpExists:
		if t.Value != "" {
			return field.ErrorList{field.Invalid(operator, t.Value, "value must be empty when `operator` is 'Exists'")}
		}
		return nil
	case opLess, opGreater:
		if Numeric.among(options) {
			return validateInteger(t.Value, at.Child("value"))
		}
		if since135.among(options) {
			// With the gate off, the server lists the very operator that it refuses.
			supported = append(supported, opLess, opGreater)
		}
	}
	return field.ErrorList{field.NotSupported(operator, t.Operator, supported)}
}

func validateInteger(value string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	switch {
	case value == "":
		errs = append(errs, field.Invalid(path, value, "must be non-empty"))
	case !isCanonical(value):
		errs = append(errs, field.Invalid(path, value, "must be a valid decimal integer in canonical form"))
	}
	if _, err := strconv.ParseInt(value, 10, 64); err != nil {
		errs = append(errs, field.Invalid(path, value, err.Error()))
	}
	return errs
}

func validateValue(words labelcheck.Wording, value string, path *field.Path) field.ErrorList {
	if faults := words.ValueFaults(value); len(faults) > 0 {
		return field.ErrorList{field.Invalid(path, value, strings.Join(faults, ";"))}
	}
	return nil
}

func validateEffect(effect corev1.TaintEffect, path *field.Path) field.ErrorList {
	if effect != "" && !slices.Contains(effects(), effect) {
		return field.ErrorList{field.NotSupported(path, effect, effects())}
	}
	return nil
}

func effects() []corev1.TaintEffect {
	return []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
}
