package patch

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/kubematch/kubematch/reason"
)

var errNotWritten = errors.New("the patch edits a list item that the author did not write")

// Replay applies a patch to a value, and decodes the result into edited. The patch may be of the
// admitted pod, and the value a template that lacks what admission filled in. So unlike RFC 6902 it
// creates missing parents, and lets "replace" add.
func Replay[T, E any](value T, operations []reason.Operation, edited *E) error {
	document, err := json.Marshal(value)
	if err != nil {
		return err
	}
	for _, op := range operations {
		if document, err = replayAt(document, strings.Split(op.Path, "/")[1:], op); err != nil {
			return err
		}
	}
	return json.Unmarshal(document, edited)
}

// replayAt returns the new value of a node. Nil stands for one that is absent.
func replayAt(node json.RawMessage, path []string, op reason.Operation) (json.RawMessage, error) {
	switch {
	case len(path) == 0:
		return op.Value, nil
	case node == nil && op.Op == "remove":
		return nil, nil
	case bytes.HasPrefix(node, []byte("[")), node == nil && path[0] == "-":
		return replayInList(node, path, op)
	}
	members := map[string]json.RawMessage{}
	if bytes.HasPrefix(node, []byte("{")) {
		if err := json.Unmarshal(node, &members); err != nil {
			return nil, err
		}
	}
	key := strings.NewReplacer("~1", "/", "~0", "~").Replace(path[0])
	value, err := replayAt(members[key], path[1:], op)
	if err != nil {
		return nil, err
	}
	if members[key] = value; value == nil {
		delete(members, key)
	}
	return json.Marshal(members)
}

func replayInList(node json.RawMessage, path []string, op reason.Operation) (json.RawMessage, error) {
	var items []json.RawMessage
	if node != nil {
		if err := json.Unmarshal(node, &items); err != nil {
			return nil, err
		}
	}
	switch i, err := strconv.Atoi(path[0]); {
	case path[0] == "-":
		items = append(items, op.Value)
	case err != nil || i < 0 || i >= len(items):
		return nil, errNotWritten
	case len(path) == 1 && op.Op == "add":
		items = slices.Insert(items, i, op.Value)
	case len(path) == 1 && op.Op == "remove":
		items = slices.Delete(items, i, i+1)
	default:
		if items[i], err = replayAt(items[i], path[1:], op); err != nil {
			return nil, err
		}
	}
	return json.Marshal(items)
}
