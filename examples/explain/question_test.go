package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndex(text, "\n")+1:]
}

func stored(manifest string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {uid: u, ", 1)
}

func TestTrust(t *testing.T) {
	const onPods = "rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}]"
	manifests := join(node("a", "1"), pod("p", podSpec("1")), stored(manifestOf("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "rules",
		"webhooks: [{name: one.example.com, "+onPods+"}, {name: two.example.com, "+onPods+"}]")))
	for args, want := range map[string]string{
		"":                       "Unknown: it depends on the admission webhook one.example.com; the admission webhook two.example.com.",
		"-trust one.example.com": "Unknown: it depends on the admission webhook two.example.com.",
		"-trust one.example.com -trust two.example.com": "Pass: the manifests would be accepted, and their workloads would run.",
		"-trust rules": "Pass: the manifests would be accepted, and their workloads would run.",
	} {
		stdout, _, _ := command(manifests, strings.Fields(args+" -")...)
		assert.Equal(t, want, lastLine(stdout), args)
		assert.Equal(t, strings.HasPrefix(want, "Unknown"), strings.Contains(stdout, "-trust NAME"), "the remedy")
		assert.Equal(t, args != "", strings.Contains(stdout, "Assumed to change nothing"), args)
	}
}

func TestUpgradeNamesTheSurgeThatItNeeds(t *testing.T) {
	replica := func(name, node string) string {
		return storedPod(name, "web", "ReplicaSet", "web-abc", podSpec("1", "nodeName: "+node)) + "\nstatus: {phase: Running}"
	}
	full := join(node("a", "2"), node("b", "1"), stored(workload("Deployment", "web", 3, podSpec("1"))),
		replica("web-0", "a"), replica("web-1", "a"), replica("web-2", "b"),
		stored(manifestOf("policy/v1", "PodDisruptionBudget", "web", "spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}")))

	spare := ask(t, full, "-upgrade", "a,b")
	assert.Equal(t, reason.Yes, spare.Result)
	assert.Equal(t, []string{"a", "b"}, spare.Upgrade.Nodes)

	stdout, _, code := command(full, "-strict", "-upgrade", "a,b", "-surge", "0", "-")
	assert.Equal(t, 1, code)
	assert.Contains(t, stdout, "Upgrading a, b  stalls at a")
	assert.Contains(t, stdout, "it needs 1 spare node to finish (-surge 1)")
	assert.Equal(t, "Fail: the upgrade stalls on Deployment default/web.", lastLine(stdout))

	stdout, _, _ = command(join(full, node("c", "2")), "-upgrade", "a,b", "-")
	assert.Contains(t, stdout, "it needs no spare node to finish (-surge 0)")
}

func TestOnlyNarrowsTheQuestion(t *testing.T) {
	manifests := join(deployed("a", "b", "", ""), pod("small, namespace: shop", podSpec("0")), pod("large, namespace: shop", podSpec("9")),
		pod("reader, namespace: docs", podSpec("0")), manifestOf("v1", "ConfigMap", "pages, namespace: docs", "dataa: {}"))
	for only, want := range map[string]string{
		"shop/small":    "Pass: Pod shop/small runs.",
		"shop":          "Fail: Pod shop/large has 1 pod that cannot start.",
		"default":       "Fail: Deployment default/web has 2 pods that cannot start.",
		"default/web-3": "Fail: Deployment default/web has 2 pods that cannot start.",
		"docs":          "Unknown: it depends on whether a workload needs ConfigMap docs/pages, which is refused.",
	} {
		stdout, stderr, _ := command(manifests, "-only", only, "-")
		assert.Equal(t, want, lastLine(stdout), stderr)
		assert.Equal(t, 1, strings.Count(stdout, "━━ Namespace"), stdout)
	}
}

func TestAQuestionToTheSampleTellsOneStory(t *testing.T) {
	for args, want := range map[string]string{
		"-drain node-b":               "Fail: the drain stalls on Deployment upgrade/sessions.",
		"-upgrade role=edge":          "Pass: no workload is worse off after the upgrade.",
		"-only volumes/wiki":          "Pass: Pod volumes/wiki runs.",
		"-only taints/tolerates-both": "Pass: Deployment taints/tolerates-both runs.",
	} {
		stdout, _, _ := command("", strings.Fields("-sample "+args)...)
		assert.Equal(t, want, lastLine(stdout))
		assert.Equal(t, 1, strings.Count(stdout, "━━"), stdout)
	}
}

func TestACauseIsSaidOnce(t *testing.T) {
	for cause, c := range map[string]struct{ manifests, args string }{
		"names no storage class": {"", "-sample -only volumes/search"},
		"has no controller":      {join(node("a", "1"), node("b", "0"), pod("p", podSpec("1"))), "-drain a"},
		"Required value":         {pod("p", "{containers: [{name: app}]}"), ""},
		"not enough cpu":         {join(node("a", "1"), node("b", "1"), pod("p", podSpec("2"))), ""},
		`Policy to "Always"`:     {join(node("a", "1"), pod("p", "{containers: [{name: app, image: app, imagePullPolicy: always}]}")), ""},
	} {
		stdout, _, _ := command(c.manifests, strings.Fields(c.args+" -")...)
		assert.Equal(t, 1, strings.Count(stdout, cause), stdout)
	}
}

func TestAChartAloneSaysWhatIsMissing(t *testing.T) {
	stdout, _, code := command(workload("Deployment", "web", 1, podSpec("1")), "-strict", "-")
	assert.Equal(t, 3, code)
	assert.Contains(t, stdout, "? Deployment web  admitted, but the input has no nodes")
	assert.Contains(t, stdout, "add -cluster, or a dump")
}

func TestAVersionWithUnknownRulesIsUnknown(t *testing.T) {
	for version, remedy := range map[string]string{"v1.31.4": "name it with -kubernetes", "v1.99.0": "add -kubernetes " + release.Newest().String()} {
		cluster := strings.Replace(node("a", "1"), "status: {", "status: {nodeInfo: {kubeletVersion: "+version+"}, ", 1)
		for _, cpu := range []string{"1", "2"} {
			stdout, _, code := command(join(cluster, pod("p", podSpec(cpu))), "-strict", "-")
			assert.Equal(t, 3, code, stdout)
			assert.Contains(t, stdout, "? Pod p")
			assert.Contains(t, stdout, remedy)
		}
	}
}

func TestPipedInputNeedsNoDash(t *testing.T) {
	defer func(usual time.Duration) { pipePatience = usual }(pipePatience)
	t.Setenv("PATH", t.TempDir())
	for _, c := range []struct {
		args, text string
		staysOpen  bool
		says       string
	}{
		{"", join(node("a", "1"), pod("mine", podSpec("1"))), false, "Pod mine  fits"},
		{"sample/cluster.yaml", pod("mine", podSpec("1")), false, "standard input is not read; add -"},
		{"", "", false, "from the built-in sample"},
		{"-strict", "", false, "there is no input"},
		{"", "", true, "add - to wait for it, or -sample"},
		{"-cluster -strict", "", true, "add - to wait for it, or </dev/null"},
		{"-cluster -strict -drain a", "", true, "-cluster needs kubectl"},
	} {
		stdin, sender, err := os.Pipe()
		require.NoError(t, err)
		_, err = io.WriteString(sender, c.text)
		require.NoError(t, err)
		pipePatience = time.Millisecond
		if !c.staysOpen {
			pipePatience = time.Minute
			require.NoError(t, sender.Close())
		}
		var printed strings.Builder
		run(strings.Fields(c.args), stdin, &printed, &printed)
		assert.Contains(t, printed.String(), c.says, fmt.Sprint(c))
		_, _ = sender.Close(), stdin.Close() // The sender may be closed already.
	}
}
