package selector_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

func TestErrorsHoldTheirFields(t *testing.T) {
	errorOf := func(_ selector.Selector, err error) error { return err }
	for path, err := range map[string]error{
		"matchLabels[a]":            errorOf(selector.FromLabelSelector(&metav1.LabelSelector{MatchLabels: set{"a": "-"}})),
		"requirements[0].operator":  errorOf(selector.FromRequirements(selector.Requirement{Key: "a"})),
		"requirements[0].values[0]": errorOf(selector.FromAPIMachinery(labels.SelectorFromValidatedSet(set{"a": "-"}))),
	} {
		var fault *field.Error
		require.ErrorAs(t, err, &fault)
		assert.Equal(t, path, fault.Field)
		assert.Implements(t, (*utilerrors.Aggregate)(nil), err)
		assert.Equal(t, []reason.Reason{{Code: reason.InvalidTerm, Field: path, Want: fault.ErrorBody()}}, reason.Of(err))
	}
}

func TestParseErrorsHaveAPosition(t *testing.T) {
	for text, want := range map[string]selector.ParseError{
		"a=b c":   {Offset: 4, Token: "c", Problem: "expected a comma or the end"},
		"a in (b": {Offset: 7, Problem: "expected a comma or ')', but the text ends"},
	} {
		_, err := selector.Parse(text)
		var got *selector.ParseError
		require.ErrorAs(t, err, &got)
		assert.Equal(t, want, *got)
		assert.Contains(t, reason.Of(err)[0].String(), want.Problem)
	}
}
