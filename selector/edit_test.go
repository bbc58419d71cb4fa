package selector_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/selector"
)

func TestEdit(t *testing.T) {
	for _, c := range []struct {
		arguments string
		overwrite bool
		want      set
		err       string
	}{
		{arguments: "", want: set{"a": "1"}},
		{arguments: "b=2 c=", want: set{"a": "1", "b": "2", "c": ""}},
		{arguments: "a- absent-", want: set{}},
		{arguments: "b=1 b=2", want: set{"a": "1", "b": "2"}},
		{arguments: "a=1", want: set{"a": "1"}},
		{arguments: "a=2 a=1", want: set{"a": "1"}},
		{arguments: "a=2", overwrite: true, want: set{"a": "2"}},
		{arguments: "a=2", err: "'a' already has a value (1), and --overwrite is false"},
		{arguments: "a=", err: "'a' already has a value (1)"},
		{arguments: "b=1 b-", err: `label "b" cannot be both set and removed`},
		{arguments: "a- a=1", overwrite: true, err: "both set and removed"},
		{arguments: "b=v-", err: `invalid value in "b=v-"`},
		{arguments: "b=c=d", err: `invalid value in "b=c=d"`},
		{arguments: "=v", err: `invalid key in "=v"`},
		{arguments: "b", err: `"b" is neither key=value nor key-`},
		{arguments: "-", err: "neither"},
	} {
		before := set{"a": "1"}
		got, err := selector.Edit(before, strings.Fields(c.arguments), selector.EditOptions{Overwrite: c.overwrite})
		if c.err == "" {
			require.NoError(t, err, c.arguments)
		} else {
			require.ErrorContains(t, err, c.err, c.arguments)
		}
		assert.Equal(t, c.want, got, c.arguments)
		assert.Equal(t, set{"a": "1"}, before)
	}
}

func FuzzEdit(f *testing.F) {
	for _, seed := range []string{"a=b", "example.com/k=", "a-", "a=b-", "a==b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, argument string) {
		edited, err := selector.Edit(nil, []string{argument}, selector.EditOptions{})
		requireValid(t, edited)
		require.Equal(t, err == nil && strings.Contains(argument, "="), len(edited) == 1)
		for key, value := range edited {
			require.Equal(t, argument, key+"="+value)
			undone, err := selector.Edit(edited, []string{key + "-"}, selector.EditOptions{})
			require.NoError(t, err)
			require.Empty(t, undone)
		}
	})
}
