package report

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

func TestOnlyALiveFixIsACommand(t *testing.T) {
	edit := reason.Edit{Kind: "StatefulSet", Namespace: "team", Name: "db", Patch: []reason.Operation{
		{Op: "remove", Path: "/spec/template/spec/nodeSelector/example.com~1disk"},
		{Op: "add", Path: "/spec/template/spec/tolerations/-", Value: []byte(`{"key":"a"}`)},
		{Op: "add", Path: "/spec/template/spec/tolerations/0", Value: []byte(`{"key":"b"}`)},
		{Op: "replace", Path: "/spec/template/spec/containers/0/image", Value: []byte(`"db"`)},
	}}
	fix := simulate.Fix{Fix: reason.Fix{Edits: []reason.Edit{edit}}, Delete: []string{"db-0"}}
	written := new(Report).steps([]simulate.Fix{fix}, simulate.Ref{Namespace: "team"})[0]
	assert.Empty(t, written.Commands)
	assert.Equal(t, []string{
		"in StatefulSet db, remove spec.template.spec.nodeSelector[example.com/disk]",
		`in StatefulSet db, add {"key":"a"} to spec.template.spec.tolerations`,
		`in StatefulSet db, insert {"key":"b"} at spec.template.spec.tolerations[0]`,
		`in StatefulSet db, set spec.template.spec.containers[0].image to "db"`,
	}, written.Changes)

	fix.Live = true
	live := new(Report).steps([]simulate.Fix{fix}, simulate.Ref{Namespace: "team"})[0]
	assert.Empty(t, live.Changes)
	require.Len(t, live.Commands, 2)
	assert.Contains(t, live.Commands[0], "kubectl patch statefulset db -n team ")
	assert.Equal(t, "kubectl delete pod db-0 -n team", live.Commands[1])
}

func TestCommandsAreSafeToPaste(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs a POSIX shell")
	}
	const hostile = "'; echo $(x) `y` \\ \"!\n\x1b\u009b"
	value, err := json.Marshal(hostile)
	require.NoError(t, err)
	edit := reason.Edit{Kind: "Deployment", Namespace: "team", Name: "web", Patch: []reason.Operation{{Op: "add", Path: "/" + hostile, Value: value}}}
	command, ok := new(Report).patchCommand(edit)
	require.True(t, ok)
	printed, err := exec.Command("sh", "-c", `kubectl() { printf '%s\n' "$@"; }; `+command).CombinedOutput()
	require.NoError(t, err)
	words := strings.Split(strings.TrimSpace(string(printed)), "\n")
	require.Len(t, words, 8)
	assert.Equal(t, []string{"patch", "deployment", "web", "-n", "team", "--type=json", "-p"}, words[:7])
	want, err := json.Marshal(edit.Patch)
	require.NoError(t, err)
	assert.JSONEq(t, string(want), words[7])

	for _, name := range []string{"--all", "a b", "$(x)", ""} {
		edit.Name = name
		_, ok := new(Report).patchCommand(edit)
		assert.False(t, ok, name)
	}
}
