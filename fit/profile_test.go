package fit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

const configHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func configured(t *testing.T, body string, w world) *fit.Cluster {
	t.Helper()
	profiles, err := fit.ReadProfiles(strings.NewReader(configHeader + body))
	require.NoError(t, err)
	return w.buildWith(fit.Config{Profiles: profiles})
}

func withArgs(plugin, args string) string {
	return fmt.Sprintf("profiles: [{pluginConfig: [{name: %s, args: {%s}}]}]", plugin, args)
}

func TestSchedulerNamePicksTheProfile(t *testing.T) {
	c := configured(t, `profiles:
- schedulerName: lax
  plugins: {multiPoint: {disabled: [{name: TaintToleration}, {name: DefaultPreemption}]}}
- schedulerName: picky
  pluginConfig:
  - name: NodeAffinity
    args: {addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}}
`, world{Nodes: []*corev1.Node{nodeOf("plain", ""), nodeOf("tainted", "disk: ssd", "taints: [{key: dedicated, effect: NoSchedule}]")}})
	assert.Equal(t, "2/2 nodes are available.", c.Check(podOf("p", "", "schedulerName: lax")).String())
	picky := podOf("p", "", "schedulerName: picky")
	assert.Equal(t, "0/2 nodes are available: 1 node(s) didn't match scheduler-enforced node affinity, 1 node(s) had untolerated taint(s).", c.Check(picky).Message())
	assert.Equal(t, "spec.schedulerName", c.ExplainNode(picky, "plain")[0].Field)
	assert.Equal(t, "[tolerate the taint dedicated:NoSchedule, if the pod belongs on these reserved nodes]", fmt.Sprint(c.Fixes(picky)))
	assert.Equal(t, reason.Unknown, c.Check(podOf("p", "", "")).Verdict(), "no profile has the default name")
	preemption, _ := c.Preempt(podOf("p", "", "schedulerName: lax, "+requesting("cpu: 5")))
	assert.Equal(t, reason.PreemptionNotAllowed, preemption.Reason.Code)
}

func TestWhatAProfileHasThatIsNotModelledIsNamed(t *testing.T) {
	const hardDefault = "defaultingType: List, defaultConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]"
	for body, want := range map[string]string{
		"extenders: [{urlPrefix: 'https://user:secret@example.com', filterVerb: filter}]": "extenders[0]",
		"profiles: [{plugins: {permit: {enabled: [{name: Coscheduling}]}}}]":              "Coscheduling",
		"profiles: [{plugins: {preFilter: {disabled: [{name: NodePorts}]}}}]":             "NodePorts",
		withArgs("PodTopologySpread", hardDefault):                                        "Services",
	} {
		result := configured(t, body, world{Nodes: []*corev1.Node{nodeOf("a", "")}}).Check(podOf("p", "", ""))
		assert.Equal(t, reason.Unknown, result.Verdict(), body)
		assert.Contains(t, result.String(), want)
		assert.NotContains(t, result.String(), "secret")
	}
}

func TestABadConfigurationGetsItsFieldAndCause(t *testing.T) {
	const args = "profiles[0].pluginConfig[0].args"
	strategy := func(text string) string { return withArgs("NodeResourcesFit", "scoringStrategy: {"+text+"}") }
	for body, want := range map[string]string{
		"profile: []":                                 `unknown field "profile"`,
		"profiles: []\nprofiles: []":                  "already set",
		"profiles: [{schedulerName: 1}]":              "profiles.schedulerName",
		"profiles: [{}, {schedulerName: a}]":          "profiles[0].schedulerName: Required",
		"profiles: [{plugins: {scores: {}}}]":         `profiles[0].plugins: Unsupported value: "scores"`,
		"profiles: [{plugins: {score: {enable: 1}}}]": "profiles[0].plugins.score.enable",
		"profiles: []\n---\n" + configHeader:          "one document",

		"profiles: [{schedulerName: a}, {schedulerName: a}]":                "profiles[1].schedulerName: Duplicate",
		"profiles: [{plugins: {score: {enabled: [{name: A}, {name: A}]}}}]": "profiles[0].plugins.score.enabled[1].name: Duplicate",
		"profiles: [{pluginConfig: [{name: A}, {name: A}]}]":                "profiles[0].pluginConfig[1].name: Duplicate",

		strategy("type: Most"):                     args + ".scoringStrategy.type: Unsupported",
		strategy("typo: x"):                        args + `: strict decoding error: unknown field "scoringStrategy.typo"`,
		strategy("type: RequestedToCapacityRatio"): args + ".scoringStrategy.requestedToCapacityRatio: Required",
		strategy("type: MostAllocated, resources: [{name: a, weight: -1}]"): args + ".scoringStrategy.resources[0].weight",

		strategy("type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: [{utilization: 5}, {utilization: 5}]}"): "shape[1].utilization",

		withArgs("NodeResourcesFit", "ignoredResourceGroups: [a/b]"):            args + ".ignoredResourceGroups[0]",
		withArgs("InterPodAffinity", "hardPodAffinityWeight: 101"):              args + ".hardPodAffinityWeight",
		withArgs("PodTopologySpread", "defaultConstraints: [{}]"):               args + ".defaultingType",
		withArgs("NodeResourcesBalancedAllocation", "resources: [{weight: 2}]"): args + ".resources[0].weight",
	} {
		_, err := fit.ReadProfiles(strings.NewReader(configHeader + body))
		require.ErrorContains(t, err, want, body)
	}
	for text, want := range map[string]string{
		"": "kind", "{apiVersion: v1, kind: ConfigMap, data: {}}": `"ConfigMap"`, "[": "yaml",
		strings.Replace(configHeader, "/v1", "/v1beta3", 1): "apiVersion", configHeader + strings.Repeat("#\n", 1<<20): "1 MiB",
	} {
		_, err := fit.ReadProfiles(strings.NewReader(text))
		require.ErrorContains(t, err, want)
	}
	_, err := fit.ReadProfiles(nil)
	require.Error(t, err)
}

func TestAConfigurationAsPeopleSaveIt(t *testing.T) {
	const plain = configHeader + "leaderElection: {leaderElect: false}\nprofiles:\n- schedulerName: mine\n"
	const asJSON = `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",` + "\n\t" + `"profiles": [{"schedulerName": "mine"}]}`
	for _, text := range []string{plain, "\ufeff" + plain, strings.ReplaceAll(plain, "\n", "\r\n"), "# ours\n---\n" + plain + "---\n", asJSON, "\ufeff" + asJSON} {
		profiles, err := fit.ReadProfiles(strings.NewReader(text))
		require.NoError(t, err, text)
		assert.Equal(t, "[mine]", fmt.Sprint(profiles))
	}
}
