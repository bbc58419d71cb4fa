package postings

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/constraint"
)

// Package selector checks a Reverse's answers. This checks what makes them quick.
func TestSelectorsAreFiledUnderTheirRarestValue(t *testing.T) {
	for _, common := range []string{"a-env", "z-env"} {
		var reverse Reverse[int]
		var entries []*Entry[int]
		for i := range 100 {
			env, _ := constraint.Compile(common, constraint.In, []string{"prod"})
			app, _ := constraint.Compile("app", constraint.In, []string{strconv.Itoa(i)})
			own, _ := constraint.Compile("a-own"+strconv.Itoa(i), constraint.Exists, nil)
			entries = append(entries, reverse.Add(i, "ns", constraint.All([]constraint.Clause{env, app, own})))
		}
		for _, e := range entries {
			require.Equal(t, "app", e.selector.Clauses()[e.under].Key, "selector %d beside %s", e.key, common)
		}
		assert.Len(t, reverse.cabinet("ns").inUse, 1)
		for _, e := range entries {
			reverse.Remove(e)
		}
		assert.Zero(t, reverse.byNamespace.Len())
	}
}
