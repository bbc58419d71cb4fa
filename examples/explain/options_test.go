package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

func TestTheVersionComesFromTheFlagOrTheNewestNode(t *testing.T) {
	running := func(name, version string) string {
		return strings.Replace(node(name, "1"), "status: {", "status: {nodeInfo: {kubeletVersion: "+version+"}, ", 1)
	}
	upgrading := join(running("a", "v1.35.9"), running("b", "v1.36.2-eks-1a2b3c"), running("c", "v1.9.0"))
	for _, c := range []struct {
		manifests, args, want string
		warnings              int
	}{
		{upgrading, "", "1.36 nodes", 0},
		{upgrading, "-kubernetes 1.35", "1.35 flag", 0},
		{running("a", "v1.32.1"), "", "1.32 nodes", 0},
		{node("a", "1"), "", release.Newest().String() + " default", 0},
	} {
		a := ask(t, c.manifests, strings.Fields(c.args)...)
		assert.Equal(t, c.want, fmt.Sprint(a.Input.Kubernetes, " ", a.Input.KubernetesFrom))
		assert.Len(t, a.Warnings, c.warnings)
	}
}

func TestANewerFieldReachesTheScheduler(t *testing.T) {
	restarts := pod("it", "{containers: [{name: app, image: app, restartPolicy: Never, restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]}]}")
	declares := strings.Replace(node("new", "1"), "status: {", "status: {declaredFeatures: [RestartAllContainersOnContainerExits], ", 1)
	a := ask(t, join(node("old", "1"), declares, restarts))
	assert.Empty(t, a.Warnings)
	assert.Equal(t, 1, a.about(t, "it").Nodes.Fit)
	assert.Equal(t, "new", a.about(t, "it").Nodes.Best[0].Node)
}

func TestASchedulerConfigurationChangesTheBestNode(t *testing.T) {
	config := filepath.Join(t.TempDir(), "scheduler.yaml")
	require.NoError(t, os.WriteFile(config, []byte(`apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, resources: [{name: cpu, weight: 1}]}}}]
`), 0o600))
	manifests := join(node("large", "8"), node("small", "2"), pod("it", podSpec("1")))
	assert.Equal(t, "large", ask(t, manifests).about(t, "it").Nodes.Best[0].Node)
	assert.Equal(t, "small", ask(t, manifests, "-scheduler-config", config).about(t, "it").Nodes.Best[0].Node)
	assert.Equal(t, "small", ask(t, manifests, config).about(t, "it").Nodes.Best[0].Node, "among the files")
}

func TestWithoutACatalogNoMachineIsNamed(t *testing.T) {
	stdout, _, code := command(join(pool("x"), pod("it", podSpec("400"))), "-strict", "-")
	assert.Equal(t, strictExitCodes[reason.Unknown], code)
	assert.Contains(t, stdout, "the rules of pool x allow one")
	assert.Contains(t, stdout, "examples/catalog")
	assert.NotContains(t, stdout, "/h")
}

func TestOnlyStoredNamespacesAreComplete(t *testing.T) {
	manifests := join(node("a", "1"), pod("it, namespace: shop", podSpec("1")))
	assert.Equal(t, fits, ask(t, join(manifests, manifestOf("v1", "Namespace", "other", ""))).about(t, "it").Verdict)
	assert.Equal(t, refused, ask(t, join(manifests, manifestOf("v1", "Namespace", "other, uid: u", ""))).about(t, "it").Verdict)
}

func TestAHeadlineSaysHowManyReplicasFit(t *testing.T) {
	stdout, _, _ := command(join(node("a", "3"), workload("Deployment", "web", 5, podSpec("1"))), "-")
	assert.Contains(t, stdout, "Deployment web  only 3 of 5 replicas fit: 0/1 nodes are available: 1 Insufficient cpu")
}

func TestOnALargeInputProblemsComeFirst(t *testing.T) {
	stdout, _, _ := command(join(healthyDump(t, yamlList, 40), pod("new", podSpec("1")), pod("stuck, namespace: zoo", podSpec("9"))), "-all", "-")
	assert.Regexp(t, `(?s)Pod stuck  pending.*\n✓ Pod new  fits\n.*\n✓ 40 healthy workloads with nothing to do`, stdout)
	assert.Less(t, strings.Count(stdout, "\n"), 40)
}
