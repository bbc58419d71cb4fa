package kubectl

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// script stands in for kubectl, with its messages. The live tests run the real one.
const script = `#!/bin/sh
fail() { echo "W0131 a line of the log" >&2; echo "$1" >&2; exit 1; }
case "$*" in
version*--context=down) fail "The connection to the server was refused" ;;
version*) echo '{"serverVersion": {"gitVersion": "v1.36.2-eks-1a2b3c"}}' ;;
"get Secret "*) fail 'Error from server (Forbidden): secrets is forbidden' ;;
"get Absent"*) fail "error: the server doesn't have a resource type" ;;
*) printf '%s' "$*" ;;
esac
`

func readWithScript(t *testing.T, kubeContext string, fault error, kinds ...string) (c *Cluster, printed []string, err error) {
	t.Helper()
	if _, err := os.Stat("/bin/sh"); err != nil {
		t.Skip("needs a POSIX shell")
	}
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "kubectl"), []byte(script), 0o700))
	t.Setenv("PATH", folder)
	c, err = Read(t.Context(), kubeContext, parse(kinds...), func(_ string, r io.Reader) error {
		text, err := io.ReadAll(r)
		printed = append(printed, string(text))
		return errors.Join(err, fault)
	})
	return c, printed, err
}

func parse(names ...string) (kinds []schema.GroupKind) {
	for _, name := range names {
		kinds = append(kinds, schema.ParseGroupKind(name))
	}
	return kinds
}

func TestReadTellsCompleteKindsFromForbiddenOnes(t *testing.T) {
	c, printed, err := readWithScript(t, "--all", nil, "Node", "Secret", "Absent.example.com", "Pod", "Deployment.apps")
	require.NoError(t, err)
	assert.Equal(t, &Cluster{"v1.36.2-eks-1a2b3c", parse("Node", "Absent.example.com", "Pod", "Deployment.apps"), parse("Secret")}, c)
	const flags = " --all-namespaces --output=json --context=--all"
	assert.Equal(t, []string{"get Node" + flags, "get Pod" + flags, "get Deployment.apps" + flags}, printed)
}

func TestReadFails(t *testing.T) {
	_, _, err := readWithScript(t, "down", nil, "Node")
	require.EqualError(t, err, "kubectl version: The connection to the server was refused")

	_, _, err = readWithScript(t, "", nil, "Absent")
	require.ErrorContains(t, err, "doesn't have a resource type", "a core kind is never absent")

	_, printed, err := readWithScript(t, "", assert.AnError, "Node", "Pod")
	require.ErrorIs(t, err, assert.AnError)
	assert.Len(t, printed, 1)

	t.Setenv("PATH", t.TempDir())
	_, err = Read(t.Context(), "", nil, nil)
	require.ErrorContains(t, err, "-cluster needs kubectl")
}
