package taint

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Option turns on behaviour that Kubernetes 1.34 does not have. The zero value turns on nothing.
type Option uint8

// Numeric enables the operators Gt and Lt, as the gate TaintTolerationComparisonOperators does
// from Kubernetes 1.35. Gt tolerates a taint whose value is greater than the toleration's.
const Numeric Option = 1

// since135 gives errors the words of Kubernetes 1.35 and later.
const since135 Option = 2

// OptionFor returns the option that gives the answers of a release.
func OptionFor(r release.Release) Option {
	var o Option
	if r.Enabled(release.TaintTolerationComparisonOperators) {
		o |= Numeric
	}
	if r.AtLeast(35) {
		o |= since135
	}
	return o
}

func (o Option) among(options []Option) bool {
	return slices.ContainsFunc(options, func(given Option) bool { return given&o != 0 })
}

// The API types name these only from Kubernetes 1.35.
const (
	opGreater corev1.TolerationOperator = "Gt"
	opLess    corev1.TolerationOperator = "Lt"
)

// Tolerates reports whether any of the tolerations matches the taint, whatever its effect.
func Tolerates(tolerations []corev1.Toleration, t corev1.Taint, options ...Option) bool {
	return firstMatch(tolerations, &t, options) >= 0
}

// Matching returns the index of the first toleration that matches the taint, or -1 and false.
func Matching(tolerations []corev1.Toleration, t corev1.Taint, options ...Option) (index int, ok bool) {
	index = firstMatch(tolerations, &t, options)
	return index, index >= 0
}

// Untolerated returns the first taint that keeps a pod with these tolerations from being scheduled.
func Untolerated(tolerations []corev1.Toleration, taints []corev1.Taint, options ...Option) (first corev1.Taint, found bool) {
	for i := range taints {
		if blocks(tolerations, &taints[i], options) {
			return taints[i], true
		}
	}
	return corev1.Taint{}, false
}

// AllUntolerated yields every taint that no toleration matches, whatever its effect, in order.
func AllUntolerated(tolerations []corev1.Toleration, taints []corev1.Taint, options ...Option) iter.Seq[corev1.Taint] {
	return func(yield func(corev1.Taint) bool) {
		for i := range taints {
			if firstMatch(tolerations, &taints[i], options) < 0 && !yield(taints[i]) {
				return
			}
		}
	}
}

// Explain returns a reason for each taint that keeps a pod with these tolerations from being
// scheduled, in the order of the taints. It returns nil when [Untolerated] finds nothing.
func Explain(tolerations []corev1.Toleration, taints []corev1.Taint, options ...Option) []reason.Reason {
	var reasons []reason.Reason
	for i := range taints {
		if t := &taints[i]; blocks(tolerations, t, options) {
			reasons = append(reasons, reason.Reason{Code: reason.TaintNotTolerated, Field: "spec.tolerations", Found: t.ToString()})
		}
	}
	return reasons
}

// Penalty counts the PreferNoSchedule taints that are not tolerated. The scheduler favours the
// nodes with the fewest.
func Penalty(tolerations []corev1.Toleration, taints []corev1.Taint, options ...Option) int {
	count := 0
	for i := range taints {
		if t := &taints[i]; t.Effect == corev1.TaintEffectPreferNoSchedule && firstMatch(tolerations, t, options) < 0 {
			count++
		}
	}
	return count
}

func blocks(tolerations []corev1.Toleration, t *corev1.Taint, options []Option) bool {
	hard := t.Effect == corev1.TaintEffectNoSchedule || t.Effect == corev1.TaintEffectNoExecute
	return hard && firstMatch(tolerations, t, options) < 0
}

func firstMatch(tolerations []corev1.Toleration, t *corev1.Taint, options []Option) int {
	for i := range tolerations {
		switch toleration := &tolerations[i]; toleration.Operator {
		case corev1.TolerationOpExists:
			if covers(toleration, t.Key, t.Effect) {
				return i
			}
		case "", corev1.TolerationOpEqual:
			// Of the three texts, the values are the likeliest to differ.
			if toleration.Value == t.Value && covers(toleration, t.Key, t.Effect) {
				return i
			}
		default:
			if Numeric.among(options) && covers(toleration, t.Key, t.Effect) && inRange(toleration, t.Value) {
				return i
			}
		}
	}
	return -1
}

func covers(toleration *corev1.Toleration, key string, effect corev1.TaintEffect) bool {
	return (toleration.Effect == "" || toleration.Effect == effect) && (toleration.Key == "" || toleration.Key == key)
}

// inRange is the test of the operators Gt and Lt.
func inRange(toleration *corev1.Toleration, value string) bool {
	return toleration.Operator == opGreater && less(toleration.Value, value) || toleration.Operator == opLess && less(value, toleration.Value)
}

func less(a, b string) bool {
	x, okX := integer(a)
	y, okY := integer(b)
	return okX && okY && x < y
}

// isCanonical holds for a decimal integer with no plus sign and no leading zero, other than "-0".
func isCanonical(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && strings.Trim(digits, "0123456789") == "" && (digits[0] != '0' || text == "0")
}

// integer reads an int64 in canonical form. It refuses all else before strconv sees it, because
// strconv allocates its errors.
func integer(text string) (int64, bool) {
	digits, negative := strings.CutPrefix(text, "-")
	largest := "9223372036854775807"
	if negative {
		largest = "9223372036854775808"
	}
	if !isCanonical(text) || len(digits) > len(largest) || len(digits) == len(largest) && digits > largest {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}
