// Package patch writes the JSON patch (RFC 6902) between two versions of an object.
//
// A fix is made by editing a copy of a typed object and checking the copy again. Deriving the patch
// from that copy means that the patch says exactly what was verified.
package patch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubematch/kubematch/reason"
)

// Diff returns the operations that turn the JSON of before into that of after. They leave alone
// the list items that did not change.
func Diff[T any](before, after T) ([]reason.Operation, error) {
	from, err := json.Marshal(before)
	if err != nil {
		return nil, fmt.Errorf("encoding the original: %w", err)
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, fmt.Errorf("encoding the edited copy: %w", err)
	}
	return diffValues("", from, to), nil
}

func diffValues(path string, from, to json.RawMessage) []reason.Operation {
	if bytes.Equal(from, to) {
		return nil
	}
	if a, b, ok := decodeBoth[map[string]json.RawMessage](from, to, '{'); ok {
		return diffObjects(path, a, b)
	}
	if a, b, ok := decodeBoth[[]json.RawMessage](from, to, '['); ok {
		return diffLists(path, a, b)
	}
	return []reason.Operation{{Op: "replace", Path: path, Value: to}}
}

func decodeBoth[T any](from, to json.RawMessage, opening byte) (a, b T, ok bool) {
	ok = from[0] == opening && to[0] == opening && json.Unmarshal(from, &a) == nil && json.Unmarshal(to, &b) == nil
	return a, b, ok
}

func diffObjects(path string, from, to map[string]json.RawMessage) []reason.Operation {
	var ops []reason.Operation
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if _, kept := to[key]; !kept {
			ops = append(ops, reason.Operation{Op: "remove", Path: member(path, key)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(to)) {
		if mayBeAbsent(from[key]) && !bytes.Equal(from[key], to[key]) {
			ops = append(ops, reason.Operation{Op: "add", Path: member(path, key), Value: to[key]})
		} else {
			ops = append(ops, diffValues(member(path, key), from[key], to[key])...)
		}
	}
	return ops
}

// mayBeAbsent covers the members that Go writes even where the user's document has none, such as a
// container's resources. "add" works whether they are there or not.
func mayBeAbsent(value json.RawMessage) bool {
	return value == nil || string(value) == "null" || string(value) == "{}"
}

func diffLists(path string, from, to []json.RawMessage) []reason.Operation {
	var ops []reason.Operation
	for i := 0; len(from) > 0; {
		item := path + "/" + strconv.Itoa(i)
		if len(from) > len(to) && (len(to) == 0 || !bytes.Equal(from[0], to[0])) {
			ops = append(ops, reason.Operation{Op: "remove", Path: item})
			from = from[1:]
			continue
		}
		ops = append(ops, diffValues(item, from[0], to[0])...)
		from, to, i = from[1:], to[1:], i+1
	}
	for _, value := range to {
		ops = append(ops, reason.Operation{Op: "add", Path: path + "/-", Value: value})
	}
	return ops
}

func member(path, key string) string {
	return path + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(key)
}
