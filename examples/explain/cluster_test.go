package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
)

// kubectlScript stands in for kubectl. It lists $OBJECTS, may not list $FORBIDDEN, and fails each dry run
// with $REFUSAL if that is set. The live tests run the real one.
const kubectlScript = `#!/bin/sh
echo "$*" >> "${0%/*}/calls"
case "$*" in
config*) echo current ;;
version*) echo '{"serverVersion": {"gitVersion": "v1.34.3"}}' ;;
api-resources*) echo nodes pods deployments.apps poddisruptionbudgets.policy ;;
api-versions*) echo v1 apps/v1 policy/v1 ;;
"get --raw"*) echo '{}' ;;
*--dry-run=client*) echo '{"metadata": {"namespace": "mine"}}' ;;
*--dry-run=server*)
  [ -z "$REFUSAL" ] || { echo "$REFUSAL" >&2; exit 1; }
  read -r object; printf '%s' "$object" ;;
get*)
  case "$3" in --all-namespaces) printf '%s' "$OBJECTS" ;; *) echo '{"kind": "List", "items": []}' ;; esac
  [ -z "$FORBIDDEN" ] || { echo "Error from server (Forbidden): $FORBIDDEN is forbidden: User u cannot list" >&2; exit 1; } ;;
esac
`

// liveCluster makes -cluster read these objects, and returns a way to see how kubectl was called.
func liveCluster(t *testing.T, objects ...string) (calls func() string) {
	t.Helper()
	if _, err := os.Stat("/bin/sh"); err != nil {
		t.Skip("needs a POSIX shell")
	}
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "kubectl"), []byte(kubectlScript), 0o700))
	t.Setenv("PATH", folder)
	t.Setenv("OBJECTS", join(append(objects, stored(manifestOf("v1", "Namespace", "mine", "")))...))
	return func() string {
		text, err := os.ReadFile(filepath.Join(folder, "calls"))
		require.NoError(t, err)
		return string(text)
	}
}

var webhookOnPods = stored(manifestOf("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "rules",
	"webhooks: [{name: one.example.com, rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}]}]"))

func TestADryRunSettlesAWebhook(t *testing.T) {
	const denied = `admission webhook "one.example.com" denied the request: not today`
	for name, c := range map[string]struct {
		args, refusal string
		code          int
		says          string
	}{
		"accepted":   {"", "", 0, "and nothing was written; -list-only turns dry runs off"},
		"refused":    {"", "Error from server: " + denied, 1, denied},
		"no right":   {"", `Error from server (Forbidden): pods is forbidden: User "u" cannot create resource "pods"`, 3, `cannot create resource "pods"`},
		"no answer":  {"", "Unable to connect to the server: EOF", 3, "the dry run got no answer"},
		"turned off": {"-list-only", "", 3, "Unknown: it depends on the admission webhook one.example.com."},
	} {
		t.Run(name, func(t *testing.T) {
			calls := liveCluster(t, stored(node("a", "1")), webhookOnPods)
			t.Setenv("REFUSAL", c.refusal)
			stdout, stderr, code := command(pod("p", podSpec("1")), strings.Fields("-cluster -strict - "+c.args)...)
			assert.Equal(t, c.code, code, stdout+stderr)
			assert.Contains(t, stdout, c.says)
			assert.Equal(t, c.args == "", strings.Contains(calls(), "--dry-run=server"))
			assert.Equal(t, c.args == "", strings.Contains(stdout, "The server was asked"))
			for call := range strings.Lines(calls()) {
				assert.Regexp(t, `^(config current-context|version|api-resources|api-versions|get|\w+ --dry-run=(client|server))\s`, call)
			}
		})
	}
}

func TestTheServersMessageIsShownOnlyIfItIsNew(t *testing.T) {
	const (
		invalid = `The Pod "p" is invalid: `
		first   = "spec.containers[0].image: Required value"
		second  = "spec.containers[1].image: Required value"
	)
	one, two := pod("p", "{containers: [{name: a}]}"), pod("p", "{containers: [{name: a}, {name: b}]}")
	lost := join(pod("p, namespace: gone", podSpec("1")), pod("q, namespace: gone", podSpec("1")))
	for name, c := range map[string]struct {
		manifests, refusal, says string
		messages                 int
	}{
		"the same field":  {one, invalid + first, "Required value  [spec.containers[0].image]", 0},
		"the same fields": {two, invalid + "\n* " + first + "\n* " + second, "Required value  [spec.containers[1].image]", 0},
		"one field more":  {one, invalid + "\n* spec.later: Forbidden\n* " + first, "spec.later: Forbidden", 1},
		"two objects":     {lost, `Error from server (NotFound): namespaces "gone" not found`, `namespaces "gone" not found`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			liveCluster(t, stored(node("a", "1")))
			t.Setenv("REFUSAL", c.refusal)
			stdout, stderr, _ := command(c.manifests, "-cluster", "-")
			require.Contains(t, stdout, "The server was asked", stderr)
			assert.Contains(t, stdout, c.says)
			assert.Equal(t, c.messages, strings.Count(stdout, "\n    message "), stdout)
		})
	}
}

func TestAPrintedCommandNamesTheContext(t *testing.T) {
	liveCluster(t, stored(node("a", "1", "spec: {taints: [{key: team, effect: NoSchedule}]}")), stored(workload("Deployment", "web", 1, podSpec("1"))))
	for context, want := range map[string]string{"": "--context current ", "prod": "--context prod ", "my prod": "--context 'my prod' "} {
		stdout, stderr, _ := command("", "-cluster", "-context", context)
		require.Contains(t, stdout, "kubectl patch", stderr)
		assert.Equal(t, strings.Count(stdout, "kubectl "), strings.Count(stdout, want), stdout)
	}
}

func TestAManifestTakesTheNamespaceOfTheContext(t *testing.T) {
	liveCluster(t, stored(node("a", "1")))
	assert.Equal(t, "mine", ask(t, pod("p", podSpec("1")), "-cluster").about(t, "p").Namespace)
	assert.Equal(t, "shop", ask(t, pod("p", podSpec("1")), "-cluster", "-n", "shop").about(t, "p").Namespace)
}

func TestADrainIsUnknownWithoutTheRightToListPodDisruptionBudgets(t *testing.T) {
	for forbidden, want := range map[string]reason.Verdict{"": reason.Yes, "poddisruptionbudgets.policy": reason.Unknown} {
		liveCluster(t, stored(node("a", "1")), stored(node("b", "1")), stored(workload("Deployment", "web", 1, podSpec("1"))),
			storedPod("web-0", "web", "ReplicaSet", "web-abc", podSpec("1", "nodeName: a"))+"\nstatus: {phase: Running}")
		t.Setenv("FORBIDDEN", forbidden)
		stdout, stderr, code := command("", "-cluster", "-strict", "-drain", "a")
		assert.Equal(t, strictExitCodes[want], code, stdout+stderr)
		assert.Equal(t, forbidden != "", strings.Contains(lastLine(stdout), "PodDisruptionBudget"), stdout)
		assert.Equal(t, forbidden != "", strings.Contains(stdout, "could not be listed in all namespaces: PodDisruptionBudget.policy"), stdout)
	}
}
