package taint_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/taint"
)

func causes(errs field.ErrorList) []string {
	var all []string
	for _, err := range errs {
		all = append(all, err.Field+": "+err.Type.String())
	}
	return all
}

func TestValidate(t *testing.T) {
	assert.Equal(t, []string{
		"taints[1]: Duplicate value", "taints[3].key: Invalid value", "taints[3].value: Invalid value", "taints[3].effect: Required value",
		"taints[4].effect: Unsupported value",
	}, causes(taint.Validate(append(taintsOf(t, "a=1:NoSchedule", "a=2:NoSchedule", "a:NoExecute"),
		corev1.Taint{Key: "a b", Value: "-"}, corev1.Taint{Key: "a", Effect: "Never"}), field.NewPath("taints"))))
}

func TestValidateTolerations(t *testing.T) {
	for tolerations, want := range map[string][]string{
		"{operator: Exists}, {key: a}, {key: a}, {key: a, effect: NoExecute, tolerationSeconds: -1}": nil,
		"{}":                                   {"[0].operator: Invalid value"},
		"{key: a b}":                           {"[0].key: Invalid value"},
		"{key: a, value: b c}":                 {"[0].operator: Invalid value"},
		"{key: a, operator: Exists, value: b}": {"[0].operator: Invalid value"},
		"{key: a, tolerationSeconds: 5}":       {"[0].effect: Invalid value"},
		"{key: a, effect: Never}":              {"[0].effect: Unsupported value"},
		`{key: a, operator: Gt, value: "1"}`:   {"[0].operator: Unsupported value"},
	} {
		assert.Equal(t, want, causes(taint.ValidateTolerations(tolerationsOf(t, tolerations), nil)), tolerations)
	}
	numeric := tolerationsOf(t, `{key: a, operator: Gt, value: "-5"}, {key: a, operator: Lt, value: "007"}`)
	assert.Equal(t, []string{"[1].value: Invalid value"}, causes(taint.ValidateTolerations(numeric, nil, taint.Numeric)))
}

func TestValidateTolerationsUpdate(t *testing.T) {
	old, forbidden := tolerationsOf(t, "{key: a, effect: NoExecute, tolerationSeconds: 5}, {key: b}"), []string{"t: Forbidden"}
	for updated, want := range map[string][]string{
		"{key: b}, {key: c}, {key: a, effect: NoExecute}":               nil,
		"{key: a, effect: NoExecute, tolerationSeconds: 500}, {key: b}": nil,
		"{key: b}": forbidden,
		"{key: a, effect: NoExecute}, {key: b, operator: Equal}": forbidden,
		"{key: a, effect: NoExecute}, {key: b}, {}":              {"t[2].operator: Invalid value"},
	} {
		assert.Equal(t, want, causes(taint.ValidateTolerationsUpdate(tolerationsOf(t, updated), old, field.NewPath("t"))), updated)
	}
}

func TestErrorsFollowTheRelease(t *testing.T) {
	numeric, err := release.Parse("1.35", map[string]bool{"TaintTolerationComparisonOperators": true})
	require.NoError(t, err)
	long := strings.Repeat("a", 64)
	for _, c := range []struct {
		release            release.Release
		toleration, ending string
	}{
		{release.Release{}, "{key: a, operator: Gt}", `supported values: "Equal", "Exists"`},
		{release.Newest(), "{key: a, operator: Gt}", `supported values: "Equal", "Exists", "Lt", "Gt"`},
		{numeric, "{key: a, operator: In}", `supported values: "Equal", "Exists"`},
		{numeric, `{key: a, operator: Gt, value: "01"}`, "must be a valid decimal integer in canonical form"},
		{numeric, `{key: a, operator: Gt, value: "9223372036854775808"}`, "value out of range"},
		{release.Release{}, "{key: " + long + "}", "no more than 63 characters"},
		{release.Newest(), "{key: a, value: " + long + "}", "no more than 63 bytes"},
	} {
		errs := taint.ValidateTolerations(tolerationsOf(t, c.toleration), nil, taint.OptionFor(c.release))
		require.Len(t, errs, 1, c.toleration)
		assert.True(t, strings.HasSuffix(errs[0].Detail, c.ending), errs[0])
	}
	bad := []corev1.Taint{{Key: "a/b/c", Effect: corev1.TaintEffectNoSchedule}}
	assert.Contains(t, taint.Validate(bad, nil)[0].Detail, "a qualified name must")
	assert.Contains(t, taint.ValidateFor(release.Newest(), bad, nil)[0].Detail, "a valid label key must")
}
