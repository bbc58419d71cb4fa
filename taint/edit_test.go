package taint_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/taint"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]corev1.Taint{
		"example.com/k=v:NoExecute": {Key: "example.com/k", Value: "v", Effect: corev1.TaintEffectNoExecute},
		"k:NoSchedule":              {Key: "k", Effect: corev1.TaintEffectNoSchedule},
		"k=:PreferNoSchedule":       {Key: "k", Effect: corev1.TaintEffectPreferNoSchedule},
	} {
		assert.Equal(t, []corev1.Taint{want}, taintsOf(t, text))
	}
	for text, want := range map[string]string{
		"": "invalid key", "k": "has no effect", "k=v": "has a value but no effect", "k:": "the effect must be",
		"k:noschedule": "the effect must be", "k:NoSchedule:NoExecute": "the effect must be", "k:NoSchedule-": "the effect must be",
		"k=a=b:NoSchedule": "invalid value", "=v:NoSchedule": "invalid key", "a b:NoSchedule": "invalid key",
	} {
		_, err := taint.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestEdit(t *testing.T) {
	before := taintsOf(t, "a=1:NoSchedule", "a=1:NoExecute", "b:NoSchedule")
	for _, c := range []struct {
		args      string
		overwrite bool
		want, err string
	}{
		{args: "", want: "a=1:NoSchedule a=1:NoExecute b:NoSchedule"},
		{args: "c=2:NoExecute b-", want: "c=2:NoExecute a=1:NoSchedule a=1:NoExecute"},
		{args: "a-", want: "b:NoSchedule"},
		{args: "a- b:NoSchedule-", want: ""},
		{args: "a=other:NoExecute-", want: "a=1:NoSchedule b:NoSchedule"},
		{args: "b=2:NoSchedule", overwrite: true, want: "b=2:NoSchedule a=1:NoSchedule a=1:NoExecute"},
		{args: "b:NoSchedule", err: "already exists"},
		{args: "b=x:NoExecute-", err: `taint "b:NoExecute" not found`},
		{args: "c:NoSchedule c=1:NoSchedule", err: "must be unique"},
		{args: "c:NoSchedule c-", err: "both added and removed"},
		{args: "a=1-", err: "no effect"},
		{args: "a:-", err: "the effect must be"},
	} {
		edit, err := taint.ParseEdit(strings.Fields(c.args)...)
		var after []corev1.Taint
		if edit.Overwrite = c.overwrite; err == nil {
			after, err = edit.Apply(before)
		}
		if c.err != "" {
			require.ErrorContains(t, err, c.err, c.args)
			continue
		}
		require.NoError(t, err, c.args)
		assert.Equal(t, taintsOf(t, strings.Fields(c.want)...), append([]corev1.Taint(nil), after...), c.args)
	}

	_, err := taint.Edit{Add: []corev1.Taint{{Key: "k"}}}.Apply(nil)
	assert.ErrorContains(t, err, "effect: Required value")
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"k=v:NoSchedule", "a.io/k=:NoExecute", "k-", "k=v:NoSchedule-", ":=", "-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		edit, editErr := taint.ParseEdit(text)
		parsed, err := taint.Parse(text)
		if err != nil {
			require.Empty(t, edit.Add)
			return
		}
		require.NoError(t, editErr)
		require.Equal(t, []corev1.Taint{parsed}, edit.Add)
		require.Equal(t, edit.Add, taintsOf(t, parsed.ToString()))
		require.Empty(t, taint.Validate(edit.Add, nil))
	})
}
