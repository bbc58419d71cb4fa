package live

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/conformance/internal/plane"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

// A tainted node, a Deployment that lacks the toleration, a pod whose claim does not exist, and a
// user who may list only nodes and pods.
const explainedCluster = `
{apiVersion: v1, kind: Node, metadata: {name: only}, spec: {taints: [{key: team, value: a, effect: NoSchedule}]}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 10}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: db}
spec:
  tolerations: [{operator: Exists}]
  containers: [{name: app, image: app}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: viewer}, rules: [{apiGroups: [""], resources: [nodes, pods], verbs: [list]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: viewer}
roleRef: {kind: ClusterRole, name: viewer}
subjects: [{kind: User, name: viewer}]
`

type explanation struct {
	Workloads []struct {
		simulate.Assessment
		Fixes []struct{ Commands []string } `json:"fixes"`
	}
	Warnings []struct{ Where, Message string }
	Input    struct {
		Kubernetes     release.Release
		KubernetesFrom string
		NotListed      []string
	}
}

// TestExplain runs the command with the real kubectl, and then the fix that it prints.
func TestExplain(t *testing.T) {
	if _, err := exec.LookPath("kubectl"); err != nil {
		t.Skip("needs kubectl")
	}
	servers, folder := plane.Start(t), t.TempDir()
	kubeconfig, command := servers.Kubeconfig(t, "viewer"), filepath.Join(folder, "explain")
	built, err := exec.Command("go", "build", "-C", "../..", "-o", command, "./examples/explain").CombinedOutput()
	require.NoError(t, err, "%s", built)
	run := func(stdin string, words ...string) (stdout []byte, stderr string, err error) {
		var said strings.Builder
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+folder), strings.NewReader(stdin), &said
		stdout, err = cmd.Output()
		return stdout, said.String(), err
	}
	explain := func(args ...string) (e explanation) {
		stdout, stderr, err := run("", append([]string{command, "-cluster", "-o", "json"}, args...)...)
		require.NoError(t, err, stderr)
		require.NoError(t, json.Unmarshal(stdout, &e))
		return e
	}
	_, stderr, err := run(explainedCluster, "kubectl", "create", "-f", "-")
	require.NoError(t, err, stderr)
	version, err := servers.Discovery().ServerVersion()
	require.NoError(t, err)

	e := explain()
	assert.Equal(t, "cluster", e.Input.KubernetesFrom)
	assert.Contains(t, version.GitVersion, e.Input.Kubernetes.String())
	assert.Empty(t, e.Input.NotListed)
	assert.Empty(t, e.Warnings)
	require.Len(t, e.Workloads, 2)
	db, web := e.Workloads[0], e.Workloads[1]
	assert.Equal(t, simulate.Pending, db.Verdict)
	assert.Contains(t, db.Nodes.Message, `persistentvolumeclaim "data" not found`)
	assert.Equal(t, simulate.Pending, web.Verdict)

	require.NotEmpty(t, web.Fixes)
	require.NotEmpty(t, web.Fixes[0].Commands)
	_, stderr, err = run("", "sh", "-c", strings.Join(web.Fixes[0].Commands, " && "))
	require.NoError(t, err, stderr)
	assert.Equal(t, simulate.Fits, explain().Workloads[1].Verdict)

	e = explain("-context", "viewer")
	assert.Contains(t, e.Input.NotListed, "PersistentVolumeClaim")
	assert.NotContains(t, e.Input.NotListed, "Pod")
	require.Len(t, e.Workloads, 1)
	assert.Equal(t, simulate.Fits, e.Workloads[0].Verdict, "the claim may exist")
	assert.NotEmpty(t, e.Workloads[0].NotChecked)

	_, stderr, err = run("", command, "-cluster", "-context", "absent")
	require.ErrorContains(t, err, "exit status 2")
	assert.Contains(t, stderr, "absent")
}
