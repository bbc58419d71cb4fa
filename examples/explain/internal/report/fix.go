package report

import (
	"encoding/json"
	"fmt"
	"regexp"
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

func (r *Report) withSteps(stalls []simulate.Stall) (all []Stall) {
	for _, stall := range stalls {
		all = append(all, Stall{stall, r.steps(stall.Fixes, stall.Ref)})
	}
	return all
}

// steps takes the workload that the fixes are for.
func (r *Report) steps(fixes []simulate.Fix, of simulate.Ref) []Fix {
	var all []Fix
	for _, f := range fixes {
		fix := Fix{Fix: f, Commands: []string{}}
		for _, e := range f.Edits {
			command, ok := r.patchCommand(e)
			// A node is in no manifest.
			if ok && (f.Live || e.Kind == reason.KindNode) {
				fix.Commands = append(fix.Commands, command)
			} else {
				fix.Changes = append(fix.Changes, changesOf(e)...)
			}
		}
		if command, ok := r.commandFor("delete", reason.KindPod, of.Namespace, f.Delete...); ok && len(fix.Changes) == 0 {
			fix.Commands = append(fix.Commands, command)
		}
		// One with a note needs more care than a plain delete takes.
		if command, ok := r.commandFor("delete", of.Kind, of.Namespace, of.Name); ok && f.Recreate && f.Note == "" {
			fix.Commands = append(fix.Commands, command)
		}
		all = append(all, fix)
	}
	return all
}

// commandFor refuses a name that no object can have, since kubectl might read that as a flag, quoted or not.
func (r *Report) commandFor(verb, kind, namespace string, names ...string) (command string, ok bool) {
	isInvalid := func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 }
	words := append([]string{strings.ToLower(kind)}, names...)
	if len(names) == 0 || slices.ContainsFunc(words, isInvalid) || namespace != "" && isInvalid(namespace) {
		return "", false
	}
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	// Without this, a command that is pasted later goes to whichever cluster is current then.
	if context := r.Input.Context; context != "" {
		words = append(words, "--context", quoted(context))
	}
	return "kubectl " + verb + " " + strings.Join(words, " "), true
}

func (r *Report) patchCommand(e reason.Edit) (command string, ok bool) {
	patch, err := json.Marshal(e.Patch)
	command, ok = r.commandFor("patch", e.Kind, e.Namespace, e.Name)
	// All that could end the quotes or move the cursor is inside JSON strings, where it can be escaped.
	return command + " --type=json -p '" + strings.ReplaceAll(cli.Escape(string(patch)), "'", `\u0027`) + "'", ok && err == nil
}

var plainWord = regexp.MustCompile(`^[\w@:/.][\w@:/.-]*$`)

// quoted returns a word as a POSIX shell must be given it.
func quoted(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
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
