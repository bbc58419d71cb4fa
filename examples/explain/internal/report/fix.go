package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// Fix is one with the steps that make it. All of them are needed.
type Fix struct {
	simulate.Fix
	// Commands are for a POSIX shell.
	Commands []string `json:"commands"`
	// Changes are those to make in manifests, where no command would do.
	Changes []string `json:"changes,omitempty"`
}

// withSteps takes the namespace of the workload that the fixes are for.
func withSteps(fixes []simulate.Fix, namespace string) []Fix {
	var all []Fix
	for _, f := range fixes {
		fix := Fix{Fix: f, Commands: []string{}}
		for _, e := range f.Edits {
			command, ok := patchCommand(e)
			// A node is in no manifest.
			if ok && (f.Live || e.Kind == reason.KindNode) {
				fix.Commands = append(fix.Commands, command)
			} else {
				fix.Changes = append(fix.Changes, changesOf(e)...)
			}
		}
		command, ok := commandFor("delete", reason.KindPod, namespace, f.Delete...)
		if ok && len(fix.Changes) == 0 {
			fix.Commands = append(fix.Commands, command)
		}
		all = append(all, fix)
	}
	return all
}

// commandFor refuses a name that no object can have, since kubectl might read that as a flag, quoted or not.
func commandFor(verb, kind, namespace string, names ...string) (command string, ok bool) {
	isInvalid := func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 }
	words := append([]string{strings.ToLower(kind)}, names...)
	if len(names) == 0 || slices.ContainsFunc(words, isInvalid) || namespace != "" && isInvalid(namespace) {
		return "", false
	}
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	return "kubectl " + verb + " " + strings.Join(words, " "), true
}

func patchCommand(e reason.Edit) (command string, ok bool) {
	patch, err := json.Marshal(e.Patch)
	command, ok = commandFor("patch", e.Kind, e.Namespace, e.Name)
	// All that could end the quotes or move the cursor is inside JSON strings, where it can be escaped.
	quoted := "'" + strings.ReplaceAll(cli.Escape(string(patch)), "'", `\u0027`) + "'"
	return command + " --type=json -p " + quoted, ok && err == nil
}

// changesOf words each step of a patch. A value is JSON, which is YAML too.
func changesOf(e reason.Edit) []string {
	changes := make([]string, len(e.Patch))
	for i, op := range e.Patch {
		list, appends := strings.CutSuffix(op.Path, "/-")
		var change string
		switch {
		case op.Op == "remove":
			change = "remove " + fieldPath(op.Path)
		case appends:
			change = fmt.Sprintf("add %s to %s", op.Value, fieldPath(list))
		case op.Op == "add" && isIndex(op.Path[strings.LastIndex(op.Path, "/")+1:]):
			change = fmt.Sprintf("insert %s at %s", op.Value, fieldPath(op.Path))
		default:
			change = fmt.Sprintf("set %s to %s", fieldPath(op.Path), op.Value)
		}
		changes[i] = fmt.Sprintf("in %s %s, %s", e.Kind, e.Name, change)
	}
	return changes
}

// fieldPath writes a JSON pointer as the API server names fields.
func fieldPath(pointer string) string {
	var path strings.Builder
	for _, step := range strings.Split(pointer, "/")[1:] {
		step = strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
		if isIndex(step) || strings.ContainsAny(step, "./") {
			path.WriteString("[" + step + "]")
		} else {
			path.WriteString("." + step)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

func isIndex(step string) bool { return strings.Trim(step, "0123456789") == "" }
