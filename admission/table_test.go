package admission_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// table asks one chain about many variants of one manifest.
type table struct {
	// frame is the manifest, with %s where a row's text goes.
	frame string
	// at is left out at the start of each field in an answer.
	at string
	// stored, if set, is the text of the object that each row is to replace.
	stored   string
	policies string
	config   admission.Config
}

// row wants a Yes if want is empty. A No lists "field:type of error", or "field:code" for the refusal of
// a plugin. An Unknown lists "field:?" for what was not checked.
type row struct{ name, text, want string }

func releaseOf(text string) (r release.Release) {
	if err := r.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return r
}

func (tb table) on(version string) table {
	tb.config.Release = releaseOf(version)
	return tb
}

func (tb table) over(stored string) table {
	tb.stored = stored
	return tb
}

func (tb table) among(policies string) table {
	tb.policies = policies
	return tb
}

func (tb table) complete() table {
	tb.config.Complete = admission.Kinds()
	return tb
}

func (tb table) object(text string) *unstructured.Unstructured {
	return decode[unstructured.Unstructured](fmt.Sprintf(tb.frame, text))
}

func (tb table) check(t require.TestingT, text string) admission.Result {
	chain := chainOf(t, tb.config, tb.policies)
	if tb.stored != "" {
		return chain.CheckUpdate(tb.object(tb.stored), tb.object(text))
	}
	return chain.Check(tb.object(text))
}

func (tb table) run(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			result := tb.check(t, r.text)
			assert.ElementsMatch(t, strings.Fields(r.want), answerOf(result, tb.at), result.String())
			assert.Equal(t, r.want == "", result.Verdict() == reason.Yes, result.String())
		})
	}
}

func answerOf(result admission.Result, prefix string) (answer []string) {
	add := func(field, what string) { answer = append(answer, strings.TrimPrefix(field, prefix)+":"+what) }
	var refusal *limits.Refusal
	switch {
	case result.Verdict() != reason.No:
		for _, r := range result.NotChecked() {
			add(r.Field, "?")
		}
	case errors.As(result.Err(), &refusal) && len(refusal.FieldErrors) > 0:
		for _, err := range refusal.FieldErrors {
			add(err.Field, strings.TrimPrefix(string(err.Type), "FieldValue"))
		}
	default:
		for _, r := range result.Reasons() {
			add(r.Field, string(r.Code))
		}
	}
	slices.Sort(answer)
	return slices.Compact(answer)
}

func letters(n int) string { return strings.Repeat("a", n) }

// list returns a list of n items, each of which is the format with its number, from 1, in place of #.
func list(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i+1))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

const (
	podHead = "{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, "
	app     = "containers: [{name: app, image: app}]"
)

var (
	wholeSpec = table{frame: podHead + "spec: {%s}}", at: "spec."}
	podSpec   = table{frame: podHead + "spec: {" + app + ", %s}}", at: "spec."}
	container = table{
		frame: podHead + "spec: {volumes: [{name: data}, {name: disk, persistentVolumeClaim: {claimName: disk}}], containers: [{name: app, image: app, %s}]}}",
		at:    "spec.containers[0].",
	}
	initContainer = table{frame: podHead + "spec: {" + app + ", initContainers: [{name: init, image: app, %s}]}}", at: "spec.initContainers[0]."}
	anyObject     = table{frame: "{%s}"}
)
