package selector

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/internal/label/syntax"
)

// EditOptions are the flags of kubectl label.
type EditOptions struct {
	// Overwrite allows a label's value to change.
	Overwrite bool
}

// Edit returns a copy of labels, changed by the arguments of kubectl label: key=value sets a label,
// key= sets it to the empty value, and key- removes it. The last value given for a key wins, and
// removing an absent label does nothing. Unlike kubectl, Edit does not leave it to the server to
// refuse an invalid key.
func Edit(labels map[string]string, arguments []string, options EditOptions) (map[string]string, error) {
	set := map[string]string{}
	var removed []string
	for _, argument := range arguments {
		key, value, sets := strings.Cut(argument, "=")
		switch {
		case sets && !syntax.IsKey(key):
			return nil, fmt.Errorf("invalid key in %q: %s", argument, syntax.KeyRule)
		case sets && !syntax.IsValue(value):
			return nil, fmt.Errorf("invalid value in %q: %s", argument, syntax.ValueRule)
		case sets:
			set[key] = value
		case len(argument) > 1 && strings.HasSuffix(argument, "-"):
			removed = append(removed, strings.TrimSuffix(argument, "-"))
		default:
			return nil, fmt.Errorf("%q is neither key=value nor key-", argument)
		}
	}
	edited := make(map[string]string, len(labels)+len(set))
	maps.Copy(edited, labels)
	for _, key := range removed {
		if _, both := set[key]; both {
			return nil, fmt.Errorf("label %q cannot be both set and removed", key)
		}
		delete(edited, key)
	}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if old, present := labels[key]; present && old != set[key] && !options.Overwrite {
			return nil, fmt.Errorf("'%s' already has a value (%s), and --overwrite is false", key, old)
		}
		edited[key] = set[key]
	}
	return edited, nil
}
