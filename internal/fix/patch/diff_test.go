package patch_test

import (
	"encoding/json"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
)

func TestDiff(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{"a":1}`, `{"a":1}`, ``},
		{`{"a":{"b":1,"c":2}}`, `{"a":{"b":3,"d":4}}`, `remove /a/c ; replace /a/b 3; add /a/d 4`},
		{`{"x":1}`, `{"x":1,"a/b~c":2}`, `add /a~1b~0c 2`},
		{`{"resources":{}}`, `{"resources":{"cpu":1}}`, `add /resources {"cpu":1}`},
		{`{"list":null}`, `{"list":[1]}`, `add /list [1]`},
		{`[1,2]`, `[1,2,3,4]`, `add /- 3; add /- 4`},
		{`[1,2,3,4]`, `[2,4]`, `remove /0 ; remove /1 `},
		{`[{"a":1},{"a":2}]`, `[{"a":1},{"a":3}]`, `replace /1/a 3`},
		{`{"n":9007199254740993}`, `{"n":9007199254740995}`, `replace /n 9007199254740995`},
	} {
		ops, err := patch.Diff(json.RawMessage(c.before), json.RawMessage(c.after))
		require.NoError(t, err)
		var got []string
		for _, op := range ops {
			got = append(got, op.Op+" "+op.Path+" "+string(op.Value))
		}
		assert.Equal(t, c.want, strings.Join(got, "; "))
	}
}

func TestDiffReportsWhatCannotBeEncoded(t *testing.T) {
	_, err := patch.Diff(json.RawMessage("{"), json.RawMessage("1"))
	require.ErrorContains(t, err, "encoding the original")
	_, err = patch.Diff(json.RawMessage("1"), json.RawMessage("{"))
	require.ErrorContains(t, err, "encoding the edited copy")
}

func document(r *rand.Rand, depth int) any {
	switch {
	case depth == 0 || proptest.Chance(r, 0.1):
		return proptest.Pick[any](r, nil, true, 1.0, "a")
	case depth%2 == 0:
		return append([]any{}, proptest.List(r, 0, 4, func(r *rand.Rand) any { return document(r, r.Intn(depth)) })...)
	}
	object := map[string]any{}
	for _, key := range proptest.Some(r, 0, 5, "a", "", "a/b", "~1", "-") {
		object[key] = document(r, depth-1)
	}
	return object
}

// apply carries out an operation as RFC 6902 says, at the rest of its path.
func apply(t require.TestingT, doc any, path []string, op reason.Operation) any {
	if len(path) == 0 {
		var value any
		require.NoError(t, json.Unmarshal(op.Value, &value))
		return value
	}
	last := len(path) == 1
	if object, ok := doc.(map[string]any); ok {
		key := strings.ReplaceAll(strings.ReplaceAll(path[0], "~1", "/"), "~0", "~")
		if !last || op.Op != "add" {
			require.Contains(t, object, key)
		}
		if last && op.Op == "remove" {
			delete(object, key)
		} else {
			object[key] = apply(t, object[key], path[1:], op)
		}
		return object
	}
	list := doc.([]any)
	if last && op.Op == "add" {
		require.Equal(t, "-", path[0])
		return append(list, apply(t, nil, nil, op))
	}
	i, err := strconv.Atoi(path[0])
	require.NoError(t, err)
	if last && op.Op == "remove" {
		return slices.Delete(list, i, i+1)
	}
	list[i] = apply(t, list[i], path[1:], op)
	return list
}

func TestAPatchTurnsOneDocumentIntoTheOther(t *testing.T) {
	draw := func(r *rand.Rand) [2]any { return [2]any{document(r, 3), document(r, 3)} }
	proptest.ForAll(t, 2000, draw, func(t require.TestingT, docs [2]any) {
		ops, err := patch.Diff(docs[0], docs[1])
		require.NoError(t, err)
		for _, op := range ops {
			docs[0] = apply(t, docs[0], strings.Split(op.Path, "/")[1:], op)
		}
		require.Equal(t, docs[1], docs[0])
	})
}
